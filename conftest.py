"""Fixtures for the tests, and the rule that no test reaches outside the machine."""

import os
from pathlib import Path

import matplotlib
import numpy as np
import pytest

from skmanifold.datasets import head_direction, make_population

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _no_download(monkeypatch, tmp_path):
    monkeypatch.setattr(head_direction, "URL", (tmp_path / "absent").as_uri())


@pytest.fixture(scope="session")
def data_file():
    """The path of a file in SKMANIFOLD_DATA. Without it a test skips, or in CI fails."""

    def find(name):
        path = Path(os.environ.get("SKMANIFOLD_DATA", "~/skmanifold_data")).expanduser() / name
        if not path.is_file():
            (pytest.fail if os.environ.get("SKMANIFOLD_REQUIRE_DATA") else pytest.skip)(
                f"no {name}"
            )
        return path

    return find


@pytest.fixture(scope="session")
def recording(data_file):
    return lambda name: dict(np.load(data_file(f"{name}.npz")))


@pytest.fixture(scope="session")
def ring():
    """Read-only X and y for training, then for testing."""
    X, y = make_population("circle", 3000, random_state=0)
    X.flags.writeable = y.flags.writeable = False
    return X[:2000], y[:2000], X[2000:], y[2000:]
