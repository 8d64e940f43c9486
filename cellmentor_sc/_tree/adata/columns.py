"""Finding a tree's features in an AnnData: as genes by name, or as a matrix of `obsm`."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._arguments import Matrix
from ..._data import entries, slots
from ..._data.access import in_memory
from ..._data.entries import check_fingerprint, fingerprints
from ..._data.matrix.columns import Columns
from ..._data.matrix.reader import choose_source
from ..._data.matrix.source import Source
from ..._data.samples import are_samples, model_of_samples
from ..._messages import quoted
from ..._programs.adata.factors import are_spare
from ..._programs.adata.format import programs_keys, read_programs
from ..._transfer.embedding import N_RESIDUAL_PCS
from .format import FeatureSpace, Params

_ENOUGH_GENES = 50


@dataclass(frozen=True)
class Where:
    """The arguments by which a user says where the values and the gene names are."""

    layer: str | None
    use_raw: bool | None
    gene_symbols: str | None
    use_rep: str | None


def find_columns(adata: AnnData, space: FeatureSpace, params: Params, *, are_new: bool = False) -> Columns:
    """Find the tree's genes or factors where `params` says that they are. Only its own rows may lack gene names."""
    if params.use_rep is not None:
        return _factor_columns(adata, space, params.use_rep, are_new=are_new)
    if params.on_samples:
        _check_samples(adata, params.model_id)
    genes = space.features if space.size_factors is None else space.size_factors.genes
    like = None if space.is_of_counts else params.judged
    source = choose_source(adata, genes, Matrix(params.layer, params.use_raw, params.gene_symbols), like)
    if are_new:
        source.check_names(genes)
    if params.normalize and space.size_factors is None:
        genes = pd.unique(np.concatenate([genes, source.genes[(source.positions(genes) < 0) & (source.genes != "")]]))
    columns = Columns.named(source.with_other_features(), genes)
    _check_coverage(source, space.features, columns.copies[: len(space.features)] > 0)
    return columns


def params_for(adata: AnnData, first: Params, where: Where) -> Params:
    """Say where other data has its values: as stated, or else where the first cohort had them, if it has that slot."""
    layer, use_raw, gene_symbols, use_rep = vars(where).values()
    if use_rep is not None and first.use_rep is None:
        raise ValueError(f"`use_rep={use_rep!r}`, but the tree was made on genes. Leave `use_rep=` out.")
    if layer is None and use_raw is None:
        layer = first.layer if first.layer is not None and first.layer in adata.layers else None
        use_raw = first.use_raw if adata.raw is not None else None
    named = [*adata.var.columns, *(() if adata.raw is None else adata.raw.var.columns)]
    if gene_symbols is None and first.gene_symbols in named:
        gene_symbols = first.gene_symbols
    return replace(first, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, use_rep=use_rep or first.use_rep)


def representation(adata: AnnData, use_rep: str) -> tuple[Columns, str | None]:
    """Return a matrix of `obsm`, with a name for each column, and the id of the model or programs behind it."""
    if use_rep not in adata.obsm:
        raise KeyError(
            f"`use_rep={use_rep!r}` is not in `obsm`, which holds {quoted(adata.obsm)}. "
            "Factors are written by `cms.tl.cellmentor` and `cms.tl.project`, and shares by `cms.tl.deconvolve`."
        )
    matrix = adata.obsm[use_rep]
    key, names = use_rep.removeprefix(slots.factors("")), None
    if hasattr(matrix, "columns"):
        frame = in_memory(matrix)
        matrix, names = frame.to_numpy(dtype=float), [str(name) for name in frame.columns]
    if len(matrix.shape) != 2 or not matrix.shape[1]:
        raise ValueError(f"`obsm[{use_rep!r}]` has the shape {matrix.shape}. Pass a matrix of rows x features.")
    width = matrix.shape[1]
    if model_id := shares_id(adata, use_rep):
        key = use_rep.removesuffix(slots.merged(""))
    elif key in programs_keys(adata):
        programs = read_programs(adata, key)
        names, model_id = list(programs.names), programs.id
    else:
        names = names or entries.factor_names(adata, key) or []
        model_id = entries.factors_id(adata, key) or entries.factors_id(adata, key.removesuffix("_lda"))
    check_fingerprint(adata, key.removesuffix("_lda"), model_id)
    if names is None or len(set(names)) != width:
        names = [f"{key} {number + 1}" for number in range(width)]
    source = Source(matrix, np.array(names, dtype=object), pd.DataFrame(index=names), f"obsm[{use_rep!r}]")
    return Columns(source, source.genes, np.arange(width)), model_id


def shares_id(adata: AnnData, use_rep: str) -> str | None:
    """Return the id of the model behind a matrix of `obsm`, if that holds the shares of `deconvolve`."""
    return dict(fingerprints(adata, use_rep.removesuffix(slots.merged("")))).get("shares")


def without_spares(columns: Columns) -> Columns:
    """Leave out the factors that are no type's own, and change with the seed, if two others are left."""
    is_kept = ~are_spare(columns.genes.tolist())
    return columns.on_genes(is_kept) if is_kept.sum() > 1 else columns


def without_own_axes(columns: Columns, use_rep: str, model_id: str | None) -> Columns:
    """Leave out the last columns of CellMentor's LDA embedding, which mean something else in every query."""
    n_shared = len(columns.genes) - N_RESIDUAL_PCS
    if model_id is None or not use_rep.endswith("_lda") or n_shared < 1:
        return columns
    return columns.on_genes(np.arange(len(columns.genes)) < n_shared)


def _check_coverage(source: Source, features: np.ndarray, measured: np.ndarray) -> None:
    """Refuse a matrix that shares too few genes with a tree, or shares a few by chance."""
    if 2 * measured.sum() >= len(features):
        return
    advice = source.mismatch_advice(features)
    if advice or measured.sum() < _ENOUGH_GENES:
        raise ValueError(
            f"Only {measured.sum():,} of the tree's {len(features):,} genes are in this data "
            f"(tree: {quoted(features[~measured][:2])}; data: {quoted(source.genes[:2])}). "
            + (advice or "Start a tree on the genes that both have, by `mask_var=`.")
        )


def check_measured(measured: np.ndarray, features: np.ndarray, rows: str) -> None:
    """Refuse rows in which too few genes are left once the padded ones are taken out."""
    if measured.sum() < min(len(features) / 2, _ENOUGH_GENES):
        raise ValueError(
            f"Only {measured.sum():,} of the tree's {len(features):,} genes were measured in {rows}: others, such as "
            f"{quoted(features[~measured][:2])}, are absent, all zero or all NaN. Start a tree on the genes that both "
            "cohorts have, by `mask_var=`."
        )


def _check_samples(adata: AnnData, model_id: str | None) -> None:
    if not are_samples(adata):
        raise ValueError(
            "The tree was made on samples, each a summary of its cells, and these rows are not such samples. "
            "Pass the result of `cms.tl.aggregate_samples`."
        )
    if model_id not in {None, model_of_samples(adata)}:
        raise ValueError(
            "These samples were not aggregated from the CellMentor model or the programs that the tree splits, so "
            "their features mean something else. Project their cells with that model, or score them by "
            "`cms.tl.programs(..., reference=)`, and aggregate them again. If that was done, the record of it is "
            "gone: `anndata.concat` drops `uns` unless it is given `uns_merge='same'`."
        )


def _factor_columns(adata: AnnData, space: FeatureSpace, use_rep: str, *, are_new: bool) -> Columns:
    columns, model_id = representation(adata, use_rep)
    shared = without_own_axes(columns, use_rep, model_id)
    if len(shared.genes) == len(space.features):
        columns = shared
    elif are_new and model_id == space.params.model_id and len(columns.genes) == len(space.features):
        # Version 0.1 kept those columns. They were zero unless the query had a `batch_key`.
        if space.groups.detection[:, len(shared.genes) :].any():
            raise ValueError(
                f"The tree uses the last {N_RESIDUAL_PCS} columns of `obsm[{use_rep!r}]`, which are each query's own "
                "axes, so it cannot be applied to another. Start it again, which leaves them out."
            )
        return replace(columns, positions=shared.positions)
    names, slot = columns.genes, columns.source.slot
    if model_id != space.params.model_id:
        remedy = "Project these cells with that model, or score them by `cms.tl.programs(..., reference=)`"
        raise ValueError(
            f"`{slot}` was not written by the CellMentor model or the programs that the tree splits, so its columns "
            f"mean something else. {'Deconvolve these rows with that model' if shares_id(adata, use_rep) else remedy}. "
            "To keep both, give each its own `key_added=`; `cms.tl.apply_tree` finds them by `use_rep=`."
        )
    # The columns of a plain array have only numbers, which prove nothing if there are more of them.
    is_here, is_as_wide = np.isin(space.features, names), len(names) == len(space.features)
    if is_here.all() and (is_as_wide or model_id is not None or hasattr(adata.obsm[use_rep], "columns")):
        return Columns.named(columns.source, space.features)
    if not is_as_wide or (is_here.any() and model_id is None) or shares_id(adata, use_rep):
        raise ValueError(
            f"`{slot}` has {len(names)} columns, which are not the {len(space.features)} that the tree was made on. "
            "Compute it in the same way for both, or start a new tree with `cms.tl.vis_split`."
        )
    return columns
