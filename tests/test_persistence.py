import pickle
import runpy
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
FIXTURES = sorted(path for path in SAVED.glob("format_*/*") if path.suffix != ".npz")
ESTIMATORS = [path for path in FIXTURES if not path.stem.startswith(("stream", "comparison"))]
answers = runpy.run_path(SAVED / "write.py")["answers"]


def load(path):
    return joblib.load(path), dict(np.load(path.with_suffix(".npz")))


def name_of(path):
    return f"{path.parent.name}-{path.stem}"


def test_every_format_has_its_fixtures():
    assert {path.parent.name for path in FIXTURES} == {
        f"format_{v + 1}" for v in range(persistence.FORMAT_VERSION)
    }


@pytest.mark.parametrize("path", FIXTURES, ids=name_of)
def test_what_was_saved_still_opens_and_answers_the_same(path):
    saved, arrays = load(path)
    found = answers(saved, arrays.pop("X"))
    for name, expected in arrays.items():
        assert_allclose(found[name], expected, atol=1e-6, rtol=1e-6, err_msg=name)


@pytest.mark.parametrize("path", ESTIMATORS, ids=name_of)
def test_a_saved_estimator_has_every_parameter(path):
    estimator = load(path)[0]
    assert clone(estimator).get_params().keys() == estimator.get_params().keys()


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(persistence, "FORMAT_VERSION", 99)
        content = pickle.dumps(ManifoldGPDecoder())
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade skmanifold"):
        pickle.loads(content)


def test_a_new_process_gives_identical_answers(tmp_path):
    pairs = [(estimator, arrays["X"]) for estimator, arrays in map(load, ESTIMATORS)]
    joblib.dump(pairs, tmp_path / "in")
    script = (
        "import joblib; joblib.dump([(e.predict if hasattr(e, 'predict') else e.transform)(X) "
        "for e, X in joblib.load('in', mmap_mode='r')], 'out')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for (estimator, X), found in zip(pairs, joblib.load(tmp_path / "out"), strict=True):
        assert_array_equal(found, answers(estimator, X)["expected"])


@pytest.mark.parametrize("prior", ["brownian", "empirical"])
def test_a_decoder_holds_neither_its_rows_nor_tensors(prior):
    X, y = make_population("circle", 100_000, 10, random_state=0)
    decoder = ManifoldGPDecoder("circle", prior=prior).fit(X, y)
    expected, content = decoder.predict(X[:3000]), pickle.dumps(decoder)
    assert len(content) < X.nbytes / 2
    assert b"torch" not in content
    assert_array_equal(pickle.loads(content).predict(X[:3000]), expected)
