"""Whether some rows are those that their tree was made on, so that a test of its leaves validates nothing."""

from __future__ import annotations

from collections.abc import Mapping

from anndata import AnnData

from ..._data import entries, slots
from ..._data.access import in_memory


def is_first_cohort(adata: AnnData, column: str) -> bool:
    """Tell whether a column of `obs` has the leaves of a tree that was made on these rows, or on most of them."""
    record = adata.uns.get(slots.application(column))
    is_on_record = isinstance(record, Mapping) and bool(in_memory(record.get("is_first_cohort", False)))
    return is_on_record or column in entries.stored_keys(adata, entries.TREE)
