"""Writing results so that only what this package wrote is ever removed or overwritten."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from anndata import AnnData

from . import entries, slots
from .access import commit, in_memory
from .entries import fingerprints

_SOURCES = {"model": entries.MODEL, "tree": entries.TREE, "programs": entries.PROGRAMS}


def check_free(adata: AnnData, key: str, kind: entries.Kind | None, **names: Iterable[str]) -> None:
    """Refuse a `key_added` under which there is a result of another kind, or any of `names` is the user's own."""
    slots.check_key(key)
    others = {_SOURCES[source] for source, _ in fingerprints(adata, key) if source in _SOURCES}
    others |= {entries.MODEL} if slots.projection(key) in adata.uns else set()
    if others - {kind} or (key in adata.uns and entries.kind_of(adata.uns[key]) != kind):
        noun = "a result of this call" if kind is None else f"a {kind.noun}"
        raise ValueError(f"The name {key!r} holds something other than {noun}. Pass another `key_added=`.")
    check_ours(adata, **names)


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
    if attribute == "obsm" and (copies := placed_copies(adata, name)):
        return any(np.array_equal(adata.obsm[copy], adata.obsm[name], equal_nan=True) for copy in copies)
    listed = _listed(adata)
    return f"{attribute}/{name}" in listed or (attribute, name) in _unlisted_results(adata, listed)


def placed_copies(adata: AnnData, layout: str) -> list[str]:
    """Return the entries of `obsm` that record where a model placed the cells in a layout."""
    return [name for name in adata.obsm if name.endswith(slots.placed("", layout))]


def _is_reserved(name: str) -> bool:
    of_tree = {slots.TREE, *(slot(slots.TREE) for slot in (slots.certainty, slots.outside, slots.fingerprint))}
    return name in of_tree or name.removeprefix(slots.factors("")).partition("_")[0] == slots.MODEL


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
    programs, columns = entries.stored_keys(adata, entries.PROGRAMS), _names(adata, "obs")
    for key in {str(name).removesuffix(slots.fingerprint("")) for name in columns} | set(programs):
        sources = {source for source, _ in fingerprints(adata, key)}
        found |= {("obs", slots.fingerprint(key))} if sources else set()
        if key in programs or "programs" in sources:
            found |= {("obsm", slots.factors(key)), ("varm", key)}
        if "shares" in sources:
            found |= {("obsm", key), ("obsm", slots.merged(key)), ("obs", slots.unexplained(key))}
        if slots.certainty(key) in columns and key in columns:
            found |= {("obs", name) for name in (key, slots.certainty(key), slots.outside(key))}
    return found | {("uns", key) for key in entries.stored_keys(adata, *entries.KINDS.values())}


def _names(adata: AnnData, attribute: str) -> list[str]:
    slot = getattr(adata, attribute)
    return list(slot.columns if attribute in {"obs", "var"} else slot)
