"""The steps of a projection, and the labelling of further parts of the same query."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._arguments import Matrix, Values
from ..._data import entries, slots
from ..._data.access import Slots, in_memory, recorded
from ..._data.matrix.cells import Cells, read_cells
from ..._data.matrix.columns import Columns
from ..._data.matrix.gene_names import current_symbols
from ..._data.matrix.reader import choose_source
from ..._data.matrix.source import Source, resolve_source
from ..._data.obs import read_batches
from ..._data.ownership import check_free
from ..._messages import transcribed
from ..._runtime import threads
from ..labels import Limits, assign
from ..predict import joined
from .format import NamedModel
from .query import Labeller, predict_query
from .results import factor_slots, label_columns, projection_record
from .suitability import FEWEST_GENES, measured_genes, report_labels


@dataclass(frozen=True)
class QueryModel:
    """What a projection has learned of a query. It can be pickled, and labels any part of that query by itself."""

    named: NamedModel
    key: str
    labeller: Labeller
    genes: np.ndarray
    positions: np.ndarray
    matrix: Matrix
    batch_key: str | None
    batch_names: np.ndarray

    def label(self, part: AnnData, n_jobs: int | None = None) -> dict[str, Any]:
        """Return the columns of `obs` for cells with the query's `var`. A new batch gets the whole query's shift."""
        values, batches = self.matrix.values, None if self.batch_key is None else read_batches(part, self.batch_key)
        known = pd.Index(self.batch_names).get_indexer
        codes = np.full(part.n_obs, 0) if batches is None else known(batches.names)[batches.codes]
        columns = Columns(resolve_source(part, self.matrix), self.genes, self.positions)
        checked = np.pad(self.labeller.measured, (0, len(self.genes) - len(self.labeller.measured)))
        read = partial(read_cells, values=values, batches=batches, checked=checked, n_jobs=n_jobs)
        parts = read(part, columns, self.labeller, codes, task="Labelling")[1]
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
    matrix: Matrix,
    reference: object = None,
    n_jobs: int | None,
) -> tuple[Slots, QueryModel]:
    """Return the slots to write, and what was learned. `reference` is for advice on names that do not match."""
    batches = None if batch_key is None else read_batches(query, batch_key)
    codes = np.zeros(query.n_obs, dtype=np.int8) if batches is None else batches.codes
    wanted = named.model.profiles.priority > 0
    with transcribed() as messages, threads(1):
        source = choose_source(query, named.profile_genes[wanted], matrix)
        source.check_names(named.profile_genes[wanted])
        columns = _all_genes(source, named.profile_genes)
        measured = measured_genes(query, source, named, reference)
        checked = np.pad(measured, (0, len(columns.genes) - len(measured)))

        def first_pass(function: Callable) -> tuple[Cells, list]:
            options: dict[str, Any] = {
                "values": matrix.values,
                "batches": batches,
                "checked": checked,
                "n_jobs": n_jobs,
            }
            return read_cells(query, columns, function, codes, **options, task="Projecting")

        finish = partial(assign, named.label_tree, limits, keep_probabilities=not labels_only)
        steps: dict[str, Any] = {"adapt": adapt, "factors": not labels_only, "finish": finish}
        found, labeller, cells = predict_query(named, columns.genes, measured, first_pass, codes, **steps)
        report_labels(query, named, found, labeller.measured)

    written = factor_slots(query, key, named, found, matrix.gene_symbols)
    written["obs"] |= label_columns(key, named, found)
    written["obsm"][slots.probabilities(key)] = found.get("probabilities")
    options = {"adapt": adapt, "batch_key": batch_key, "labels_only": labels_only, **vars(limits)}
    params = recorded(**options, gene_symbols=matrix.gene_symbols, **cells.on_genes(checked).params())
    written["uns"] |= projection_record(key, named, labeller.measured, params, messages)
    values = cast("Values", cells.scale.values) if cells.scale.by_row is None else None
    as_read = replace(matrix, use_raw=source.slot == "raw", values=values)
    names = np.array([]) if batches is None else batches.names
    return written, QueryModel(named, key, labeller, columns.genes, columns.positions, as_read, batch_key, names)


def _all_genes(source: Source, profile_genes: np.ndarray) -> Columns:
    """Return a model's genes, whether the query has them or not, and then the query's other known genes."""
    own = Columns.named(source, profile_genes)
    # A column that is no known gene may be an antibody or a tag, whose values would rule every cell.
    is_other = (own.positions < 0) & (current_symbols(source.genes) != "")
    # So may a handful, under the names of their genes.
    is_other &= is_other.sum() >= FEWEST_GENES
    codes, others = pd.factorize(source.genes[is_other], sort=True)
    own.positions[is_other] = len(profile_genes) + codes
    return replace(own, genes=np.concatenate([profile_genes, others]))


def check_slots_free(query: AnnData, key: str, model_id: str) -> None:
    slots.check_key(key)
    if key in entries.stored_keys(query, entries.MODEL) and in_memory(query.uns[key].get("id")) != model_id:
        raise ValueError(
            f"`query` has a model of its own in `uns[{key!r}]`, whose factors this projection would overwrite. "
            "Pass another `key_added=`."
        )
    check_free(query, key, entries.MODEL, obs=[slots.label(key)], obsm=[slots.factors(key)])


def check_order(query: AnnData, model: object) -> None:
    is_bare = isinstance(model, AnnData) and not entries.stored_keys(model, entries.MODEL)
    if is_bare and entries.stored_keys(query, entries.MODEL):
        raise KeyError(
            "`query` holds a CellMentor model, and `model` holds none. The query comes first: "
            "`cms.tl.project(query, reference)`."
        )
