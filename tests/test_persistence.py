import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skmanifold import ManifoldGPDecoder, persistence
from skmanifold.datasets import make_population

SAVED = Path(__file__).parent / "saved"
FIXTURES = sorted(SAVED.glob("format_*/*.pickle"))


def answers(estimator, X):
    return estimator.predict(X) if hasattr(estimator, "predict") else estimator.transform(X)


@pytest.fixture(params=FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def saved(request):
    return pickle.loads(request.param.read_bytes()), dict(
        np.load(request.param.with_suffix(".npz"))
    )


def test_every_format_has_its_fixtures():
    assert {path.parent.name for path in FIXTURES} == {
        f"format_{v + 1}" for v in range(persistence.FORMAT_VERSION)
    }


def test_what_was_saved_still_opens(saved):
    estimator, arrays = saved
    assert_allclose(answers(estimator, arrays["X"]), arrays["expected"], atol=1e-6)
    assert clone(estimator).get_params().keys() == estimator.get_params().keys()


def test_a_newer_format_is_refused(saved, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(persistence, "FORMAT_VERSION", 99)
        content = pickle.dumps(saved[0])
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade skmanifold"):
        pickle.loads(content)


def test_a_new_process_gives_identical_answers(tmp_path):
    pairs = [
        (pickle.loads(path.read_bytes()), np.load(path.with_suffix(".npz"))["X"])
        for path in FIXTURES
    ]
    joblib.dump(pairs, tmp_path / "in")
    script = (
        "import joblib; joblib.dump([(e.predict if hasattr(e, 'predict') else e.transform)(X) "
        "for e, X in joblib.load('in', mmap_mode='r')], 'out')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for (estimator, X), found in zip(pairs, joblib.load(tmp_path / "out"), strict=True):
        assert_array_equal(found, answers(estimator, X))


@pytest.mark.parametrize("prior", ["brownian", "empirical"])
def test_a_decoder_holds_neither_its_rows_nor_tensors(prior):
    X, y = make_population("circle", 100_000, 10, random_state=0)
    decoder = ManifoldGPDecoder("circle", prior=prior).fit(X, y)
    expected, content = decoder.predict(X[:3000]), pickle.dumps(decoder)
    assert len(content) < X.nbytes / 2
    assert b"torch" not in content
    assert_array_equal(pickle.loads(content).predict(X[:3000]), expected)
