"""Reading the user's X a range of rows at a time, without a copy of all of it."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from scipy import sparse

from skmanifold.decoder.engine import Engine
from skmanifold.decoder.evidence import Bins, Source
from skmanifold.decoder.screen import Screen
from skmanifold.likelihoods.correlated import WARM_UP
from skmanifold.rows import blocks, dense


def snapshot(X: Any) -> Any:
    """A copy that the caller cannot change under a posterior, in a byte a value where it fits."""
    if not sparse.issparse(X) and X.min() >= 0 and X.max() < 256:
        compact = X.astype(np.uint8)
        if all(np.array_equal(compact[rows], X[rows]) for rows in blocks(*X.shape)):
            return compact
    return X.copy()


def read_bins(X: Any, steps: np.ndarray, screen: Screen, engine: Engine, causal: bool) -> Source:
    """The source of these rows for this engine."""
    emission = engine.model.emission
    narrow = engine.like.dtype == torch.float32 and emission.likelihood.counts
    dtype = np.float32 if narrow else np.float64
    ahead = emission.correction is not None and not causal

    def read(rows: slice) -> Bins:
        if emission.correlated is None:
            return Bins(screen(dense(X[rows]), dtype, engine.exposure))
        around = slice(max(0, rows.start - WARM_UP), rows.stop + ahead * WARM_UP)
        scoring, activity = emission.correlated[0], screen(dense(X[around]), dtype)
        scores = scoring(activity, steps[around], scoring.rest())
        bins = Bins(activity, scoring.look_ahead(scores, steps[around]) if ahead else scores)
        return bins.take(slice(rows.start - around.start, rows.stop - around.start))

    return read
