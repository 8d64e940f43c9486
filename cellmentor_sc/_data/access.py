"""Reading `obs`, `var`, `obsm` and `uns` into memory, and writing a result in one step."""

from collections.abc import Mapping
from copy import deepcopy
from difflib import get_close_matches
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from .._messages import quoted

# What to write, as in `{"obs": {name: values}}`.
Slots: TypeAlias = dict[str, dict[str, Any]]


def check_adata(adata: object, argument: str = "adata") -> None:
    """Refuse anything but an AnnData with rows."""
    if not isinstance(adata, AnnData):
        raise TypeError(f"`{argument}` must be an AnnData, not a {type(adata).__name__}.")
    if adata.n_obs == 0:
        raise ValueError(f"`{argument}` has no rows. Check the filter that made it.")


def check_writable(adata: AnnData, *, copy: bool, argument: str = "adata") -> None:
    """Refuse, before any long work, an object that could not take the result."""
    check_adata(adata, argument)
    if adata.isbacked and (copy or adata.is_view):
        raise ValueError(
            f"`{argument}` is backed by a file, so it can be neither copied nor changed as a subset. "
            f"Pass the whole object with `copy=False`, or `{argument}.to_memory()`."
        )


def table(frame: Any) -> pd.DataFrame:
    """Return `obs` or `var` as a DataFrame, which that of `read_lazy` is not."""
    return frame if isinstance(frame, pd.DataFrame) else frame.to_memory()


def column(frame: Any, key: str, where: str, argument: str) -> pd.Series:
    """Return one column of `obs` or `var`, named `where` in errors, that the user chose by `argument`."""
    if not isinstance(key, str):
        raise TypeError(f"`{argument}` must be the name of a column of `{where}`, not a {type(key).__name__}.")
    names = [str(name) for name in frame.columns]
    if key not in names:
        close = get_close_matches(key, names, n=1)
        advice = f"Did you mean {close[0]!r}?" if close else f"Its columns: {quoted(names, 12)}."
        raise KeyError(f"`{argument}={key!r}` is not a column of `{where}`. {advice}")
    return table(frame[[key]])[key]


def obs_column(adata: AnnData, key: str, argument: str) -> pd.Series:
    return column(adata.obs, key, "obs", argument)


def in_memory(value: Any) -> Any:
    """Return a private copy of something in `uns` or `obsm`, the same however it was stored."""
    if hasattr(value, "to_memory"):
        return value.to_memory()
    if isinstance(value, Mapping):
        return {key: in_memory(item) for key, item in value.items()}
    if hasattr(value, "compute"):
        value = value.compute()
    if isinstance(value, np.ndarray | np.generic):
        if value.ndim == 0:
            return value.item()
        return np.array(value, dtype=object if value.dtype.kind in "UT" else value.dtype)
    # A deep copy of a view's table would be all of its parent's `obsm`.
    return pd.DataFrame(value, copy=True) if isinstance(value, pd.DataFrame) else deepcopy(value)


def recorded(**params: Any) -> dict[str, Any]:
    """Return arguments as `uns` can store them: without those that are `None` or empty, and with lists as arrays."""
    stored = {name: "Generator" if isinstance(value, np.random.Generator) else value for name, value in params.items()}
    stored |= {name: in_memory(np.asarray(value)) for name, value in stored.items() if np.ndim(value)}
    return {name: value for name, value in stored.items() if value is not None and np.size(value)}


def commit(adata: AnnData, *, copy: bool = False, **slots: Mapping[str, Any]) -> AnnData | None:
    """Write finished results, by position, as in `commit(adata, obs={...}, uns={...})`.

    A value of `None` removes the entry. The copy is returned if one was asked for.
    """
    if copy:
        adata = adata.copy()
    elif adata.is_view:
        # Assigning a whole attribute makes a view its own object, which spares its parent.
        adata.uns = deepcopy(dict(adata.uns))
    for attribute, entries in slots.items():
        if attribute in {"obs", "var"} and not isinstance(getattr(adata, attribute), pd.DataFrame):
            setattr(adata, attribute, table(getattr(adata, attribute)))
        target = getattr(adata, attribute)
        for name, value in entries.items():
            if value is not None:
                target[name] = value
            elif name in target:
                del target[name]
    return adata if copy else None
