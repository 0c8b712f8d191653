"""Opening format 1, which pickled the package's inner classes by their paths.

Each path that is gone leads to an empty record, which unpickling fills. `migrate` then reads every
such object by its class's name and its fields, and writes the constants that format 1 left unsaid.
"""

import math
import sys
from collections import namedtuple
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from skmanifold.persistence.plain import KIND, convert

Plain = dict[str, Any]

#: Every inner class that format 1 can name, with its fields if it was a named tuple.
CLASSES: dict[str, dict[str, str | None]] = {
    "decoder.checks": {"check_bin": None},
    "decoder.engine": {"Engine": None},
    "decoder.evidence": {
        "Channel": "weight likelihood tuning",
        "NodeLikelihood": None,
        "PointLikelihood": None,
    },
    "decoder.model": {
        "Calibration": "power tail blur tail_blur trend slip keep_mean",
        "Correction": "centre projection causal_projection weights",
        "Emission": None,
        "Model": None,
        "Slip": "share width",
    },
    "decoder.readout": {"Readout": None},
    "decoder.screen": {"Screen": None},
    "decoder.trend": {"Trend": "base growth"},
    "inference.gaussian": {"Pull": "manifold centre variance"},
    "inference.kalman": {"Filter": None, "State": "point mean covariance depth"},
    "inference.transition": {"MatrixProduct": None, "Move": None, "Moves": None},
    "likelihoods.correlated": {"Correlated": None, "Scores": None},
    "likelihoods.gaussian": {"Gaussian": None},
    "likelihoods.negative_binomial": {"NegativeBinomial": None},
    "likelihoods.poisson": {"Poisson": None},
    "likelihoods.zero_inflated_poisson": {"ZeroInflatedPoisson": None},
    "manifolds.axes": {"Axis": None, "Ticks": None},
    "manifolds.grid": {"Grid": None},
    "nef.population": {"Population": None},
    "priors.base": {"Walk": None},
    "priors.empirical": {"Chain": None},
    "priors.motion": {"Motion": None},
    "timeline": {"Clock": None},
    "tuning.curves": {
        "Group": "neurons length_scale coefficients projection explained",
        "TuningCurves": None,
    },
    "tuning.kernels": {"Kernel": None},
}


def answer_for_old_paths() -> None:
    """To be called once the package is imported, so that no module of today's is hidden."""
    for path, classes in CLASSES.items():
        module = sys.modules.setdefault(f"skmanifold.{path}", ModuleType(f"skmanifold.{path}"))
        for name, fields in classes.items():
            record = namedtuple(name, fields) if fields else type(name, (), {})
            record.__module__ = module.__name__
            vars(module).setdefault(name, record)


def _tagged(kind: str, old: Plain | None = None, **fields: Any) -> Plain:
    return {KIND: kind, **(old or {}), **fields}


AXIS = {"cutoff": 10.0, "narrow_cutoff": 5.0}
#: The classes that are as they were: the tag of each, and the constants that it now holds.
UNCHANGED: dict[str, tuple[str, Plain]] = {
    "Axis": ("axis", AXIS),
    "Ticks": ("ticks", {**AXIS, "tilts": 5}),
    "Calibration": ("calibration", {"tail_variance": 9.0}),
    "Slip": ("slip", {}),
    "Trend": ("trend", {}),
    "Gaussian": ("gaussian", {}),
    "Poisson": ("poisson", {"negligible": 0.02}),
    "NegativeBinomial": ("negative_binomial", {"negligible": 0.02}),
    "ZeroInflatedPoisson": ("zero_inflated_poisson", {"negligible": 0.02}),
    "Scores": (
        "history",
        {"memories": (1.5, 8.0, 60.0), "foresights": (8.0, 60.0), "warm_up": 1000, "columns": None},
    ),
    "Walk": ("walk", {"jump": 1e-4}),
    "Chain": ("chain", {"jump": 1e-4, "longest_gap": 40}),
    "Motion": (
        "motion",
        {
            "drift": 1.0,
            "bandwidths": (0.0, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32),
            "unvisited": 0.01,
            "least_noise": 1e-6,
        },
    ),
    "Grid": ("grid", {"margin": 0.04}),
    "Group": ("group", {}),
    "TuningCurves": ("curves", {}),
    "Kernel": ("kernel", {}),
    "Population": ("population", {}),
    "State": ("filter_state", {}),
}
# Format 1 kept no rows to calibrate other modes on, so these two are never used.
HONESTY = _tagged(
    "honesty",
    levels=(0.5, 0.9),
    chance=2.3,
    beyond_doubt=4.0,
    least_gain=0.01,
    points_per_nat=0.045,
    error_per_nat=0.02,
    tolerated=0.025,
    severity=0.0,
    widths=(-2.5, 6.0),
    tails=(0.0, 0.5),
)
RESAMPLING = _tagged(
    "resampling",
    sequential=True,
    parts=8,
    most_rows=12_000,
    longest_stride=32,
    worthwhile=0.93,
    rough=1e-4,
)
REFINEMENT = _tagged(
    "refinement",
    reach=3**0.5,
    most_rounds=20,
    stale_move=0.15,
    stale_variance=1.6,
    full_rounds=3,
    damping=0.6,
    rough=(12, 0.1),
    unsettled=0.0,
)


def _as_dict(value: Any, recurse: Callable[[Any], Any]) -> Any:
    name = type(value).__name__
    if type(value).__module__.split(".")[0] != "skmanifold" or not any(
        name in c for c in CLASSES.values()
    ):
        return value
    fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
    old = {key: recurse(each) for key, each in fields.items()}
    if name == "Grid":
        old["covers_manifold"] = len(_spacing(old)) <= 4
    return _tagged(UNCHANGED[name][0], old, **UNCHANGED[name][1]) if name in UNCHANGED else old


def _spacing(grid: Plain) -> np.ndarray:
    axes = [axis if isinstance(axis, dict) else vars(axis) for axis in grid["axes"]]
    sides = [[a["spacing"]] * a["manifold"].dimension(a["nodes"].shape[1]) for a in axes]
    return np.concatenate(sides)


def migrate(state: Plain) -> Plain:
    """The state of an estimator or a stream, in format 2."""
    state = convert(state, _as_dict)
    if "_engine" in state:
        return _stream(state)
    if "conditional_steps" in state:
        state["lag"] = None
    if "fit_intercept" in state or "target_mse" in state:
        state |= {"synapse": None, "design": False}
    if "target_mse" in state:
        state |= {"encoders": None, "speed": 2.0, "_points": None}
    if "_flat" in state or "n_features_in_" in state:  # it is fitted
        state["_unit_names"] = None
    if "_flat" in state:
        state["_label_names"] = None
    if "time_step_" in state:
        state["_clock"] = _clock(state["time_step_"])
    if "_model" in state:
        model, plain, motion = (state.pop(name) for name in ("_model", "_plain", "_motion"))
        state["_norms"] = _norms(state.pop("_screen"), plain)
        state |= {"_fitted": _fitted(model, plain, motion), "_unseen": None, "_memory": None}
    return state


def _clock(unit: float | None, last: float = math.inf, repeats: int = 0) -> Plain:
    return _tagged(
        "clock", unit=unit, jitter=(0.6, 1.5), longest_pause=0.0, last=last, repeats=repeats
    )


def _norms(screen: Plain, emission: Plain) -> Plain:
    ones, counts = np.ones(len(screen["units"])), emission["tuning"]["squared"]
    screen = _tagged("screen", screen, zero=0 * ones, quantum=ones, counts=counts, fewest_units=3)
    return _tagged(
        "norms", screen=screen, scale=None, gain=None, silence=None, order=None, misfit=None
    )


def _emission(old: Plain) -> Plain:
    tempering, share, history = old["tempering"], old["share"], None
    plain = _tagged(
        "independent",
        weight=tempering,
        likelihood=old["likelihood"],
        curves=old["tuning"],
        widen=old["states"] is None,
        exposure=1.0,
        smear=0.0,
    )
    terms = [{**plain, "weight": tempering * (1 - share)}] * (share < 1)
    if old["correlated"]:
        history, noise, curves = old["correlated"]
        terms += [
            _tagged("correlated", noise, weight=tempering * share, curves=curves, log_jacobian=0.0)
        ] * (share > 0)
    if correction := old["correction"]:
        terms.append(_tagged("conditional", correction, learned=correction["weights"]))
    return _tagged(
        "emission",
        terms=tuple(terms),
        plain=plain,
        others=(),
        history=history,
        looks_ahead=bool(correction),
    )


def _dynamics(model: Plain) -> Plain:
    prior, states = model["prior"], model["emission"]["states"]
    return prior if states is None else {**prior, "states": states, "labels": prior["readout"]}


def _smear(model: Plain) -> np.ndarray:
    return (0.5 * _spacing(model["prior"]["grid"])) ** 2 @ model["emission"]["slopes"]


def _fitted(model: Plain, plain: Plain, motion: Plain) -> Plain:
    blurs = _tagged(
        "blurs", core=0.4, tail=1.2, most_tail=0.5, tail_doubling=0.125, scored_rows=1200
    )
    inferences = {
        "grid": _tagged("node_inference", slip=None, honesty=HONESTY, blurs=blurs),
        "gaussian": _tagged(
            "gaussian_inference",
            smear=_smear(model),
            rule=REFINEMENT,
            honesty=HONESTY,
            trend_errors=5.0,
        ),
    }
    emission = _emission(model["emission"])
    return _tagged(
        "fitted",
        model=_tagged(
            "model",
            emission=emission,
            dynamics=_dynamics(model),
            inference=inferences[model["inference"]],
            calibration=model["calibration"],
        ),
        lag=None,
        on_labels=emission if model["emission"]["states"] is None else _emission(plain),
        motion=motion,
        resolution=_tagged(
            "resolution",
            slopes=plain["slopes"],
            information=plain["information"],
            narrowest=(0.45, 0.45, 0.7),
        ),
        inferences=inferences,
        reserve=[],
        resampling=RESAMPLING,
        renewal=None,
        companions=(),
    )


def _stream(old: Plain) -> Plain:
    engine, (n_units, names, likelihood), clock = old["_engine"], old["_check"].args, old["_clock"]
    model, exposure = engine["model"], engine["exposure"]
    emission = _emission(model["emission"])
    if exposure != 1:  # and so independent noise alone, whose likelihood the engine had rescaled
        rescaled = engine["at_points"]["channels"][0]["likelihood"]
        plain = {**emission["plain"], "likelihood": rescaled, "exposure": exposure}
        emission |= {"terms": (plain,), "plain": plain}
    setup = _tagged(
        "stream_setup",
        emission=emission,
        clock=_clock(old["_unit"]),
        lag=0,
        flat=engine["flat"],
        n_units=n_units,
        unit_names=None if names is None else list(names),
        likelihood=likelihood,
        told_exposure=True,
    )
    norms = _norms(old["_screen"], model["emission"])
    return {
        "_setup": setup,
        "_monitor": _tagged("monitor", norms=norms, exposure=exposure, gain=None, silence=None),
        "_followers": (_follower(model, emission, old["_filtered"], old["_kalman"]),) * 2,
        "_memory": old["_memory"],
        "_clock": _clock(clock["unit"], clock["_last"], clock["_repeats"]),
        "_timed": old["_timed"],
        "_unanswered": 0,
        "_learner": None,
        **{name: [] for name in ("_first_bins", "_first_stamps", "_warned")},
    }


def _follower(model: Plain, emission: Plain, filtered: Any, kalman: Plain | None) -> Plain:
    shared = {"dynamics": _dynamics(model), "backend": _tagged("backend", double=True, rough=0.0)}
    coarse = {**emission["plain"], "smear": _smear(model)}
    on_nodes = {**emission, "terms": (coarse,), "plain": coarse} if kalman else emission
    segment = _tagged("segment", start=0, posterior=filtered.cpu(), log_evidence=0.0)
    follower = _tagged(
        "node_follower",
        smoother=_tagged("smoother", shared, emission=on_nodes),
        readout=_tagged("readout", shared, calibration=model["calibration"]),
        lag=0,
        recent=[_tagged("followed_bin", bins=None, step=1.0, values=None, filtered=segment)],
    )
    if not kalman:
        return follower
    refiner = _tagged(
        "refiner",
        shared,
        emission=emission,
        calibration=model["calibration"],
        smear=_smear(model),
        rule=REFINEMENT,
    )
    return _tagged(
        "gaussian_follower",
        refiner=refiner,
        on_nodes=follower,
        lag=0,
        recent=[],
        state=kalman["state"],
    )
