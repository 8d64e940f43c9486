"""Reading `obs` and deconvolved shares for a test: the same rows count as missing, whatever part a column plays."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data import slots
from ..._data.access import obs_column, table
from ..._data.entries import check_fingerprint, check_one_source, fingerprints
from ..._data.obs import as_variable, read_groups, without_missing_marks
from ..._data.ownership import is_ours
from ..._messages import counted, inform, warn

# Loss, no change, gain and amplification; or against, neutral and for.
_SIGNED_SCALE = {-1, 0, 1, 2}
_OF_NAMES = {"label_key", "sample_key", "patient_key"}


def groups_to_test(adata: AnnData, key: str, argument: str, most: float = np.inf) -> tuple[pd.Categorical, np.ndarray]:
    """Return each row's group, and the rows that have none because they are outside a tree."""
    groups, outside = read_groups(adata, key, argument, most=most), _outside(adata, key)
    if outside.all():
        raise ValueError(
            f"`obs[{slots.outside(key)!r}]` marks every row as unlike those that the tree was made on, so its leaves "
            "say nothing of them. Check that the tissue and the scale are the tree's."
        )
    groups[_tested_column(adata, key, argument).isna().to_numpy()] = np.nan
    return groups.remove_unused_categories(), outside


def variable_to_test(adata: AnnData, key: str, argument: str) -> pd.Series:
    """Return a column as floats or as categories."""
    return as_variable(_tested_column(adata, key, argument), key, argument)


def known_values(adata: AnnData, key: str, argument: str) -> pd.Series:
    """Return a column as it is stored, but with all that stands for a missing value made one."""
    return without_missing_marks(_tested_column(adata, key, argument))


def without_minus_one(values: pd.Series) -> pd.Series:
    """Read -1 among whole numbers or names as the code of a missing category, unless it is one side of a pair."""
    if values.dtype.kind not in "iO" or not (is_code := values.isin([-1, "-1"])).any():
        return values
    others = values[~is_code].dropna().unique()
    if len(others) < 2 or any(str(value).startswith("-") or "." in str(value) for value in others):
        return values
    warn(
        f"`obs[{values.name!r}]` has -1 in {counted(is_code.sum(), 'row')}, read as the code of a missing value. If it "
        "is a value, such as a lost copy of a gene, convert the column with `.astype(float)`."
    )
    return values.mask(is_code)


def outside_note(n_outside: int) -> list[str]:
    """Tell of the rows that are outside a tree, if there are any."""
    return [f"{counted(n_outside, 'row')} left out as outside the tree."] * bool(n_outside)


def report(cautions: list[str], remarks: list[str]) -> None:
    """Warn of what may be wrong, and log what is merely worth knowing."""
    for caution in cautions:
        warn(caution)
    for remark in remarks:
        inform(remark)


def share_tables(adata: AnnData) -> dict[str, str]:
    """Give the `key_added` of each entry of `obsm` that holds shares or their sums, the default one first."""
    keys = [slots.SHARES, *(key for key in adata.obsm if "shares" in dict(fingerprints(adata, key)))]
    return {name: key for key in keys for name in (key, slots.merged(key)) if hasattr(adata.obsm.get(name), "columns")}


def read_shares(adata: AnnData, keys: list[str]) -> tuple[list[str], dict[str, pd.Series]]:
    """Return `keys`, with a table's name replaced by its types, and the values of those that are shares.

    A type's bare name means the first table that has it, unless it is a column of `obs`. Any is `"table/type"` too.
    """
    places: dict[str, tuple[str, str]] = {}
    types: dict[str, list[str]] = {}
    for key in (tables := share_tables(adata)):
        for column in adata.obsm[key].columns:
            name = f"{key}/{column}" if column in places or column in adata.obs.columns else column
            places[name] = places[f"{key}/{column}"] = key, column
            types.setdefault(key, []).append(name)
    names = list(dict.fromkeys(name for key in keys for name in types.get(key, [key])))
    shares = {}
    for name in filter(places.__contains__, names):
        key, column = places[name]
        check_fingerprint(adata, tables[key])
        shares[name] = pd.Series(table(adata.obsm[key][[column]])[column].to_numpy(float, na_value=np.nan), name=name)
    return names, shares


def _tested_column(adata: AnnData, key: str, argument: str) -> pd.Series:
    values = obs_column(adata, key, argument)
    check_one_source(adata, key)
    if argument not in _OF_NAMES and _is_signed_scale(values):
        inform(f"`obs[{key!r}]` runs from -1 to {max(values.dropna())}, so -1 is read as a value, and not as missing.")
    else:
        values = without_minus_one(values)
    return values.mask(_outside(adata, key))


def _is_signed_scale(values: pd.Series) -> bool:
    """Tell a score around 0 from the codes of a few categories, which pandas keeps in one byte."""
    levels = np.asarray(values.dropna().unique())
    return levels.dtype.kind == "i" and levels.itemsize > 1 and {-1, 0} <= set(levels) <= _SIGNED_SCALE


def _outside(adata: AnnData, key: str) -> np.ndarray:
    name = slots.outside(key)
    if name not in adata.obs.columns or not is_ours(adata, "obs", name):
        return np.zeros(adata.n_obs, dtype=bool)
    # Joined to rows that have no such mark, the column has gaps, and may have become text.
    return obs_column(adata, name, "groupby").isin([True, "True"]).to_numpy(dtype=bool)
