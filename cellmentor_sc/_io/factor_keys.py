"""Finding the CellMentor factors in `obsm`."""

from __future__ import annotations

from anndata import AnnData

from .._messages import quoted
from . import slots, stored


def factor_keys(adata: AnnData) -> list[str]:
    """Return the key of each model that has written factors, also after `concat` has dropped its record in `uns`."""
    keys = [name.removeprefix(slots.factors("")) for name in adata.obsm if name.startswith(slots.factors(""))]
    return [
        key
        for key in sorted(keys)
        if key == slots.MODEL or stored.factors_id(adata, key) or slots.best_match(key) in adata.obs.columns
    ]


def factors_key(adata: AnnData, key: str | None) -> str:
    """Return `key` if it has factors, or else the default or the only key that has."""
    keys = factor_keys(adata)
    if not keys:
        raise KeyError("There are no CellMentor factors in `obsm`. Run `cms.tl.project` or `cms.tl.cellmentor` first.")
    key = key or (keys[0] if len(keys) == 1 else slots.MODEL)
    if key not in keys:
        raise KeyError(f"`obsm` has no factors of a model {key!r}. Pass one of these as `key=`: {quoted(keys)}.")
    return key
