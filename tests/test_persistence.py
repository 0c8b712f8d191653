import io
import pickle
import re
import runpy
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.base import clone

from skmanifold import ManifoldGPDecoder, persistence
from skmanifold.datasets import make_population
from skmanifold.persistence import plain
from skmanifold.persistence.format_1 import CLASSES
from skmanifold.priors import Uniform

pytestmark = pytest.mark.filterwarnings("ignore:Set aside")
SAVED = Path(__file__).parent / "saved"
FIXTURES = sorted(path for path in SAVED.glob("format_*/*") if path.suffix != ".npz")
ESTIMATORS = [
    path
    for path in FIXTURES
    if not path.stem.startswith(("stream", "compar", "posterior", "marks"))
]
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
        mode, _, summary = name.partition("_")
        if summary in ("mean", "std") and isinstance(saved.prior_, Uniform):
            # Rows that say nothing, as the artefact's, are flat: rounding picks a circle's mean.
            flat = np.isclose(arrays[f"{mode}_density"], arrays["gappy_density"][8], rtol=1e-9)
            if summary == "mean" and expected.ndim == 2:
                flat = flat[:, None] & ~saved.manifold_.bounded(expected.shape[1])
            found[name], expected = found[name][~flat], expected[~flat]
        # From format 2 on, other modes are calibrated as they are asked for, in float32.
        exact = path.parent.name == "format_1" or name.startswith(("expected", "plain", "curves"))
        tolerance = 1e-6 if exact else 1e-2
        assert_allclose(found[name], expected, atol=tolerance, rtol=tolerance, err_msg=name)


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
        assert_array_equal(found, (getattr(estimator, "predict", None) or estimator.transform)(X))


@pytest.mark.parametrize("prior", ["brownian", "empirical"])
def test_a_decoder_holds_neither_its_rows_nor_tensors(prior):
    X, y = make_population("circle", 100_000, 10, random_state=0)
    decoder = ManifoldGPDecoder("circle", prior=prior).fit(X, y)
    expected, content = decoder.predict(X[:3000]), pickle.dumps(decoder)
    assert len(content) < 0.6 * X.nbytes
    assert b"torch" not in content
    assert_array_equal(pickle.loads(content).predict(X[:3000]), expected)


def names_in(content):
    """The package's classes that a pickle names."""
    found = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("skmanifold"):
                found.add((module.removeprefix("skmanifold."), name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(content)).load()
    return found


def test_every_inner_class_of_format_1_is_in_a_fixture():
    named = set().union(*(names_in(path.read_bytes()) for path in SAVED.glob("format_1/*.pickle")))
    assert {(path, name) for path, classes in CLASSES.items() for name in classes} <= named


def assert_names_are_public(saved):
    text = "".join(page.read_text() for page in SAVED.parents[1].glob("doc/api*.rst"))
    reference = re.findall(r"(\w+)$", text, re.MULTILINE)
    assert {name for _, name in names_in(pickle.dumps(saved))} <= set(reference)


@pytest.mark.parametrize("path", FIXTURES, ids=name_of)
def test_a_pickle_names_only_classes_in_the_api_reference(path):
    assert_names_are_public(load(path)[0])


@pytest.mark.parametrize("path", ESTIMATORS, ids=name_of)
def test_skops_keeps_the_answers(path):
    saved, arrays = load(path)
    content = skops.io.dumps(saved)
    again = skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    assert_equal(answers(again, arrays["X"]), answers(saved, arrays["X"]))


#: These only set the sizes of blocks, limits on input, or the last digits.
NO_ANSWER_DEPENDS_ON = {
    "SMALL",
    "TOLERANCE",
    "FLOOR",
    "LOG2_E",
    "ROW",
    "COLUMN",
    "WEIGHT",
    "GOLDEN",
    "FORMAT_VERSION",
    *("MIN_LENGTH", "LANES", "CHECK_EVERY", "DENSE_FILL"),
}


@pytest.mark.parametrize(
    "path", [p for p in ESTIMATORS if p.stem.startswith("decoder")], ids=name_of
)
def test_no_constant_of_a_later_release_changes_the_answers(path, monkeypatch):
    def changed(value):
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return value + 1 if type(value) is int else 1.3 * value if type(value) is float else value

    for name, module in list(sys.modules.items()):
        if name.startswith("skmanifold.") and "persistence" not in name:
            for key, value in list(vars(module).items()):
                if (
                    key.isupper()
                    and key not in NO_ANSWER_DEPENDS_ON
                    and type(value) in (int, float, tuple)
                ):
                    monkeypatch.setattr(module, key, changed(value))
    test_what_was_saved_still_opens_and_answers_the_same(path)


def test_the_manuals_recipe_for_a_new_format_works(monkeypatch):
    """Format 3 renames a field of an inner class, and moves that class."""
    path = SAVED / "format_1/decoder_trend.pickle"
    trend = load(path)[0].calibration_.trend

    class Moved(NamedTuple):
        floor: float
        growth: float

    def rename(part, recurse):
        if type(part) is not dict:
            return part
        return {"floor" if key == "base" else key: recurse(each) for key, each in part.items()}

    contents = path.read_bytes(), pickle.dumps(load(path)[0])
    monkeypatch.setitem(plain._CLASSES, "trend", Moved)
    monkeypatch.setitem(persistence.MIGRATIONS, 2, lambda state: plain.convert(state, rename))
    monkeypatch.setattr(persistence, "FORMAT_VERSION", 3)
    for content in contents:
        assert pickle.loads(content).calibration_.trend._asdict() == {
            "floor": trend.base,
            "growth": trend.growth,
        }


def test_a_new_average_of_chains_names_only_classes_in_the_api_reference(ring):
    decoder = ManifoldGPDecoder("circle", prior="empirical").fit(ring[0][:700], ring[1][:700])
    assert_names_are_public(decoder)
