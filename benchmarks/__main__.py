"""Measure the named sections, print their tables, and write them to doc/results."""

import argparse
import importlib
import os
from pathlib import Path

SECTIONS = [
    "reference",
    "simulated",
    "recordings",
    "modes",
    "replay",
    "days",
    "latent",
    "lab",
    "ablation",
    "parts",
    "nef",
    "populations",
    "speed",
    "paths",
    "scaling",
    "methods",
]
# These need something that not every machine has, and so run only when named.
OPTIONAL = ["gpu"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=" ".join(SECTIONS + OPTIONAL)
    )
    parser.add_argument("--peers", default="../shared/peers", help="the folder of protocol.py")
    parser.add_argument("--peers-python", default=".venv-peers/bin/python")
    arguments = parser.parse_args()
    # Set before numpy and torch are imported, and inherited by every process that is started.
    os.environ.update(
        OMP_NUM_THREADS="1", PEERS=arguments.peers, PEERS_PYTHON=arguments.peers_python
    )
    os.environ.setdefault("SKMANIFOLD_DATA", "../shared/data")
    for section in arguments.sections or SECTIONS:
        text = "\n".join(importlib.import_module(f"benchmarks.{section}").run())
        print(f"\n{section}\n\n{text}", flush=True)
        (Path(__file__).parents[1] / f"doc/results/{section}.txt").write_text(text)
