"""What a population can represent, and how that grows with its size."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.utils import check_array

from skmanifold.inputs.labels import read_function
from skmanifold.nef.counting.given import GivenCurves
from skmanifold.nef.counting.search import populations_for
from skmanifold.nef.counting.simulation import Outcome, Simulation
from skmanifold.nef.law import ORDER, SIZES
from skmanifold.nef.population import MAX_NEURONS, Neurons, evaluate
from skmanifold.nef.spikes import Spikes
from skmanifold.options import check_flag, check_number, check_seed

#: Where populations that represent one value are looked at.
LINE = np.linspace(-1, 1, 401)
# Below this the solve is singular in float64.
LEAST_NOISE = 1e-5


def _source(points: np.ndarray | None, activities: Any = None, **neurons: Any) -> Any:
    """What populations are drawn from."""
    if activities is None:
        return Neurons(**neurons).any_number()
    if any(value is not None for value in neurons.values()):
        raise ValueError(f"activities takes the place of {', '.join(neurons)}: give only one.")
    return GivenCurves.of(activities, points)


def _line(neurons: dict[str, Any]) -> np.ndarray:
    given = neurons.get("activities")
    return LINE if given is None else np.linspace(-1, 1, len(given))


class PopulationBasis(NamedTuple):
    """The singular value decomposition of tuning curves. `functions` is (points, components)."""

    points: np.ndarray
    singular_values: np.ndarray
    functions: np.ndarray


def population_basis(
    n_neurons: int | None = None, n_components: int = 6, random_state: Any = None, **neurons: Any
) -> PopulationBasis:
    """The functions on [-1, 1] that a random population represents best.

    Parameters
    ----------
    n_neurons : int, optional
        Its size. The default is 500, or all the columns of `activities`.
    n_components : int, default=6
        How many functions to return.
    random_state : int, Generator or RandomState, optional
        The seed.
    **neurons
        `neuron_type`, `max_rates` and `intercepts`, as in :class:`~skmanifold.NEFEncoder`. Or in
        their place `activities`: your own tuning curves, with a row for each of some even steps
        from -1 to 1. Populations are then drawn from its columns.

    Returns
    -------
    PopulationBasis
        The `points`, the `singular_values` in Hz, and the `functions`, each with a mean square of
        one and the sign of its Legendre polynomial.
    """
    source, line = _source(None, **neurons), _line(neurons)
    if n_neurons is None:
        n_neurons = len(source.columns) if isinstance(source, GivenCurves) else 500
    check_number("n_neurons", n_neurons, 1, MAX_NEURONS, integer=True)
    check_number("n_components", n_components, 1, min(n_neurons, len(line)), integer=True)
    rates = source.draw(n_neurons, 1, check_seed(random_state)).rates(line[:, None])
    values, vectors = linalg.eigh(rates @ rates.T / len(line))
    functions = vectors[:, ::-1][:, :n_components] * np.sqrt(len(line))
    functions *= np.copysign(
        1, (functions * legendre.legvander(line, n_components - 1)).sum(axis=0)
    )
    return PopulationBasis(line.copy(), np.sqrt(values[::-1][:n_components].clip(0)), functions)


def legendre_likeness(basis: PopulationBasis) -> np.ndarray:
    """The cosine between each basis function and the Legendre polynomial of its order.

    Parameters
    ----------
    basis : PopulationBasis
        From :func:`population_basis`.

    Returns
    -------
    ndarray of shape (n_components,)
        1 where they have the same shape.
    """
    polynomials = legendre.legvander(basis.points, basis.functions.shape[1] - 1)
    return (basis.functions * polynomials).mean(axis=0) / np.sqrt((polynomials**2).mean(axis=0))


def singular_value_growth(
    n_neurons: Sequence[int] = SIZES,
    n_components: int = 6,
    random_state: Any = None,
    **neurons: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """How the singular values grow with the number of neurons.

    Parameters
    ----------
    n_neurons : sequence of int, optional
        Two or more sizes.
    n_components, random_state, **neurons
        As in :func:`population_basis`.

    Returns
    -------
    singular_values : ndarray of shape (n_components, n_sizes)
        Of one population of each size.
    exponents : ndarray of shape (n_components,)
        Of the power law in N that fits each: near one half.
    """
    rng = check_seed(random_state)
    values = np.array([population_basis(n, n_components, rng, **neurons)[1] for n in n_neurons])
    return values.T, np.polyfit(np.log(n_neurons), np.log(values), 1)[0]


def simulate(
    x: np.ndarray,
    y: np.ndarray,
    noise: float,
    random_state: Any,
    n_jobs: int | None,
    synapse: Any = None,
    speed: float = 2.0,
    **neurons: Any,
) -> Simulation:
    """A checked simulation of y at x, which is in units of the radius."""
    check_number("noise", noise, LEAST_NOISE)
    seed = check_seed(random_state).randint(2**31 - 1)
    if synapse is not None and neurons.get("activities") is not None:
        raise ValueError("synapse needs nengo's neurons, and not only their activities.")
    spikes = Spikes.of(synapse, False, neurons.get("neuron_type"), speed)
    return Simulation(x, y, _source(x, **neurons), noise, seed, n_jobs, spikes)


def scale_to_radius(X: np.ndarray, radius: float | None) -> tuple[np.ndarray, float]:
    """X in units of the radius, which by default is its longest row; and that radius."""
    check_number("radius", radius, above=True, also=[None])
    radius = float(radius or np.linalg.norm(X, axis=1).max() or 1.0)
    return X / radius, radius


def _sweep(
    simulation: Simulation, sizes: Sequence[int], n_populations: int | None = None
) -> list[Outcome]:
    check_number("n_populations", n_populations, 1, integer=True, also=[None])
    for n in sizes:
        check_number("n_neurons", n, 1, MAX_NEURONS, integer=True)
    return [simulation.run(n, n_populations or 2 * populations_for(n)) for n in sizes]


def _errors(outcome: Outcome, include_noise: bool) -> np.ndarray:
    return outcome.errors if check_flag("include_noise", include_noise) else outcome.distortion


def _polynomials(
    order: int,
    sizes: Sequence[int],
    noise: float,
    random_state: Any,
    n_jobs: int | None,
    **neurons: Any,
) -> list[Outcome]:
    line = _line(neurons)
    y = legendre.legvander(line, check_number("order", order, 0, 100, integer=True))
    return _sweep(simulate(line[:, None], y, noise, random_state, n_jobs, **neurons), sizes)


def legendre_error_table(
    n_neurons: Sequence[int] = SIZES,
    order: int = ORDER,
    noise: float = 0.1,
    random_state: Any = None,
    n_jobs: int | None = None,
    *,
    include_noise: bool = True,
    **neurons: Any,
) -> np.ndarray:
    """The mean error of decoding each Legendre polynomial with each number of neurons.

    Parameters
    ----------
    n_neurons : sequence of int, optional
        The sizes.
    order : int, default=6
        The highest order.
    noise, random_state, n_jobs, **neurons
        As in :class:`~skmanifold.NeuronCountEstimator`. There may also be `activities`, as in
        :func:`population_basis`.
    include_noise : bool, default=True
        Without it the error is ``mean((A d - f)²)`` alone, on the points given, as the law was
        published. The noise then only regularises the decoders.

    Returns
    -------
    ndarray of shape (order + 1, n_sizes)
        The errors.
    """
    outcomes = _polynomials(order, n_neurons, noise, random_state, n_jobs, **neurons)
    return np.transpose([_errors(each, include_noise).mean(axis=0) for each in outcomes])


def mean_squared_decoders(
    n_neurons: Sequence[int] = SIZES,
    order: int = ORDER,
    noise: float = 0.1,
    random_state: Any = None,
    n_jobs: int | None = None,
    **neurons: Any,
) -> np.ndarray:
    """The mean squared decoder of each Legendre polynomial with each number of neurons.

    It falls as 1 / N², which is why the error from noise falls as 1 / N.

    Parameters
    ----------
    n_neurons, order, noise, random_state, n_jobs, **neurons
        As in :func:`legendre_error_table`.

    Returns
    -------
    ndarray of shape (order + 1, n_sizes)
        The mean over neurons and populations.
    """
    outcomes = _polynomials(order, n_neurons, noise, random_state, n_jobs, **neurons)
    return np.transpose([outcome.decoder_squares.mean(axis=0) for outcome in outcomes]) / n_neurons


def error_curve(
    X: ArrayLike,
    y: ArrayLike,
    n_neurons: Sequence[int] = SIZES,
    n_populations: int = 20,
    noise: float = 0.1,
    radius: float | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    *,
    include_noise: bool = True,
    **neurons: Any,
) -> np.ndarray:
    """The error of random populations of each size on a function.

    Parameters
    ----------
    X, y : array-like
        Samples of the function, as for :class:`~skmanifold.NeuronCountEstimator`.
    n_neurons : sequence of int, optional
        The sizes.
    n_populations : int, default=20
        How many of each to draw.
    noise, radius, random_state, n_jobs, **neurons
        As in :class:`~skmanifold.NeuronCountEstimator`. There may also be `activities`, as in
        :func:`population_basis` but with a row for each of X's.
    include_noise : bool, default=True
        Without it the error is ``mean((A d - f)²)`` alone, on the points given, as the law was
        published. The noise then only regularises the decoders.

    Returns
    -------
    ndarray of shape (n_sizes, n_populations)
        The errors.
    """
    x = scale_to_radius(check_array(X, dtype=float), radius)[0]
    (targets, _, _), usable = read_function(evaluate(y, check_array(X, dtype=float)), len(x))
    if neurons.get("activities") is not None:
        neurons["activities"] = GivenCurves.of(neurons["activities"], x).matrix[usable]
    simulation = simulate(x[usable], targets[usable], noise, random_state, n_jobs, **neurons)
    outcomes = _sweep(simulation, n_neurons, n_populations)
    return np.array([_errors(each, include_noise).mean(axis=1) for each in outcomes])
