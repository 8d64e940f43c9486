"""The parameters of the Splat model: the named scenarios, the defaults, and their checks."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import numpy as np

from .._arguments import one_of
from .._messages import quoted

_RANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "a whole number above 0": lambda values: (values > 0) & (values == np.round(values)),
    "a number above 0": lambda values: values > 0,
    "a number of 0 or more": lambda values: values >= 0,
    "a number from 0 to 1": lambda values: (values >= 0) & (values <= 1),
    "a number": np.isfinite,
}
_COUNT, _POSITIVE, _SPREAD, _PROBABILITY, _ANY = _RANGES


class _Parameter(NamedTuple):
    default: Any
    allowed: str
    one_per: Literal["batch", "group"] | None = None


_PARAMETERS = {
    "nGenes": _Parameter(10_000, _COUNT),
    "batchCells": _Parameter([500, 500], _COUNT, "batch"),
    "batch.facLoc": _Parameter(0.1, _ANY, "batch"),
    "batch.facScale": _Parameter(0.1, _SPREAD, "batch"),
    "mean.shape": _Parameter(0.6, _POSITIVE),
    "mean.rate": _Parameter(0.3, _POSITIVE),
    "out.prob": _Parameter(0.05, _PROBABILITY),
    "out.facLoc": _Parameter(4, _ANY),
    "out.facScale": _Parameter(0.5, _SPREAD),
    "group.prob": _Parameter([0.25] * 4, _PROBABILITY, "group"),
    "de.prob": _Parameter(0.1, _PROBABILITY, "group"),
    "de.downProb": _Parameter(0.5, _PROBABILITY, "group"),
    "de.facLoc": _Parameter(0.1, _ANY, "group"),
    "de.facScale": _Parameter(0.4, _SPREAD, "group"),
    "lib.loc": _Parameter(11, _ANY),
    "lib.scale": _Parameter(0.2, _SPREAD),
    "bcv.common": _Parameter(0.1, _SPREAD),
    "bcv.df": _Parameter(60, _POSITIVE),
    "dropout.mid": _Parameter(None, _ANY, "batch"),
    "dropout.shape": _Parameter(-1, _ANY, "batch"),
}


def splat_scenarios() -> dict[str, dict[str, Any]]:
    """Return the parameters of the CellMentor paper's simulations, by scenario.

    Returns
    -------
    A new dictionary with the keys `"two_batch_01"` to `"two_batch_10"`, `"four_batch_01"` to `"four_batch_10"`,
    `"rare"` and `"challenge"`. Each value can be changed and passed to :func:`simulate_cells`.
    """
    return json.loads((files(__package__) / "data" / "splat_scenarios.json").read_text(encoding="utf-8"))


def resolve_scenario(scenario: str | Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return every parameter in use, checked, with one value for each batch or group where it has one."""
    named = splat_scenarios()
    given = named[one_of("scenario", scenario, named)] if isinstance(scenario, str) else scenario
    if not isinstance(given, Mapping):
        raise TypeError(f"`scenario` must be a name or a dict of parameters, not a {type(scenario).__name__}.")
    if unknown := [name for name in given if name not in _PARAMETERS]:
        raise ValueError(f"Splat has no parameter {quoted(unknown)}. It has {quoted(_PARAMETERS, len(_PARAMETERS))}.")

    chosen = {name: given.get(name, parameter.default) for name, parameter in _PARAMETERS.items()}
    if chosen["dropout.mid"] is None:
        del chosen["dropout.mid"]
    shapes = {None: (), "batch": (np.size(chosen["batchCells"]),), "group": (np.size(chosen["group.prob"]),)}
    params = {name: _checked(name, value, shapes[_PARAMETERS[name].one_per]) for name, value in chosen.items()}
    if len(params["batchCells"]) < 2:
        raise ValueError("A reference and a query need two batches or more. Pass, say, `'batchCells': [500, 500]`.")
    if not np.isclose(total := params["group.prob"].sum(), 1, atol=1e-3):
        raise ValueError(f"'group.prob' holds each group's share of the cells, so it must sum to 1, not {total:g}.")
    return params


def _checked(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    _, allowed, one_per = _PARAMETERS[name]
    each = f", or a list of {shape[0]} such numbers, one for each {one_per}" if one_per else ""
    refusal = ValueError(f"{name!r} is {value!r}, but it must be {allowed}{each}.")
    try:
        values = np.broadcast_to(np.asarray(value, dtype=float), shape)
    except (TypeError, ValueError):
        raise refusal from None
    if not (np.isfinite(values) & _RANGES[allowed](values)).all():
        raise refusal
    return values.astype(int if allowed == _COUNT else float)
