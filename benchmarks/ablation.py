"""What leaving out each ingredient of prior="auto" costs, with the rest as it chose them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from sklearn.base import clone

from benchmarks.recordings import evaluate, peer_errors, title
from benchmarks.report import table
from skmanifold import ManifoldGPDecoder

WITHOUT: dict[str, dict[str, Any]] = {
    "chain": {"prior": "brownian", "conditional_steps": 0},
    "motion": {"prior__motion": 0},
    "slow state": {"prior__slow_state": 0},
    "tempering": {"tempering": 1},
    "correlated noise": {"correlated_noise": 0},
    "conditional training": {"conditional_steps": 0},
    "both of those": {"correlated_noise": 0, "conditional_steps": 0},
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


def run() -> Iterator[str]:
    rows = []
    for name, short in peer_errors():
        decoders = evaluate(name, short, lambda _: {"prior": "auto", "calibrate": False})[1]
        full, *errors = (
            evaluate(name, short, partial(settings, decoders, changes))[0].error
            for changes in ({}, *WITHOUT.values())
        )
        rows.append(
            [title(name, short), *(f"{e / full - 1:+.1%}" if e != full else "" for e in errors)]
        )
    yield table(["without", *WITHOUT], rows)
