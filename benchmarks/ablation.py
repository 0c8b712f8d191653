"""What leaving out each ingredient of prior="auto" costs, with the rest as it chose them."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

from sklearn.base import clone

from benchmarks.recordings import evaluate, peer_errors, title
from benchmarks.report import table
from skmanifold import ManifoldGPDecoder
from skmanifold.decoder.fitting import relabelling

WITHOUT: dict[str, dict[str, Any]] = {
    "chain": {"prior": "brownian", "conditional_steps": 0},
    "motion": {"prior__motion": 0},
    "slow state": {"prior__slow_state": 0},
    "tempering": {"tempering": 1},
    "correlated noise": {"correlated_noise": 0},
    "conditional training": {"conditional_steps": 0},
}


def settings(
    decoders: list[ManifoldGPDecoder], changes: dict[str, Any], fold: int
) -> dict[str, Any]:
    """What the fold's decoder chose, with the changes that apply to it."""
    names = "prior", "likelihood", "tempering", "correlated_noise", "conditional_steps"
    chosen = clone(
        ManifoldGPDecoder(**{name: getattr(decoders[fold], f"{name}_") for name in names})
    )
    if "prior" not in changes or "prior__motion" in chosen.get_params():
        chosen.set_params(**{k: v for k, v in changes.items() if k in chosen.get_params()})
    return {"calibrate": False, **{name: getattr(chosen, name) for name in names}}


def _error(name: str, short: bool, decoders: list[ManifoldGPDecoder], changes: Any) -> float:
    return evaluate(name, short, partial(settings, decoders, changes))[0].error


def run() -> Iterator[str]:
    rows = []
    for name, short in peer_errors():
        averaged, decoders = evaluate(name, short, lambda _: {"calibrate": False})
        error = partial(_error, name, short, decoders)
        full, *errors = map(error, ({}, *WITHOUT.values()))
        with patch.object(relabelling, "STEP", 0):
            errors.append(error({}))
        changes = [full / averaged.error, *(each / full for each in errors)]
        cells = [f"{change - 1:+.1%}" if abs(change - 1) > 1e-4 else "" for change in changes]
        rows.append([title(name, short), *cells])
    yield table(["without", "averaging", *WITHOUT, "moved labels"], rows)
