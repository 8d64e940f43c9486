"""Writing results so that only what this package wrote is ever removed or overwritten."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from . import entries, slots
from .access import commit, in_memory


def check_ours(adata: AnnData, **names: Iterable[str]) -> None:
    """Refuse to overwrite entries of the user's own, as in `check_ours(adata, obs=[...], obsm=[...])`."""
    for attribute, wanted in names.items():
        for name in wanted:
            if not is_ours(adata, attribute, name):
                raise ValueError(
                    f"`{attribute}[{name!r}]` exists, and this package has no record of writing it. Pass another "
                    f"`key_added=`, or remove it first with `del adata.{attribute}[{name!r}]`."
                )


def commit_ours(adata: AnnData, *, copy: bool = False, **changes: Mapping[str, Any]) -> AnnData | None:
    """`commit`, but an entry of the user's own is not removed, and is an error to overwrite."""
    written = {slot: [name for name, value in new.items() if value is not None] for slot, new in changes.items()}
    check_ours(adata, **written)
    allowed = {
        slot: {name: value for name, value in new.items() if is_ours(adata, slot, name)}
        for slot, new in {"uns": {}, **changes}.items()
    }
    listed = _listed(adata) - {f"{slot}/{name}" for slot, new in changes.items() for name in new}
    listed |= {f"{slot}/{name}" for slot, names in written.items() for name in names if not _is_reserved(name)}
    allowed["uns"][slots.WRITTEN] = np.array(sorted(listed), dtype=object) if listed else None
    return commit(adata, copy=copy, **allowed)


def is_ours(adata: AnnData, attribute: str, name: str) -> bool:
    """Tell whether an entry is free, or was written by this package. Colours belong to their column."""
    if name not in _names(adata, attribute) or _is_reserved(name):
        return True
    if attribute == "uns" and name.endswith(slots.colors("")):
        return is_ours(adata, "obs", name.removesuffix(slots.colors("")))
    listed = _listed(adata)
    return f"{attribute}/{name}" in listed or (attribute, name) in _unlisted_results(adata, listed)


def _is_reserved(name: str) -> bool:
    return name.removeprefix(slots.factors("")).partition("_")[0] == slots.MODEL


def _listed(adata: AnnData) -> set[str]:
    return set(in_memory(adata.uns.get(slots.WRITTEN, ())))


def _unlisted_results(adata: AnnData, listed: set[str]) -> set[tuple[str, str]]:
    """`anndata.concat` drops the list with the rest of `uns`. A result is then known by slots that come together."""
    found = set()
    for key in (name.removeprefix(slots.factors("")) for name in adata.obsm):
        if f"obsm/{slots.factors(key)}" in listed:
            continue
        is_projection = slots.best_match(key) in _names(adata, "obs")
        if is_projection or slots.discriminant(key) in adata.obsm or entries.factors_id(adata, key):
            found |= {("obsm", slots.factors(key)), ("obsm", slots.discriminant(key)), ("varm", key)}
        if is_projection:
            found |= {("obsm", slots.probabilities(key)), ("uns", slots.projection(key))}
            found |= {("obs", name) for name in slots.projection_columns(key)}
    return found | {("uns", key) for key in entries.stored_keys(adata, entries.MODEL)}


def _names(adata: AnnData, attribute: str) -> list[str]:
    slot = getattr(adata, attribute)
    return list(slot.columns if attribute in {"obs", "var"} else slot)
