"""How other rows were brought onto a tree's scale, and the record from which that can be done again."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from ..._arguments import chosen_key
from ..._data import entries, slots
from ..._data.access import check_adata, in_memory
from ..._data.entries import check_fingerprint
from ..._data.matrix.blocks import stack
from ..._data.obs import read_batches
from ..._runtime import threads
from ..._store.codec import Array, Record
from ..calibration.policy import Calibration
from ..rows import Rows
from ..scaling import LogChange, QuantileMap
from .cache import Loaded
from .columns import find_columns
from .format import PARAMS, TREE_FORMAT, Params
from .open import OpenTree
from .reader import ToLogs

_LOG_CHANGE = {"bases": Array("bases", (2,), least=1), "pseudocounts": Array("pseudocounts", (2,), least=0)}
_QUANTILES = {"source": Array("source", ("features", "levels")), "target": Array("target", ("features", "levels"))}
_CALIBRATION: dict[str, Any] = {
    "total": Array("total", least=0, optional=True),
    "measured": Array("measured", ("features",), bool),
    "batch": Array("known_batch", dtype=int, least=-1),
    "log_change": Record("log_change", LogChange, _LOG_CHANGE, optional=True),
    "quantiles": Record("quantiles", QuantileMap, _QUANTILES, optional=True),
    "noisiness": Array("noisiness", least=1),
}
_CALIBRATION_RECORD = Record("calibration", Calibration, _CALIBRATION)


def encode_reading(params: Params, batches: np.ndarray, calibrations: list[Calibration]) -> dict[str, Any]:
    """Return the fields of an application's record that `AppliedTree` reads, beside the tree itself."""
    numbered = {str(number): _CALIBRATION_RECORD.encode(each) for number, each in enumerate(calibrations)}
    return {"params": PARAMS.encode(params), "batches": batches, "calibrations": numbered}


class AppliedTree(OpenTree):
    """A tree with rows that `apply_tree` placed, scaled as they were then. It can be looked at, but not changed."""

    def __init__(self, adata: AnnData, key: str) -> None:
        self._record = in_memory(adata.uns[slots.application(key)])
        content = TREE_FORMAT.decode(self._record["tree"])
        check_fingerprint(adata, key, content.fingerprint)
        super().__init__(adata, key, content)
        self.params = PARAMS.decode(self._record["params"], "params", {})

    @cached_property
    def loaded(self) -> Loaded:
        """The scaled rows. A feature counts as measured if it is in every batch."""
        space, params = self.space, self.params
        columns = find_columns(self.adata, space, params)
        to_logs = ToLogs(params.values, None, columns.copies, len(space.features))
        parts, places, measured = [], [], to_logs.measured
        for number, is_member in self._batches(params).items():
            stored = self._record["calibrations"][str(number)]
            way = _CALIBRATION_RECORD.decode(stored, f"calibrations/{number}", {"features": len(space.features)})
            way = replace(way, measured=way.measured & to_logs.measured)

            def read(block: sparse.csr_matrix, chosen: np.ndarray, way: Calibration = way) -> sparse.csr_matrix:
                return to_logs.at(way.total)(block[chosen])

            with threads(1):
                logs = stack(list(columns.map_stored(read, is_member, n_jobs=1, task="Reading")))
            parts.append(way.scaled(logs, space.scaling))
            places.append(np.flatnonzero(is_member))
            measured = measured & way.measured
        return Loaded(Rows.joined(parts, np.concatenate(places)), measured)

    def _batches(self, params: Params) -> dict[int, np.ndarray]:
        if params.batch_key is None:
            return {0: np.ones(self.adata.n_obs, dtype=bool)}
        batches, placed = read_batches(self.adata, params.batch_key), list(self._record["batches"])
        if not set(batches.names) <= set(placed):
            raise ValueError(f"`obs[{params.batch_key!r}]` has changed. Run `cms.tl.apply_tree` again.")
        return {placed.index(name): batches.codes == code for code, name in enumerate(batches.names)}


def tree_to_show(adata: AnnData, key: str | None) -> OpenTree:
    """Open the tree that gave some rows their leaves, whether it was made on them or applied to them."""
    check_adata(adata)
    suffix = slots.application("")
    records = (name for name, entry in adata.uns.items() if isinstance(entry, Mapping) and "calibrations" in entry)
    applied = [name.removesuffix(suffix) for name in records if name.endswith(suffix)]
    if applied:
        key = chosen_key(key, sorted({*applied, *entries.stored_keys(adata, entries.TREE)}), slots.TREE, "tree")
    return AppliedTree(adata, key) if key is not None and key in applied else OpenTree.find(adata, key)
