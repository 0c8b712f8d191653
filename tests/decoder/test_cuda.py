"""On a GPU if there is one, and always on a mock that holds tensors to a GPU's rules."""

import pickle

import numpy as np
import pytest
import torch
from sklearn.gaussian_process.kernels import Matern
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from skmanifold import ManifoldGPDecoder
from skmanifold.datasets import make_population
from skmanifold.metrics import geodesic_distances
from skmanifold.priors import Empirical

CUDA = torch.device("cuda")
CHAIN = {
    "prior": Empirical(0.3, 0),
    "correlated_noise": 0.7,
    "conditional_steps": 3,
    "tempering": 1,
}


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    device, is_cpu = CUDA, False


class MockGpu(TorchFunctionMode):
    """Runs on the CPU, and refuses what CUDA would: mixed devices, and numpy without `.cpu()`."""

    def __torch_function__(self, function, _, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        leaves = tree_leaves((args, kwargs))
        devices = [leaf for leaf in leaves if isinstance(leaf, torch.device)]
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        on_gpu = any(isinstance(tensor, OnGpu) for tensor in tensors)
        if name == "cpu" or (devices and function is not torch.device):
            on_gpu = CUDA in devices
        elif name == "copy_":
            on_gpu = isinstance(args[0], OnGpu)
        elif on_gpu:
            assert name not in ("numpy", "__array__"), "a GPU's tensor is not an array"
            if name in ("__getitem__", "__setitem__") and isinstance(args[0], OnGpu):
                tensors = [value for value in args[2:] if isinstance(value, torch.Tensor)]
            assert all(isinstance(t, OnGpu) or not t.ndim for t in tensors), f"{name} mixes devices"
        args, kwargs = tree_map_only(torch.device, lambda _: torch.device("cpu"), (args, kwargs))
        kind = OnGpu if on_gpu else torch.Tensor
        return tree_map_only(torch.Tensor, lambda t: t.as_subclass(kind), function(*args, **kwargs))


@pytest.fixture(params=["real", "mock"])
def _gpu(request, monkeypatch):
    if request.param == "mock":
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        with MockGpu():
            yield
    elif torch.cuda.is_available():
        yield
    else:
        pytest.skip("no CUDA GPU")


def test_the_mock_refuses_what_cuda_would():
    with MockGpu():
        tensor = torch.ones(2, device=CUDA) * 2
        assert (tensor.device, tensor.cpu().numpy().sum()) == (CUDA, 4)
        for misuse in (tensor.numpy, lambda: tensor + torch.ones(2)):
            with pytest.raises(AssertionError):
                misuse()


@pytest.mark.usefixtures("_gpu")
@pytest.mark.parametrize(
    ("manifold", "parameters"),
    [
        ("circle", {"prior": "uniform"}),
        ("circle", {"prior": "brownian", "lag": 2}),
        ("circle", {"prior": "brownian", "likelihood": "negative_binomial"}),
        ("circle", CHAIN),
        ("euclidean", {"prior": "brownian", "likelihood": "gaussian"}),
        ("sphere", {"prior": "brownian", "likelihood": "zero_inflated_poisson", "n_nodes": 400}),
        ("so3", {"prior": "autoregressive", "kernel": Matern(1.0), "correlated_noise": 0.5}),
    ],
)
def test_a_gpu_gives_the_cpu_answer_and_a_model_without_tensors(manifold, parameters):
    X, y = make_population(manifold, 500, step=0.3, peaks=(3, 6), random_state=0)
    X = np.where(np.arange(500)[:, None] % 100 + np.arange(X.shape[1]) == 0, np.nan, X)
    cpu, gpu = (
        ManifoldGPDecoder(manifold, device=device, **parameters).fit(X[:300], y[:300])
        for device in ("cpu", "cuda")
    )
    expected, found = cpu.predict_posterior(X[300:]), gpu.predict_posterior(X[300:])
    assert geodesic_distances(expected.mean, found.mean, manifold).mean() < 2e-3
    assert found.std == pytest.approx(expected.std, rel=0.05)
    assert found.elbo == pytest.approx(expected.elbo, rel=1e-3)
    assert np.abs(found.credible_level(y[300:]) - expected.credible_level(y[300:])).mean() < 0.01
    assert np.abs(found.proba() - expected.proba()).sum(axis=1).mean() < 0.02
    assert gpu.predict_posterior(X[:50]).sample(3).shape == (3, *y[:50].shape)
    streamed = ([*map(d.stream().step, X[1:4])][-1].mean for d in (cpu, gpu))
    assert geodesic_distances(*streamed, manifold) < 0.01
    causal = (d.predict_posterior(X[:60], causal=True).mode for d in (cpu, gpu))
    assert geodesic_distances(*causal, manifold).mean() < 0.01
    saved = pickle.dumps(gpu)
    assert b"torch" not in saved
    moved = pickle.loads(saved).set_params(device="cpu").predict(X[300:])
    assert geodesic_distances(moved, found.mean, manifold).max() < 1e-3
