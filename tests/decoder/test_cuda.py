"""On a GPU if there is one, and always on a mock that holds tensors to a GPU's rules."""

import pickle

import numpy as np
import pytest
import torch
from sklearn.gaussian_process.kernels import Matern
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from skmanifold import ManifoldGPDecoder, ManifoldGPLVM
from skmanifold.backend import batch_cells
from skmanifold.datasets import make_population
from skmanifold.metrics import geodesic_distances
from skmanifold.priors import Empirical
from skmanifold.replay import decode_events

CUDA = torch.device("cuda")
CHAIN = {
    "prior": Empirical(0.3, 0),
    "correlated_noise": 0.7,
    "conditional_steps": 3,
    "tempering": 1,
    "calibrate": False,  # two widths tie here, and rounding decides between them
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
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (2**33, 2**33))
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


@pytest.mark.usefixtures("_gpu")
def test_batches_shrink_with_free_memory(monkeypatch):
    like, most = torch.ones(1, device=CUDA), {"cpu": 1, "cuda": 10**7}
    assert batch_cells(most, like) == 10**7
    torch.cuda.empty_cache()
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (2**28, 2**33))
    assert 10**6 < batch_cells(most, like) < 5 * 10**6


real_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")


@real_gpu
def test_a_long_recording_keeps_within_the_free_memory(monkeypatch):
    X, y = make_population("euclidean", 200_000, random_state=0)
    decoder = ManifoldGPDecoder(prior="brownian", device="cuda").fit(X[:3000], y[:3000])
    expected, free = decoder.predict(X), 2**28
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    monkeypatch.setattr(
        torch.cuda, "mem_get_info", lambda _: (free + before - torch.cuda.memory_reserved(), 0)
    )
    assert decoder.predict(X) == pytest.approx(expected, abs=1e-3)
    assert torch.cuda.max_memory_allocated() - before < free


@real_gpu
def test_searching_adapting_and_replay_do_as_well_as_on_the_cpu():
    X, y = make_population("circle", 4000, peaks=(1, 3), random_state=0)
    later = np.hstack([0 * X[:, :6], np.roll(X[:, 6:14], 1, axis=1), X[:, 14:]])

    def errors(device):
        decoder = ManifoldGPDecoder("circle", device=device).fit(
            X[:2000], y[:2000], 0.2 * np.arange(2000)
        )
        events = decode_events(decoder, np.split(X[2000:2400], 40), 0.02, random_state=0)
        found = [
            decoder.predict(X[3000:]),
            decoder.predict_posterior(X[3000:], prior="switching").mean,
        ]
        found.append(decoder.partial_fit(later[2000:3000]).predict(later[3000:]))
        few = np.where(np.arange(3000) % 30, np.nan, y[:3000])
        found.append(ManifoldGPLVM("circle", device=device).fit(X[:3000], few).transform(X[3000:]))
        distances = [geodesic_distances(each.ravel(), y[3000:], "circle") for each in found]
        return [*np.mean(distances, axis=1), events.probability[:, 2].mean() + 0.1]

    assert errors("cuda") == pytest.approx(errors("cpu"), rel=0.1)
