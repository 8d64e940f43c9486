"""From tree format 1 to 2, which holds no patient's values."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.pooling import FEWEST_POOLED, pooled_runs, rounded_range
from .codec import Entry

_LEVELS_POOLED = 3


def to_format_2(entry: Entry) -> Entry:
    """The first cohort becomes one group, since format 1 did not say how its genes differ between subtypes."""
    quantiles, scaling, params = np.asarray(entry["quantiles"]), entry["scaling"], entry["params"]
    # The quantiles of a cohort with fewer rows than levels repeat its rows.
    n_distinct = 1 + int(np.diff(quantiles, axis=1).any(axis=0).sum())
    count = max(1, n_distinct // (_LEVELS_POOLED if n_distinct == quantiles.shape[1] else FEWEST_POOLED))
    zeros = np.clip(-np.asarray(scaling["centre"]) / scaling["spread"], -scaling["limit"], scaling["limit"])
    groups = {
        "shares": np.ones(1),
        "detection": np.mean(np.abs(quantiles - zeros[:, None]) > 1e-5, axis=1)[None],
        "knots": pooled_runs(quantiles, count).astype(np.float32),
        "owners": np.zeros(count, dtype=int),
    }
    steps = {number: _step(step) for number, step in entry["history"].get("steps", {}).items()}
    return {
        **{key: value for key, value in entry.items() if key != "quantiles"},
        "params": {**params, "row_maxima": rounded_range(*params["row_maxima"])},
        "groups": groups,
        "history": {**entry["history"], "steps": steps},
    }


def _step(step: Entry) -> dict[str, Any]:
    kept = {key: value for key, value in step.items() if key != "differences"}
    if step["action"] != "split":
        return kept
    divider = step["divider"]
    centre = divider["loadings"] @ (divider["centre"] @ divider["loadings"])
    return kept | {"higher_on_first": np.asarray(step["differences"]) > 0, "divider": {**divider, "centre": centre}}
