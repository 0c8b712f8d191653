"""Checks of parameters, with errors that name the parameter and what it accepts."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def check_option(name: str, value: Any, options: Collection[str], also: str = "") -> str:
    """Return `value` if it is one of `options`. `also` describes what else the caller takes."""
    if isinstance(value, str) and value in options:
        return value
    accepted = ", ".join(map(repr, options)) + (f", or {also}" if also else "")
    raise ValueError(f"{name} must be one of {accepted}; got {value!r}.")


def check_number(
    name: str,
    value: Any,
    low: float = 0,
    high: float = math.inf,
    *,
    integer: bool = False,
    above: bool = False,
    also: Collection[Any] = (),
) -> Any:
    """Return `value` if it is finite and in [low, high], or in `also`. `above` excludes `low`."""
    if any(value is other or (isinstance(value, str) and value == other) for other in also):
        return value
    if isinstance(value, Integral if integer else Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and low <= number <= high and not (above and number == low):
            return value
    accepted = "an integer" if integer else "a number"
    accepted += f" above {low:,}" if above else f" of at least {low:,}"
    accepted += f" and at most {high:,}" if math.isfinite(high) else ""
    accepted += "".join(f", or {other!r}" for other in also)
    raise ValueError(f"{name} must be {accepted}; got {value!r}.")


def check_flag(name: str, value: Any) -> bool:
    """Return `value` as a bool, if it is one."""
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_seed(random_state: Any) -> np.random.RandomState:
    """A RandomState, as nengo wants. Without a seed it is a fresh one, and not numpy's own."""
    if isinstance(random_state, np.random.Generator):
        return np.random.RandomState(random_state.integers(2**32))
    return np.random.RandomState() if random_state is None else check_random_state(random_state)
