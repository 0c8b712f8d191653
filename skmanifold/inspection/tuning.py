"""How well each unit is tuned, and whether that is more than two slow signals share by chance."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy
from sklearn.base import clone

from skmanifold.backend import own_settings
from skmanifold.decoder import ManifoldGPDecoder
from skmanifold.decoder.checks import check_parameters
from skmanifold.decoder.fitting.cleaning import clean
from skmanifold.decoder.fitting.plain import PlainFit
from skmanifold.decoder.fitting.training import Training
from skmanifold.inputs.activity import read_rows
from skmanifold.inputs.labels import warn_set_aside
from skmanifold.inspection.resampling import p_values
from skmanifold.manifolds import get_manifold
from skmanifold.options import check_number, check_seed
from skmanifold.tables import Table
from skmanifold.tuning.fit import fit_tuning

# The test's statistic is the variance that one fixed smoother explains, so that nothing about it is
# chosen on the true alignment: its length scale, the rows that its prior is worth, and its rank.
LENGTH_SCALE, STIFFNESS, RANK = 0.5, 20.0, 100


@own_settings()
def tuning_statistics(
    decoder: ManifoldGPDecoder,
    X: ArrayLike,
    y: ArrayLike,
    times: ArrayLike | None = None,
    random_state: Any = None,
    *,
    n_shifts: int = 200,
) -> Table:
    """For each unit: its rate, its preferred label, its information, and whether it is tuned.

    Parameters
    ----------
    decoder : ManifoldGPDecoder
        It gives the manifold, the kernel and the likelihood, and need not be fitted. The curves
        are fitted to these rows, and the decoder is not changed.
    X, y, times : array-like
        As for its `fit`. Rows without a label are left out.
    random_state : int, Generator or RandomState, optional
        The seed of the shifts.
    n_shifts : int, default=200
        How many times the labels are shifted round against the activity.

    Returns
    -------
    Table
        A dict of columns, which ``pandas.DataFrame`` takes:

        - ``unit``, its name or its index;
        - ``rate``, its mean activity: a second, or in the unit of `times`, if it is counts that
          have stamps, and otherwise in a bin;
        - ``preferred``, the visited label at which its curve is highest;
        - ``information``, in bits a spike (Skaggs et al. 1993), or NaN if it can be negative;
        - ``deviance_explained``, on five held-out blocks, which for Gaussian noise is R²;
        - ``p_value``, the share of shifts that explain as much. It is not corrected for the units.
    """
    if not isinstance(decoder, ManifoldGPDecoder):
        raise ValueError(f"decoder must be a ManifoldGPDecoder; got {decoder!r}.")
    check_number("n_shifts", n_shifts, 1, 10**6, integer=True)
    reader, manifold = clone(decoder), get_manifold(decoder.manifold)
    parameters, rows = (
        check_parameters(reader.get_params(deep=False)),
        read_rows(reader, X, times, reset=True),
    )
    training, screen, clock, flat, set_aside = clean(manifold, rows, y, None, parameters)
    warn_set_aside(set_aside)
    plain, known, n_units = PlainFit.of(training, parameters), training.labelled, rows.X.shape[1]
    curves = plain.curves.moments(plain.bases.sites).mean.cpu().numpy()
    visits = plain.sites.rows(training.weights)

    def column(values: np.ndarray, others: Any = np.nan) -> np.ndarray:
        result = np.full((n_units, *values.shape[1:]), others, dtype=float)
        result[screen.units] = values
        return result

    rate = np.ma.masked_invalid(training.activity[known]).mean(axis=0).filled(np.nan)
    if plain.likelihood.counts and clock.unit:
        rate = column(rate / clock.unit, 0)
    else:
        rate = column(rate * screen.quantum + screen.zero, screen.constants)
    homes = np.empty(len(visits), dtype=int)
    homes[plain.sites.nearest[known]] = known
    peaks = homes[np.where(visits[:, None] > 0, curves, -np.inf).argmax(axis=0)]
    preferred = column(
        manifold.express(training.labels[peaks], manifold.convention(training.labels[known]))
    )
    signed = (training.activity < 0).any(axis=0)
    # Were small shifts left out, a slow unit would pass too often.
    shifts = 1 + check_seed(random_state).permutation(len(known) - 1)[:n_shifts]
    return Table(
        unit=reader._unit_names or list(range(n_units)),
        rate=rate,
        preferred=preferred[:, 0] if flat else list(preferred),
        information=column(
            np.where(signed, np.nan, _information(curves[visits > 0], visits[visits > 0]))
        ),
        deviance_explained=column(_deviance_explained(training, plain)),
        p_value=column(_shift_test(training, plain, shifts), 1),
    )


def _information(curves: np.ndarray, visits: np.ndarray) -> np.ndarray:
    rates = np.maximum(curves, 1e-300)
    ratios = rates / np.average(rates, 0, visits)
    return np.average(xlogy(ratios, ratios), 0, visits) / np.log(2)


def _deviance_explained(training: Training, plain: PlainFit) -> np.ndarray:
    """Beside the training rows' mean, with every setting of the curves chosen on those rows."""
    counts, deviances = plain.likelihood.counts, np.zeros((2, training.activity.shape[1]))
    for held in training.parts():
        weights = training.weights / plain.noise.persistence
        weights[held] = 0
        totals = plain.sites.totals(training.activity, weights)
        curves = (
            fit_tuning(plain.bases, totals, counts).moments(plain.bases.sites).mean.cpu().numpy()
        )
        level = (totals.activity.sum(axis=0) + 0.1 * counts) / (totals.observed.sum(axis=0) + 1e-9)
        values = training.activity[held]
        for total, guess in zip(deviances, (curves[plain.sites.nearest[held]], level), strict=True):
            each = (
                xlogy(values, values / guess) - values + guess if counts else (values - guess) ** 2
            )
            total += np.nansum(each, axis=0)
    return 1 - deviances[0] / (deviances[1] + 1e-300)


def _shift_test(training: Training, plain: PlainFit, shifts: np.ndarray) -> np.ndarray:
    known, bases = training.labelled, plain.bases
    basis = bases.at(LENGTH_SCALE, bases.sites.new_tensor(plain.sites.rows(training.weights)))
    features = (basis.whitened @ basis.rotation / (basis.eigenvalues + STIFFNESS).sqrt())[:, -RANK:]
    design = features.cpu().numpy().astype(np.float32)[plain.sites.nearest[known]].T
    values = np.ma.masked_invalid(training.activity[known])
    values = np.ma.sqrt(values) if plain.likelihood.counts else values
    scores = ((values - values.mean(axis=0)) / values.std(axis=0)).filled(0).astype(np.float32)
    twice = np.vstack([scores, scores])
    explained = [((design @ twice[s : s + len(known)]) ** 2).sum(axis=0) for s in (0, *shifts)]
    return p_values(explained[0], np.array(explained[1:]))
