"""From a stored model and a further study to a new model."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._arguments import Matrix
from ..._data import entries
from ..._data.access import check_adata
from ..._data.classes import Classes
from ..._data.colors import stored_colors
from ..._data.entries import StoredModel
from ..._data.matrix.sample import Sample, shuffled_cells
from ..._data.obs import MOST_TYPES, Labels, read_batches
from ..._data.privacy import FEWEST_POOLED
from ..._messages import counted, inform, quoted, warn
from ..._nmf.settings import Settings, resolve_settings
from ..._runtime import Threads, threads
from ..extend import FEWEST_IN_A_BRIDGE, Extension, bridge_size, extend_profiles
from ..labels import LabelTree, PerCell
from ..novelty import UNKNOWN_ABOVE
from ..profiles import GeneChoice, Reference
from ..train import fit_model, merged_batches, unbridged_types
from .fit import Fitted, fit_records
from .format import MODEL_FORMAT, NamedModel, factor_names, gene_choice, identified, model_summary
from .query import predict_cells
from .suitability import measured_genes
from .training import FitOptions, Hierarchy, check_max_cells, read_hierarchy

_KEPT_PARAMS = ("flavor", "mask_var", "include", "alpha", "beta", "gamma", "delta", "weights", "init", "n_iter")


def extend(stored: StoredModel, adata: AnnData, options: FitOptions, matrix: Matrix, n_jobs: int | None) -> StoredModel:
    check_adata(adata)
    batch_key, max_cells, rng = options.batch_key, options.max_cells, options.rng
    old, params = MODEL_FORMAT.decode(stored.content), stored.content.get("params", {})
    params, n_old = {name: params[name] for name in _KEPT_PARAMS if name in params}, len(old.classes)
    hierarchy = read_hierarchy(adata, options.label_key)
    if len(hierarchy.levels) not in {1, len(old.levels)}:
        raise ValueError(
            f"`label_key` names {len(hierarchy.levels)} columns, and the model has {counted(len(old.levels), 'level')} "
            "of labels. Pass one column, or one for each level."
        )
    batches, generator = None if batch_key is None else read_batches(adata, batch_key), np.random.default_rng(rng)
    sample = shuffled_cells(adata, generator, matrix, batches, n_jobs)
    measured_genes(adata, sample.cells.source, old, stored)
    sample, genes = _on_genes_of(old, sample)
    found, measured = _predicted(old, sample, batches)
    # A cell with none of the model's genes cannot be put on the model's scale.
    hierarchy = hierarchy.only(found["n_genes"] > 0)
    label_tree, candidates = _joined_labels(old, hierarchy)
    codes, is_given, matches = _types_of_cells(found, candidates[hierarchy.codes])

    check_max_cells(max_cells, codes, FEWEST_IN_A_BRIDGE)
    sample, classes = sample.by_label(codes, max_cells)
    classes = Classes(classes.codes, len(label_tree.paths))
    by_batch = merged_batches(np.zeros(len(sample.rows), dtype=int) if batches is None else batches.codes[sample.rows])
    _check_bridge(classes, by_batch, label_tree.finest, n_old)
    _warn_of_synonyms(classes, matches[sample.rows], label_tree.finest, n_old)
    linear = sample.read()
    study = Reference(linear, classes, by_batch, np.ones(len(sample.rows)), is_given[sample.rows])
    choices = {name: value for name, value in params.items() if name not in {"flavor", "mask_var", "include"}}
    settings = resolve_settings(params.get("flavor", "default"), **choices)
    choice = gene_choice(old.model.profiles.priority, old.profile_genes, params)
    padding = 0, len(genes) - len(old.profile_genes)
    allowed = np.pad(choice.allowed, padding, constant_values="mask_var" not in params)
    colors = {name: color for level in hierarchy.levels for name, color in stored_colors(adata, level).items()}
    colors = {name: colors[name] for name in label_tree.paths[n_old:].flat if name in colors}
    colors |= {} if old.colors is None else dict(old.colors)
    old = replace(old, colors=np.array([*colors.items()], dtype=object) if colors else None)
    with threads(n_jobs) as pool:
        choice, reweigh = GeneChoice(np.pad(choice.chosen, padding), allowed), settings.weights != "fixed"
        extension = extend_profiles(old.model, study, measured, choice, pool, reweigh=reweigh)
        fitted = _fitted(old, extension, label_tree, genes[extension.kept], settings, generator, pool)
    entry = fitted.entry(**params, label_key=list(old.levels), extends=old.id, max_cells=max_cells, rng=rng)
    if "origin" in stored.content:
        entry["origin"] = f"{stored.content['origin']} Extended by a further study."
    _report(old, fitted.named, measured[: len(old.profile_genes)])
    return StoredModel(entries.MODEL.name, stored.key, entry, model_summary(entry))


def _joined_labels(old: NamedModel, hierarchy: Hierarchy) -> tuple[LabelTree, np.ndarray]:
    """Return the old and then the new types, and rows of `hierarchy` x types: those that a label stands for.

    A last row, which allows any old type, is for the cells with no label.
    """
    paths, n_levels = hierarchy.label_tree.paths, old.label_tree.n_levels
    is_new = ~np.isin(hierarchy.names, old.label_tree.paths) & hierarchy.is_type
    added = np.pad(paths[is_new], ((0, 0), (0, n_levels - paths.shape[1])), constant_values="")
    label_tree = LabelTree(np.vstack([old.label_tree.paths, added]))
    places = {tuple(row[: level + 1]) for row in label_tree.paths for level in range(n_levels) if row[level]}
    places = pd.Index([place[-1] for place in places if len(place) == 1 or place[-1] != place[-2]])
    clashes = [*label_tree.finest[label_tree.below.sum(axis=1) > 1]]
    clashes += [*places[places.duplicated()].intersection(added.flat)]
    if clashes:
        raise ValueError(
            f"The new labels use {quoted(clashes)} in another place than the model does: as a parent where it is a "
            "type, or under another parent. Follow the model's `content['lineages']`, or fit both studies anew."
        )
    if len(label_tree.paths) > MOST_TYPES:
        raise ValueError(f"The model would have {len(label_tree.paths):,} types, and the limit is {MOST_TYPES}.")
    candidates = label_tree.are_within(label_tree.finest, hierarchy.names).T
    # A name that is both a type and the parent of others means the type.
    is_type = hierarchy.names[:, None] == label_tree.finest
    candidates = np.where(is_type.any(axis=1, keepdims=True), is_type, candidates)
    return label_tree, np.vstack([candidates, np.arange(len(label_tree.paths)) < len(old.classes)])


def _on_genes_of(old: NamedModel, sample: Sample) -> tuple[Sample, np.ndarray]:
    """Put the cells on the model's genes, followed by their other genes."""
    cells, known = sample.cells, sample.cells.source.positions(old.profile_genes)
    others = np.unique(cells.positions[(known < 0) & (cells.positions >= 0)])
    others = others[~pd.Index(cells.genes[others]).isin(old.profile_genes)]
    places = np.full(len(cells.genes) + 1, -1)
    places[others] = len(old.profile_genes) + np.arange(len(others))
    genes = np.append(old.profile_genes, cells.genes[others])
    positions = np.where(known < 0, places[cells.positions], known)
    return replace(sample, cells=replace(cells, genes=genes, positions=positions)), genes


def _predicted(old: NamedModel, sample: Sample, batches: Labels | None) -> tuple[PerCell, np.ndarray]:
    """Return what the model makes of each cell, and mark the genes that all of the study has measured."""
    n_genes, measured = len(old.profile_genes), sample.cells.copies > 0
    usable = measured[:n_genes] & (old.model.profiles.is_expressed | old.model.in_basis)
    found, everywhere = predict_cells(old, sample.cells, usable, batches, adapt=True)
    measured[:n_genes] &= everywhere | ~usable
    return found, measured


def _types_of_cells(found: PerCell, candidates: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each cell's type or -1, whether that was given, and the model's own label or -1.

    A cell with several `candidates` gets the likeliest old one, unless the model finds it novel or is unsure.
    """
    probabilities = found["probabilities"] * candidates[:, : found["probabilities"].shape[1]]
    is_known = (found["novelty"] <= UNKNOWN_ABOVE) & ~found["is_shallow"] & ~found["is_empty"]
    is_sure = is_known & (probabilities.max(axis=1) > 0.5)
    is_given = candidates.sum(axis=1) == 1
    codes = np.select([is_given, is_sure], [candidates.argmax(axis=1), probabilities.argmax(axis=1)], -1)
    return codes, is_given, np.where(is_known, found["probabilities"].argmax(axis=1), -1)


def _check_bridge(classes: Classes, batches: Classes, names: np.ndarray, n_old: int) -> None:
    is_new, n_cells = np.arange(len(names)) >= n_old, bridge_size(classes, n_old)
    if n_cells < FEWEST_IN_A_BRIDGE:
        risk = f", which {quoted(names[is_new])} would be learned with" if is_new.any() else ""
        raise ValueError(
            f"The study has {counted(n_cells, 'cell')} of the model's types ({quoted(names[:n_old])}), and it takes "
            f"{FEWEST_IN_A_BRIDGE} to measure its batch effect{risk}. Pass `cms.tl.extend_model` the whole study: its "
            "other cells need no label. If they have labels, use the model's names for them."
        )
    most_known = int(classes.table(batches)[:n_old].sum(axis=0).argmax())
    if (is_alone := unbridged_types(classes, batches, most_known) & is_new).any():
        raise ValueError(
            f"The batches that have {quoted(names[is_alone])} share no type with the study's others, so their batch "
            "effect would be learned as part of those types. Add those batches' other cells, which need no label."
        )
    if not is_new.any() and n_cells == classes.sizes.max():
        raise ValueError(
            f"The study has only one type, {names[classes.sizes.argmax()]!r}, so its batch effect would be learned as "
            "part of that type. Pass the whole study: its other cells need no label."
        )


def _warn_of_synonyms(classes: Classes, matches: np.ndarray, names: np.ndarray, n_old: int) -> None:
    """Warn of a new type whose cells the model takes for old types that the study seems to lack."""
    is_few = classes.sizes < FEWEST_POOLED
    table = classes.subset(matches >= 0).table(Classes(matches[matches >= 0], n_old)) * is_few[:n_old]
    twins = np.flatnonzero((2 * table.sum(axis=1) > classes.sizes) & ~is_few)
    taken_for = {names[at]: names[:n_old][4 * table[at] > table[at].max()] for at in twins[twins >= n_old]}
    if pairs := [f"{new!r} for {quoted(old)}" for new, old in taken_for.items()]:
        warn(
            f"The model takes {'; '.join(pairs)}, of which the study has no other cells. If these are names for the "
            "same cells, use the model's or none. Else a query gets the name of the study that it is most like."
        )


def _fitted(
    old: NamedModel,
    extension: Extension,
    label_tree: LabelTree,
    genes: np.ndarray,
    settings: Settings,
    rng: np.random.Generator,
    pool: Threads,
) -> Fitted:
    """Fit W anew, to the study's cells and to cells that are drawn from the profile of every type."""
    profiles, types, n_types = extension.profiles, extension.types, len(label_tree.paths)
    in_basis, everyone = profiles.priority >= 1, np.ones(n_types, dtype=bool)
    cells = extension.study.cells_for_factors(
        np.isin(np.arange(len(extension.kept)), np.flatnonzero(extension.kept)[in_basis])
    )
    cells = replace(cells, classes=Classes(types[cells.classes.codes], n_types))
    model, fit = fit_model(profiles, extension.calibration, cells, everyone, in_basis, settings, rng, pool)
    # The old types keep their own counts, to which the study adds only what concerns the new ones.
    n_added, (counts, by_batch) = n_types - len(old.classes), extension.study.confusion(pool)
    confusion, is_new = np.pad(old.confusion, (0, n_added)), types >= len(old.classes)
    confusion[np.ix_(types, types)] += counts * (is_new[:, None] | is_new)
    named = replace(
        old,
        model=model,
        profile_genes=genes,
        classes=label_tree.finest,
        label_tree=label_tree,
        factor_names=factor_names(model, label_tree.finest),
        confusion=confusion,
        held_out_by_batch=None if old.held_out_by_batch is None else np.append(old.held_out_by_batch, by_batch[is_new]),
        umap=None,
    )
    records = {**fit_records(fit), "class_sizes": np.round(profiles.sizes).astype(np.int64)}
    return Fitted(identified(named), records, {"n_factors": model.basis.shape[1]}, fit.ran_away)


def _report(old: NamedModel, new: NamedModel, measured: np.ndarray) -> None:
    n_old, sizes = len(old.classes), new.model.profiles.sizes
    gained = sizes - np.pad(old.model.profiles.sizes, (0, len(sizes) - n_old))
    is_new = np.arange(len(sizes)) >= n_old

    def listing(types: np.ndarray) -> str:
        return ", ".join(f"{name!r} ({n:,.0f})" for name, n in zip(new.classes[types], gained[types], strict=True))

    inform(
        (f"New types, with their cells: {listing(is_new)}. " if is_new.any() else "No type is new. ")
        + f"Old types that changed, with the cells that they gained: {listing(~is_new & (gained > 0))}."
        + (" The reference's UMAP does not carry over." if old.umap is not None else "")
    )
    if is_new.any() and (share := measured[old.model.in_basis].mean()) < 0.5:
        warn(
            f"The study has only {share:.0%} of the model's markers. On the others, {quoted(new.classes[is_new])} "
            "could only be guessed from the old types, so check the labels of a query that has those genes."
        )
