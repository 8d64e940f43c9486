"""The steps of a projection, and the labelling of further parts of the same query."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data import slots
from ..._data.access import recorded
from ..._data.matrix.cells import read_cells
from ..._data.matrix.columns import Columns
from ..._data.matrix.reader import choose_source
from ..._data.matrix.source import Source, resolve_source
from ..._data.obs import read_batches
from ..._messages import transcribed
from ..labels import Limits, assign
from ..predict import joined
from .format import NamedModel
from .query import Labeller, known_symbols, predict_query
from .results import factor_slots, label_columns, projection_record
from .suitability import FEWEST_GENES, measured_genes, report_labels


@dataclass(frozen=True)
class Learned:
    """What a projection has learned of a query. It can be pickled, and labels any part of that query by itself.

    `matrix` has the `layer`, `use_raw`, `gene_symbols` and `values` to read a part by.
    """

    named: NamedModel
    key: str
    labeller: Labeller
    genes: np.ndarray
    positions: np.ndarray
    matrix: Mapping[str, Any]
    batch_key: str | None
    batch_names: np.ndarray

    def label(self, part: AnnData, n_jobs: int | None = None) -> dict[str, Any]:
        """Return the columns of `obs` for cells with the query's `var`. A new batch gets the whole query's shift."""
        matrix = dict(self.matrix)
        values, batches = matrix.pop("values"), None if self.batch_key is None else read_batches(part, self.batch_key)
        codes = (
            np.full(part.n_obs, 0)
            if batches is None
            else pd.Index(self.batch_names).get_indexer(batches.names)[batches.codes]
        )
        columns = Columns(resolve_source(part, **matrix), self.genes, self.positions)
        checked = np.pad(self.labeller.measured, (0, len(self.genes) - len(self.labeller.measured)))
        read = partial(read_cells, values=values, batches=batches, checked=checked, n_jobs=n_jobs)
        parts = read(part, columns, self.labeller, codes, description="Labelling")[1]
        return label_columns(self.key, self.named, joined(parts, part.n_obs))


def projection_slots(
    query: AnnData,
    named: NamedModel,
    key: str,
    *,
    adapt: bool = True,
    batch_key: str | None = None,
    labels_only: bool = False,
    limits: Limits = Limits(),  # noqa: B008
    matrix: Mapping[str, Any],
    reference: object = None,
    n_jobs: int | None,
) -> tuple[dict[str, dict[str, Any]], Learned]:
    """Return the slots for `commit_ours`, and what was learned. `reference` is for advice on names that do not match.

    `matrix` has the user's `layer`, `use_raw`, `gene_symbols` and `values`.
    """
    batches = None if batch_key is None else read_batches(query, batch_key)
    codes = np.zeros(query.n_obs, dtype=np.int8) if batches is None else batches.codes
    slot, wanted = (
        {name: matrix[name] for name in ("layer", "use_raw", "gene_symbols")},
        named.model.profiles.priority > 0,
    )
    with transcribed() as said:
        source = choose_source(query, named.profile_genes[wanted], **slot)
        source.check_names(named.profile_genes[wanted])
        columns = _all_genes(source, named.profile_genes)
        measured = measured_genes(query, source, named, reference)
        checked = np.pad(measured, (0, len(columns.genes) - len(measured)))

        def first_pass(function: Any) -> Any:
            options = {"values": matrix["values"], "batches": batches, "checked": checked, "n_jobs": n_jobs}
            return read_cells(query, columns, function, codes, **options, description="Projecting")

        finish = partial(assign, named.label_tree, limits, keep_probabilities=not labels_only)
        steps: dict[str, Any] = {"adapt": adapt, "factors": not labels_only, "finish": finish, "n_jobs": n_jobs}
        found, labeller, cells = predict_query(named, columns.genes, measured, first_pass, codes, **steps)
        report_labels(query, named, found, labeller.measured)

    written = factor_slots(query, key, named, found, matrix["gene_symbols"])
    written["obs"] |= label_columns(key, named, found)
    written["obsm"][slots.probabilities(key)] = found.get("probabilities")
    options = {"adapt": adapt, "batch_key": batch_key, "labels_only": labels_only, **vars(limits)}
    params = recorded(**options, gene_symbols=matrix["gene_symbols"], **cells.on_genes(checked).params())
    written["uns"] |= projection_record(key, named, labeller.measured, params, said)
    slot |= {"use_raw": source.slot == "raw", "values": cells.scale.values if cells.scale.by_row is None else None}
    names = np.array([]) if batches is None else batches.names
    return written, Learned(named, key, labeller, columns.genes, columns.positions, slot, batch_key, names)


def _all_genes(source: Source, profile_genes: np.ndarray) -> Columns:
    """Return a model's genes, whether the query has them or not, and then the query's other known genes."""
    own = Columns.named(source, profile_genes)
    # A column that is no known gene may be an antibody or a tag, whose values would rule every cell.
    is_other = (own.positions < 0) & (known_symbols(tuple(source.genes)) != "")
    # So may a handful, under the names of their genes.
    is_other &= is_other.sum() >= FEWEST_GENES
    codes, others = pd.factorize(source.genes[is_other], sort=True)
    own.positions[is_other] = len(profile_genes) + codes
    return replace(own, genes=np.concatenate([profile_genes, others]))
