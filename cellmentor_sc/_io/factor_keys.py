"""Finding the CellMentor factors in `obsm`."""

from __future__ import annotations

from anndata import AnnData

from . import slots, stored


def factor_keys(adata: AnnData) -> list[str]:
    """Return the key of each model that has written factors, also after `concat` has dropped its record in `uns`."""
    keys = [name.removeprefix(slots.factors("")) for name in adata.obsm if name.startswith(slots.factors(""))]
    return [
        key
        for key in sorted(keys)
        if key == slots.MODEL or stored.factors_id(adata, key) or slots.best_match(key) in adata.obs.columns
    ]
