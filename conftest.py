"""Fixtures for the tests, and the rule that no test reaches outside the machine."""

import os
from datetime import UTC, datetime
from pathlib import Path

import matplotlib
import numpy as np
import pytest

from skmanifold.datasets import head_direction, make_population

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _no_download(monkeypatch, tmp_path):
    monkeypatch.setattr(head_direction, "URL", (tmp_path / "absent").as_uri())


def write_nwb(path):
    """Five minutes of simulated head direction, laid out as the real file is."""
    from pynwb import NWBHDF5IO, NWBFile, TimeSeries

    settings = {"step": 0.07, "peaks": (0.2, 0.6), "baseline": 0.01, "random_state": 0}
    counts, angles = make_population("circle", 15_000, 15, **settings)
    stamps, file = np.arange(15_000) / 50, NWBFile("simulated", "0", datetime.now(UTC))
    for unit in counts.T:
        file.add_unit(spike_times=np.repeat(stamps, unit))
    file.add_acquisition(TimeSeries(name="ry", data=angles, unit="rad", timestamps=stamps))
    with NWBHDF5IO(path, "w") as io:
        io.write(file)


@pytest.fixture
def beside_nwb(tmp_path, monkeypatch):
    """Goes to a folder that has the manual's NWB file: the real one, or else a stand-in."""

    def go(real=True):
        name = "A2929-200711.nwb"
        source = Path(os.environ.get("SKMANIFOLD_DATA", "~/skmanifold_data")).expanduser() / name
        if real and source.is_file():
            (tmp_path / name).symlink_to(source.resolve())
        else:
            write_nwb(tmp_path / name)
        monkeypatch.chdir(tmp_path)

    return go


@pytest.fixture(autouse=True)
def _getting_started(request):
    if request.node.name == "getting_started.rst":
        request.getfixturevalue("beside_nwb")()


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
