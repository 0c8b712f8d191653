"""Head-direction cells of a mouse, awake and in REM sleep."""

import hashlib
import io
import os
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import numpy as np
from scipy.io import loadmat
from sklearn.utils import Bunch

from skmanifold.options import check_number
from skmanifold.rows import stretches

URL = (
    "https://raw.githubusercontent.com/PeyracheLab/Class-Decoding/"
    "0d621093f5c7a50285de72aa4e470ce28634a472/dataHD.mat"
)
SHA256 = "4cadf140878e97587631dd343b6a861329e89e9e9d59a7b6a10f23c1d162e62e"
FILE_NAME = "dataHD.mat"
# In seconds: the file's own bins, the step in its clock that is a gap, and the wait for a server.
RAW_BIN, GAP, TIMEOUT = 0.01, 0.1, 20


def fetch_head_direction(
    data_home: str | os.PathLike[str] | None = None,
    bin_size: float = 0.1,
    download_if_missing: bool = True,
) -> Bunch:
    """19 thalamic head-direction cells of one mouse, over 35 minutes of foraging.

    Recorded by Peyrache, Lacroix, Petersen and Buzsáki (Nature Neuroscience, 2015; DANDI 000056,
    CC BY 4.0). The file is 2 MB. It is downloaded once, and checked against its SHA-256 each time.

    Parameters
    ----------
    data_home : path, optional
        The folder of ``dataHD.mat``. The default is the environment's ``SKMANIFOLD_DATA``, or else
        ``~/skmanifold_data``.
    bin_size : float, default=0.1
        In seconds: a multiple of 0.01.
    download_if_missing : bool, default=True
        Whether to download a file that is missing or corrupt.

    Returns
    -------
    Bunch
        With `X`, the spike counts; `y`, the head's direction in [0, 2π); `times`, in seconds and
        with gaps; and `X_rem`, the counts in REM sleep.

    Raises
    ------
    OSError
        If the file is not there and cannot be had.
    """
    width = round(check_number("bin_size", bin_size, RAW_BIN, 10) / RAW_BIN)
    if not np.isclose(width * RAW_BIN, bin_size):
        raise ValueError(f"bin_size must be a multiple of {RAW_BIN} s; got {bin_size!r}.")
    folder = Path(data_home or os.environ.get("SKMANIFOLD_DATA") or "~/skmanifold_data")
    raw = loadmat(io.BytesIO(_read(folder.expanduser() / FILE_NAME, download_if_missing)))

    def binned(values: np.ndarray) -> np.ndarray:
        n_bins = len(values) // width
        return values[: n_bins * width].reshape(n_bins, width, *values.shape[1:]).sum(axis=1)

    clock, angles = raw["angRun"].T
    counts, phasors, times = [], [], []
    for rows in stretches(np.diff(clock, prepend=clock[0]) > GAP):
        counts.append(binned(raw["Qrun"][rows].astype(np.int64)))
        phasors.append(binned(np.exp(1j * angles[rows])))
        # The clock is the camera's, and repeats. Within a stretch the bins are regular.
        times.append(clock[rows.start] + bin_size * (np.arange(len(counts[-1])) + 0.5))
    return Bunch(
        X=np.concatenate(counts),
        y=np.angle(np.concatenate(phasors)) % (2 * np.pi),
        times=np.concatenate(times),
        X_rem=binned(raw["Qrem"].astype(np.int64)),
    )


def _is_intact(content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == SHA256


def _read(path: Path, download: bool) -> bytes:
    """The file's content, from the cache if it is intact there."""
    if path.is_file() and _is_intact(content := path.read_bytes()):
        return content
    problem = f"{path} {'fails its sha256 checksum' if path.is_file() else 'is missing'}"
    if not download:
        raise OSError(f"{problem}, and download_if_missing is False.")
    try:
        with urlopen(URL, timeout=TIMEOUT) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        raise OSError(f"{problem}, and {URL} could not be downloaded: {error}") from error
    if not _is_intact(content):
        raise OSError(f"The download from {URL} fails its sha256 checksum. It was not kept.")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Renaming is atomic, so an interrupted write never has the file's name.
    with TemporaryDirectory(dir=path.parent) as scratch:
        partial = Path(scratch, FILE_NAME)
        partial.write_bytes(content)
        partial.replace(path)
    return content
