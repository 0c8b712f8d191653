"""Times one peer. `time_peer` runs this file in the peers' own venv."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.report import seconds

PEERS, DATA = Path(os.environ["PEERS"]), Path(os.environ["SKMANIFOLD_DATA"])
sys.path.append(str(PEERS))
sys.dont_write_bytecode = True


def results() -> list[dict[str, Any]]:
    """Each peer's best setting and its error, on each recording."""
    return [json.loads(line) for line in (PEERS / "results.jsonl").read_text().splitlines()]


def task_scores(task: str, name: str) -> dict[str, dict[str, Any]]:
    """Each peer's figures on one of the other tasks."""
    lines = map(json.loads, (PEERS / "tasks.jsonl").read_text().splitlines())
    return {line["peer"]: line for line in lines if (line["task"], line["set"]) == (task, name)}


def marks_peer() -> Any:
    """The peers' ``marks.py``, without the part that reports, which needs their venv."""
    sys.modules.setdefault("measure", SimpleNamespace(report=None))
    import marks

    return marks


def time_peer(*arguments: object) -> float:
    """CPU seconds for a decoding peer or a task, and a recording; or a task and its file."""
    command = [
        os.environ["PEERS_PYTHON"],
        "-W",
        "ignore",
        "-m",
        "benchmarks.peers",
        *map(str, arguments),
    ]
    return float(
        subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[-1]
    )


def timed_fold(name: str) -> tuple[Any, Any]:
    """The training and test rows of a recording's middle fold."""
    import protocol

    return list(protocol.folds(protocol.Recording.load(DATA / f"{name}.npz")))[2]


def _decoder(peer: str, name: str) -> float:
    import decoders

    (setting,) = (
        r["setting"] for r in results() if (r["set"], r["peer"], r["short"]) == (name, peer, False)
    )
    train, test = timed_fold(name)
    return seconds(
        lambda: decoders.PEERS[peer][0](train, test, **setting), 2 if peer == "gru" else 3
    )


def _events(name: str) -> float:
    """Less the time for one event, which is nearly all the fit."""
    import events

    train, test = timed_fold(name)
    X = events.make_events(test, np.random.default_rng(2)).X
    one, every = (seconds(lambda x=x: events.replay(train, x, 0.12, 0.98), 2) for x in (X[:1], X))
    return every - one


def _cebra(name: str) -> float:
    import protocol
    import unlabelled

    data = protocol.Recording.load(DATA / f"{name}.npz")
    return seconds(lambda: unlabelled.evaluate(lambda d: unlabelled.cebra(d, 1000), data), 1)


def _columns(path: str) -> float:
    import decoders
    import protocol

    data = protocol.Recording.load(Path(path))
    return seconds(lambda: decoders.gru(data, data[:100], steps=400), 1)


def _dynamax(path: str) -> float:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # JAX has no setting for one thread
    import jax
    from dynamax.hidden_markov_model import hmm_smoother

    X, rates, transition = (jax.numpy.asarray(a, "float32") for a in np.load(path).values())

    @jax.jit
    def smooth(X: Any, rates: Any, transition: Any) -> Any:
        log_likelihood = X @ jax.numpy.log(rates).T - rates.sum(axis=1)
        return hmm_smoother(transition.mean(axis=0), transition, log_likelihood).smoothed_probs

    return seconds(lambda: smooth(X, rates, transition).block_until_ready(), 4)


if __name__ == "__main__":
    peer, name = sys.argv[1:]
    special = {"dynamax": _dynamax, "events": _events, "unlabelled": _cebra, "columns": _columns}
    print(special[peer](name) if peer in special else _decoder(peer, name))
