"""device="cuda" against one CPU thread of the same machine."""

import time
from collections.abc import Iterator

import torch

from benchmarks.methods import decoder_calls
from benchmarks.report import seconds, table

SIZE = 100_000, 300
CASES = [
    "circle, Poisson, uniform",
    "circle, Poisson, auto",
    "R², NB, empirical",
    "S², NB, Brownian",
    "R⁵, Poisson, Brownian",
]


def run() -> Iterator[str]:
    rows = []
    for name in CASES:
        rows.append([name])
        for device in ("cpu", "cuda"):
            calls, repeats = decoder_calls(name, SIZE, device), 1 + (device == "cuda")
            rows[-1] += [
                seconds(calls[method], repeats, time.perf_counter) for method in ("fit", "predict")
            ]
    card = torch.cuda.get_device_name()
    yield f"Wall seconds for {SIZE[0]:,} rows of {SIZE[1]} neurons, on an {card}:\n"
    yield table(["case", "fit, CPU", "predict, CPU", "fit, GPU", "predict, GPU"], rows)
