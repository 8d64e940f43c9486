"""The one way to read a column of `obs`: as groups, such as types or batches, or as the variable of a test."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from natsort import natsorted

from .._messages import counted, inform, quoted, warn
from . import slots
from .access import obs_column
from .classes import Classes
from .csr import renumbered
from .entries import check_one_source
from .missing import MISSING_MARKS, is_missing_mark

MOST_TYPES = 500
MOST_BATCHES = 10_000

# -1 is the code that pandas gives a missing category, and that clusterings give to noise.
_NO_LABEL = {slots.UNKNOWN.lower(), "none", "-1"}
# So few different values may be groups, whatever they look like: doses, or one sample of each kind.
_FEW_GROUPS, _FEW_NUMBERED_GROUPS = 10, 30
Keys: TypeAlias = str | Iterable[str] | None

MOST_LEVELS = 50
_LEVELS_OF_A_SCORE = 10


@dataclass(frozen=True)
class Labels:
    """The names in use, and for each cell a position among them, or -1."""

    names: np.ndarray
    codes: np.ndarray

    @property
    def classes(self) -> Classes:
        """The codes for a core, which takes no missing ones."""
        return Classes(self.codes, len(self.names))

    def only(self, cells: np.ndarray) -> Labels:
        """Take the labels off all other cells, and drop the names that are then unused."""
        codes = np.where(cells, self.codes, -1)
        in_use = np.bincount(codes[codes >= 0], minlength=len(self.names)) > 0
        return Labels(self.names[in_use], np.append(renumbered(in_use), -1)[codes])


def read_groups(
    adata: AnnData, key: str, argument: str, *, most: float = np.inf, one_row_each: bool = False
) -> pd.Categorical:
    """Return the groups that have rows, with text for names, unless the column holds measurements or barcodes.

    `most` limits their number, besides "Unknown". `one_row_each` allows a column in which most values occur only once.
    """
    values = obs_column(adata, key, argument)
    check_one_source(adata, key)
    sizes = values.value_counts()
    sizes = sizes[sizes > 0]
    found = f"`obs[{key!r}]` has {counted(len(sizes), 'different value')} (such as {quoted(sizes.index[:2])})"
    if _is_measurement(values, sizes):
        raise ValueError(
            f"{found}, so it holds measurements. Pass a column of groups as `{argument}`; `pandas.qcut` makes one. "
            "If these numbers are names of groups, convert them with `.astype('category')`."
        )
    if not one_row_each and len(sizes) > max(_FEW_GROUPS, sizes.sum() / 2):
        raise ValueError(
            f"{found} in {sizes.sum():,} rows, so it names rows, as barcodes do. "
            f"Pass a column of groups as `{argument}`."
        )
    # Tidying merges a few values at most, and takes long for a million.
    groups = as_groups(values).remove_unused_categories() if len(sizes) <= 2 * most + len(MISSING_MARKS) else None
    if groups is None or len(groups.categories) - (slots.UNKNOWN in groups.categories) > most:
        raise ValueError(f"{found}, and the limit is {most:,}. Pass a column of groups as `{argument}`, or merge some.")
    _report_tidying(key, sizes, groups)
    return groups


def check_has_groups(groups: pd.Categorical, groupby: str) -> None:
    """Refuse what `read_groups` has returned if no row has a group."""
    if not len(groups.categories):
        raise ValueError(f"`obs[{groupby!r}]` has only missing values. Pass a column of groups as `groupby`.")


def read_labels(adata: AnnData, key: str, argument: str = "label_key") -> Labels:
    """Read cell types. Missing values, "Unknown" and the code -1 are no type."""
    groups = read_groups(adata, key, argument, most=MOST_TYPES, one_row_each=True)
    is_type = np.array([name.lower() not in _NO_LABEL for name in groups.categories] + [False])
    if "-1" in groups.categories:
        inform(f"`obs[{key!r}]` has '-1' in {counted(int((groups == '-1').sum()), 'row')}, read as no label.")
    return _as_labels(groups).only(is_type[groups.codes])


def read_batches(adata: AnnData, key: str) -> Labels:
    """Read batches. Every cell needs one."""
    groups = read_groups(adata, key, "batch_key", most=MOST_BATCHES)
    if n_missing := int(groups.isna().sum()):
        raise ValueError(
            f"{n_missing:,} cells have no value in `obs[{key!r}]`, so their batch is not known. "
            "Fill in the missing values, or leave `batch_key=` out."
        )
    return _as_labels(groups)


def stored_categories(values: pd.Series) -> pd.Categorical:
    """Return categories in the order that they have once saved, which `uns["<key>_colors"]` follows: 2 before 10."""
    categorical = pd.Categorical(values)
    if isinstance(values.dtype, pd.CategoricalDtype) or categorical.categories.inferred_type != "string":
        return categorical
    return categorical.reorder_categories(natsorted(categorical.categories))


def group_name(value: object) -> str | None:
    """Return a value as text without stray spaces, or `None` if it stands for a missing one."""
    # One missing value turns a column of integers into floats.
    name = str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value).strip()
    return None if is_missing_mark(name) else name


def without_missing_marks(values: pd.Series) -> pd.Series:
    """Turn text such as `'[Not Available]'` into missing values."""
    if values.dtype.kind in "bufmM":
        return values
    return values.mask(values.isin([value for value in values.unique() if group_name(value) is None]))


def as_groups(values: pd.Series) -> pd.Categorical:
    """Return a column under its `group_name`s, unchecked, and with its unused categories."""
    stored = stored_categories(values)
    merged, names = pd.factorize(np.array([group_name(value) for value in stored.categories], dtype=object))
    return pd.Categorical.from_codes(np.append(merged, -1)[stored.codes], pd.Index(names), ordered=stored.ordered)


def _as_labels(groups: pd.Categorical) -> Labels:
    return Labels(groups.categories.to_numpy(dtype=object), groups.codes.astype(np.int64))


def _is_measurement(values: pd.Series, sizes: pd.Series) -> bool:
    if values.dtype.kind not in "iuf" or len(sizes) <= _FEW_GROUPS:
        return False
    # Whole measurements, such as a cell's total count, tail off in values that only one row has.
    has_tail = len(sizes) > _FEW_NUMBERED_GROUPS and np.mean(sizes == 1) > 0.05
    numbers = sizes.index.to_numpy(dtype=float)
    return bool(has_tail or (numbers != np.floor(numbers)).any())


def _report_tidying(key: str, sizes: pd.Series, groups: pd.Categorical) -> None:
    names = pd.Series([group_name(value) for value in sizes.index], sizes.index, dtype=object)
    if len(marks := sizes[names.isna()]):
        inform(f"`obs[{key!r}]` has {quoted(marks.index)} in {counted(marks.sum(), 'row')}, read as a missing value.")
    if len(twins := names.index[names.notna() & names.duplicated(keep=False)]):
        inform(f"`obs[{key!r}]` has names that differ only in spaces, read as the same: {quoted(twins, 10)}.")
    if len(twins := groups.categories[groups.categories.map(str.casefold).duplicated(keep=False)]):
        warn(
            f"`obs[{key!r}]` has names that differ only in letter case: {quoted(sorted(twins, key=str.casefold), 10)}. "
            "They are kept apart. If they mean the same, give them one spelling."
        )


def key_list(keys: Keys, argument: str) -> list[str]:
    """Return one name or several as a list without repeats."""
    if keys is None or isinstance(keys, str):
        return [] if keys is None else [keys]
    names = list(keys) if isinstance(keys, Iterable) else [keys]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"`{argument}` must be a name or a list of names, such as `['age', 'stage']`.")
    return list(dict.fromkeys(map(str, names)))


def read_variable(adata: AnnData, key: str, argument: str) -> pd.Series:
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
