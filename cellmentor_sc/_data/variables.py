"""Columns of `obs` as the variables of a statistical test: numbers or categories."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from .._messages import quoted
from .access import obs_column
from .fingerprints import check_one_source
from .obs import as_groups, without_missing_marks

Keys: TypeAlias = str | Iterable[str] | None

MOST_LEVELS = 50
_LEVELS_OF_A_SCORE = 10


def key_list(keys: Keys, argument: str) -> list[str]:
    """Return one name or several as a list without repeats."""
    if keys is None or isinstance(keys, str):
        return [] if keys is None else [keys]
    names = list(keys) if isinstance(keys, Iterable) else [keys]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"`{argument}` must be a name or a list of names, such as `['age', 'stage']`.")
    return list(dict.fromkeys(map(str, names)))


def read_variable(adata: AnnData, key: str, argument: str) -> pd.Series:
    """Read a column of `obs` by `as_variable`."""
    given = obs_column(adata, key, argument)
    check_one_source(adata, key)
    return as_variable(given, key, argument)


def as_variable(given: pd.Series, key: str, argument: str) -> pd.Series:
    """Return floats, or categories with text names in the column's own order. Yes and no, or 0 and 1, are ordered."""
    given = given.reset_index(drop=True)
    if given.dtype.kind == "M":
        raise ValueError(f"`obs[{key!r}]` holds dates. Convert them to numbers, such as the year, for `{argument}`.")
    values = given / np.timedelta64(1, "D") if given.dtype.kind == "m" else without_missing_marks(given)
    if values.dtype == object or values.count() < given.count():
        values = _numbers_if_meant(values, had_marks=values.count() < given.count())
    is_binary = values.dtype != "category" and values.dropna().isin([0, 1]).all()
    if values.dtype.kind in "iuf" and not is_binary:
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        return pd.Series(np.where(np.isfinite(numbers), numbers, np.nan), name=key)

    levels = as_groups(values).remove_unused_categories()
    if len(levels.categories) > MOST_LEVELS:
        raise ValueError(
            f"`obs[{key!r}]` has {len(levels.categories):,} categories ({quoted(levels.categories, 3)}), and "
            f"`{argument}` takes at most {MOST_LEVELS}. Merge some or, if it is a measurement, use `pandas.to_numeric`."
        )
    return pd.Series(levels.as_ordered() if is_binary else levels, name=key)


def _numbers_if_meant(values: pd.Series, *, had_marks: bool) -> pd.Series:
    """Read a measurement that one `'[Not Available]'` turned into text. Clusters named `'0'`, `'1'` stay names."""
    inferred = values.dropna().astype(object).infer_objects()
    if values.dtype == object and inferred.dtype.kind in "iuf":
        return inferred.reindex(values.index)
    numbers = pd.to_numeric(values.astype(object), errors="coerce")
    is_measured = had_marks and numbers.count() == values.count() and numbers.nunique() > _LEVELS_OF_A_SCORE
    return numbers if is_measured else values
