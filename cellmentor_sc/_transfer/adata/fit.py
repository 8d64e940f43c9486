"""From a labelled AnnData to a model and the slots of its own cells, or only to its markers or its rank."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from ..._arguments import Matrix, Seed
from ..._data import entries, slots
from ..._data.access import Slots, recorded
from ..._data.colors import stored_colors
from ..._data.matrix.sample import Sample, masked_genes, named_genes, shuffled_cells
from ..._data.matrix.source import var_positions
from ..._data.ownership import check_free, check_ours, is_ours
from ..._messages import inform, quoted, warn
from ..._nmf import rank
from ..._nmf.fit import Factorisation
from ..._nmf.settings import Settings, resolve_settings
from ..._runtime import threads
from ..matching import likely_synonyms
from ..profiles import GeneChoice
from ..train import fit_model, unbridged_types
from .format import MODEL_FORMAT, NamedModel, factor_names, identified, rank_entry
from .query import predict_cells
from .results import factor_slots
from .training import (
    FitOptions,
    Training,
    check_markers,
    learn_types,
    marker_mask,
    read_reference_columns,
    read_training,
)

# Cohen's kappa, which is 0 for labels that were given at random.
_LEAST_KAPPA = 0.15


@dataclass(frozen=True)
class Fitted:
    """A model, the tables that show how its fit went, and the settings as they were resolved."""

    named: NamedModel
    records: dict[str, Any]
    params: dict[str, Any]
    ran_away: bool

    def entry(self, **params: Any) -> dict[str, Any]:
        """Return the entry for `uns`, with the caller's own `params`."""
        return {**MODEL_FORMAT.encode(self.named), **self.records, "params": recorded(**params | self.params)}


def fit_named(
    sample: Sample,
    training: Training,
    settings: Settings,
    rng: np.random.Generator,
    genes: GeneChoice,
    colors: Mapping[str, str],
) -> Fitted:
    """Fit a model on what `read_training` has read of `sample`. Nothing is said or written."""
    n_jobs = sample.cells.n_jobs
    types = learn_types(training, genes, settings, n_jobs)
    markers = marker_mask(types.fitter, settings)
    check_markers(training, markers, are_given=bool((genes.chosen == genes.allowed).all()))
    with threads(n_jobs) as pool:
        cells, is_small = types.cells_for_factors(markers), types.fitter.is_small
        model, fit = fit_model(types.profiles, types.calibration, cells, is_small, markers, settings, rng, pool)
        confusion, by_batch = types.confusion(pool)
    names = training.names, training.levels, training.label_tree, factor_names(model, training.names)
    palette = np.array(list(colors.items()), dtype=object) if colors else None
    named = NamedModel(
        model, "", sample.cells.genes, *names, settings.lda_embedding, confusion, palette, None, by_batch
    )
    records = {**fit_records(fit), "doubted_share": types.label_noise, "class_sizes": training.reference.classes.sizes}
    params = {
        "n_factors": model.basis.shape[1],
        **fit.penalty_weights._asdict(),
        "weights": settings.weights,
        "init": settings.init,
        "n_iter": settings.n_iter,
        "n_labelled_cells": training.n_labelled,
        "n_fitted_cells": len(training.rows),
        **sample.cells.params(),
    }
    return Fitted(identified(named), records, params, fit.ran_away)


def fit_reference(
    adata: AnnData, options: FitOptions, choices: dict[str, Any], matrix: Matrix, key: str, n_jobs: int | None
) -> Slots:
    """Return what `tl.cellmentor` writes. `choices` override the flavor."""
    check_free(adata, key, entries.MODEL)
    columns = read_reference_columns(adata, options.label_key, options.batch_key)
    check_ours(adata, obsm=[slots.factors(key), slots.discriminant(key)], varm=[key])
    for level in columns.hierarchy.levels:
        if level in slots.projection_columns(key) and is_ours(adata, "obs", level):
            raise ValueError(
                f"This fit would replace the projection that `obs[{level!r}]` belongs to. Pass another `key_added=`."
            )
    settings, generator = resolve_settings(options.flavor, **choices), np.random.default_rng(options.rng)
    sample = shuffled_cells(adata, generator, matrix, columns.batches, n_jobs)
    genes = GeneChoice(named_genes(sample.cells, options.include), np.ones(len(sample.cells.genes), dtype=bool))
    if options.mask_var is not None:
        given = genes.chosen | masked_genes(adata, sample.cells, options.mask_var)
        genes = GeneChoice(given, given)
    training = read_training(sample, columns, options.max_cells)
    _check_batches(training, options.batch_key)
    colors = {name: color for level in training.levels for name, color in stored_colors(adata, level).items()}
    fitted = fit_named(sample, training, settings, generator, genes, colors)
    if fitted.ran_away:
        report = inform if choices["beta"] is None else warn
        report(f"`beta` pushed the types apart without bound, so it was lowered to {fitted.params['beta']:.3g}.")
    named, model = fitted.named, fitted.named.model
    _report(named, len(training.rows), has_batches=training.reference.batches.count > 1)
    del training  # The cells in memory.

    measured, batches = model.profiles.is_expressed | model.in_basis, columns.batches
    result, _ = predict_cells(named, sample.cells, measured, batches, adapt=False)
    if n_empty := int((~result["factors"].any(axis=1)).sum()):
        warn(f"Cells with no counts on the model's genes, kept with zero factors: {n_empty:,}.")
    written = factor_slots(adata, key, named, result, matrix.gene_symbols)
    written["uns"][key] = fitted.entry(**vars(options) | {"include": np.atleast_1d(options.include)}, **vars(matrix))
    return written


def _check_batches(training: Training, batch_key: str | None) -> None:
    """Refuse types that would be learned with their batch's effect, and warn of one type under two names."""
    reference, names = training.reference, training.names
    if reference.batches.count == 1:
        return
    if (is_alone := unbridged_types(reference.classes, reference.batches)).any():
        in_sample = " in the sample (`max_cells=None` uses every cell)" * (len(training.rows) < training.n_labelled)
        raise ValueError(
            f"The batches of `obs[{batch_key!r}]` that have {quoted(names[is_alone])} share no type with the others"
            f"{in_sample}, so their batch effect would be learned as part of those types, which would then take other "
            "types' cells. If the studies name the same types differently, run `cms.tl.harmonize_labels`. To add new "
            "types, pass their whole study, unlabelled cells included, to `cms.tl.extend_model`. If the batches are "
            "sorted samples of one experiment, leave `batch_key=` out."
        )
    with threads(1):
        synonyms = likely_synonyms(reference.linear, reference.classes, reference.batches)
    if synonyms:
        pairs = "; ".join(f"{names[first]!r} and {names[second]!r}" for first, second in synonyms)
        warn(
            f"These labels never meet in a batch, and look like two names for one type: {pairs}. A query would get the "
            "name of the study that it is most like. Give each pair one name, or see `cms.get.label_links` and "
            "`cms.tl.harmonize_labels`."
        )


def _report(named: NamedModel, n_cells: int, *, has_batches: bool) -> None:
    """Sum up the fit in a line, and warn if the labels cannot be learned."""
    sizes = named.confusion.sum(axis=1)
    recalls = named.confusion.diagonal()[sizes > 0] / sizes[sizes > 0]
    line = f"Learned {len(named.classes):,} types from {n_cells:,} cells: {len(named.factor_names)} factors"
    line += f" on {len(named.genes):,} markers."
    by_batch = np.asarray(named.held_out_by_batch)[sizes > 0]
    if by_batch.any():
        line += f" In held-out batches, a type's recall averages {recalls[by_batch].mean():.0%}."
    elif len(recalls):
        line += f" In held-out cells, a type's recall averages {recalls.mean():.0%}."
    if has_batches and not by_batch.all():
        line += f" No second batch could test {quoted(named.classes[sizes > 0][~by_batch])}."
    inform(line)
    # Few cells of a type make its recall a matter of luck, so chance is judged on all cells together.
    by_chance = sizes @ named.confusion.sum(axis=0) / max(sizes.sum(), 1)
    if len(recalls) and named.confusion.trace() - by_chance < _LEAST_KAPPA * (sizes.sum() - by_chance):
        warn(
            "Held-out cells get their own label hardly more often than by chance, so these labels cannot be learned "
            "from these values. Check that the labels are in the order of the cells, and see `cms.get.validation`."
        )


def fit_records(fit: Factorisation) -> dict[str, Any]:
    """Return the tables that show how the fit went."""
    loss = pd.DataFrame(fit.loss).assign(total=[terms.total for terms in fit.loss])
    records: dict[str, Any] = {"loss": loss.set_axis((loss.index + 1).rename("iteration"))}
    if fit.trials:
        rows = [
            {**trial.penalty_weights._asdict(), "adaptive_round": trial.adaptive_round, "nmi": trial.nmi}
            for trial in fit.trials
        ]
        records["tuning"] = pd.DataFrame(rows)
    if fit.rank is not None:
        records["rank"] = rank_entry(fit.rank)
    return records


def find_markers(adata: AnnData, options: FitOptions, matrix: Matrix, n_jobs: int | None) -> np.ndarray:
    """Mark the rows of `var` that a fit would choose."""
    settings = resolve_settings(options.flavor)
    columns = read_reference_columns(adata, options.label_key, options.batch_key)
    sample = shuffled_cells(adata, options.rng, matrix, columns.batches, n_jobs)
    genes = GeneChoice(named_genes(sample.cells, options.include), masked_genes(adata, sample.cells, options.mask_var))
    training = read_training(sample, columns, options.max_cells)
    markers = marker_mask(learn_types(training, genes, settings, n_jobs).fitter, settings)
    return var_positions(adata, sample.cells.genes[markers], matrix.gene_symbols) >= 0


def record_rank(
    adata: AnnData, mask_var: str | ArrayLike | None, matrix: Matrix, n_jobs: int | None, rng: Seed
) -> dict[str, Any]:
    sample = shuffled_cells(adata, rng, matrix, None, n_jobs)
    sample = sample.subset(np.arange(len(sample.rows)) < rank.MOST_CELLS)
    linear = sample.read(masked_genes(adata, sample.cells, mask_var))
    with threads(n_jobs) as pool:
        estimate = rank.estimate_rank(linear, pool)
    params = recorded(mask_var=mask_var, rng=rng, gene_symbols=matrix.gene_symbols, **sample.cells.params())
    return {**rank_entry(estimate), "params": params}
