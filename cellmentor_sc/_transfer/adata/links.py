"""The types of several studies in one AnnData: the table of their links, and the nested columns that follow from it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, count, pairwise, takewhile
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._arguments import Matrix, Seed
from ..._data import slots
from ..._data.access import Slots, check_adata, obs_column, recorded
from ..._data.classes import Classes
from ..._data.matrix.gene_names import positions_among
from ..._data.matrix.sample import shuffled_cells
from ..._data.obs import Labels, group_name, read_groups, read_labels
from ..._data.ownership import check_free, check_ours
from ..._messages import counted, inform, quoted, warn
from ..._runtime import threads
from ..lineage import MARKER_NAMES
from ..matching import FEWEST_SHARED_GENES, Overlap, Study, overlaps, shared_genes
from ..nesting import Nesting, nest

COLUMNS = ["study", "label", "relation", "other_study", "other_label"]
# Whether the first type holds the other, and whether the other holds the first.
_RELATIONS = {"same": (True, True), "contains": (True, False), "within": (False, True)}
_CELLS_PER_STUDY, _MOST_CELLS = 6000, 200_000


@dataclass(frozen=True)
class StudyTypes:
    """Each cell's study and type, or -1. `names` are the study and the label of each type."""

    studies: Labels
    codes: np.ndarray
    names: list[tuple[str, str]]

    @classmethod
    def named_in(cls, links: pd.DataFrame) -> StudyTypes:
        rows, none = _rows(links), np.empty(0, dtype=int)
        names = list(dict.fromkeys([row[1] for row in rows] + [row[3] for row in rows]))
        return cls(Labels(pd.unique(np.array([study for study, _ in names], dtype=object)), none), none, names)

    @cached_property
    def study_of(self) -> np.ndarray:
        return np.asarray(pd.Index(self.studies.names).get_indexer([study for study, _ in self.names]))

    def describe(self, *types: int) -> str:
        return " and ".join(f"{self.names[at][1]!r} of {self.names[at][0]!r}" for at in types)


def read_study_types(adata: AnnData, label_key: str, study_key: str) -> StudyTypes:
    """Read each study's labels by themselves, since a name means nothing outside its study."""
    check_adata(adata)
    column, groups = obs_column(adata, label_key, "label_key"), read_groups(adata, study_key, "study_key")
    if label_key == study_key:
        raise ValueError(f"`study_key` and `label_key` are both {study_key!r}. Pass the cell types as `label_key`.")
    if n_missing := int(groups.isna().sum()):
        raise ValueError(f"`obs[{study_key!r}]` names no study for {counted(n_missing, 'cell')}. Fill those in.")
    studies = Labels(groups.categories.to_numpy(dtype=object), groups.codes.astype(np.int64))
    codes, names = np.full(adata.n_obs, -1), list[tuple[str, str]]()
    for study, rows in zip(studies.names, studies.classes.members(), strict=True):
        labels = read_labels(AnnData(obs=column.iloc[rows].set_axis(rows.astype(str)).to_frame()), label_key)
        codes[rows] = np.where(labels.codes >= 0, labels.codes + len(names), -1)
        names += [(study, label) for label in labels.names]
    if len(labelled := {study for study, _ in names}) < 2:
        raise ValueError(
            f"It takes two studies with labels in `obs[{label_key!r}]`, and those are: {quoted(labelled)}."
        )
    return StudyTypes(studies, codes, names)


def find_links(adata: AnnData, types: StudyTypes, matrix: Matrix, n_jobs: int | None, rng: Seed) -> pd.DataFrame:
    """Compare every two studies, and return the links that can all hold at once."""
    sample = shuffled_cells(adata, rng, matrix, types.studies, n_jobs)
    sample, classes = sample.by_label(types.codes, min(_CELLS_PER_STUDY * len(types.studies.names), _MOST_CELLS))
    sample = sample.subset(order := np.argsort(classes.codes, kind="stable"))
    linear, codes = sample.read(), classes.codes[order]
    members = [rows for rows in Classes.of(types.study_of[codes]).members() if len(rows)]
    studies = [(np.unique(codes[rows]), Study(linear[rows], Classes.of(codes[rows]))) for rows in members]
    lineage_markers, apart = positions_among(sample.cells.genes, MARKER_NAMES), []
    del linear

    def compare(pair: tuple[tuple[np.ndarray, Study], ...]) -> dict[tuple[int, int], Overlap]:
        (ours, first), (theirs, second) = pair
        if (genes := shared_genes(first, second)).sum() < FEWEST_SHARED_GENES:
            apart.append(f"{types.names[ours[0]][0]} and {types.names[theirs[0]][0]}")
            return {}
        return {(ours[o.types[0]], theirs[o.types[1]]): o for o in overlaps(first, second, genes, lineage_markers)}

    with threads(n_jobs) as pool:
        found = {pair: link for part in pool.map(compare, combinations(studies, 2)) for pair, link in part.items()}
    if apart:
        warn(
            f"Not compared, as they share fewer than {FEWEST_SHARED_GENES} genes: {quoted(sorted(apart))}. "
            "Give their genes the same names before you join them, by `cms.pp.map_genes` or `cms.pp.orthologs`."
        )
    nesting, relations = nest(types.study_of, found), {holds: name for name, holds in _RELATIONS.items()}
    rows = [
        (*types.names[a], relation, *types.names[b], found[a, b].score)
        for a, b in sorted(found)
        if (relation := relations.get((nesting.holds(a, b), nesting.holds(b, a))))
    ]
    linked = {end for row in rows for end in (row[:2], row[3:5])}
    alone = quoted((f"{label} ({study})" for study, label in types.names if (study, label) not in linked), 10)
    inform(f"Found {counted(len(rows), 'link')} between {len(studies):,} studies. Types with no link: {alone}.")
    return pd.DataFrame(rows, columns=[*COLUMNS, "score"]).astype({"score": float})


def _rows(links: pd.DataFrame) -> list[tuple[Any, tuple[Any, Any], str, tuple[Any, Any]]]:
    """Check a table of links, and return each row's index, type, relation and other type."""
    if not isinstance(links, pd.DataFrame):
        raise TypeError(f"`links` must be a DataFrame, as from `cms.get.label_links`, not a {type(links).__name__}.")
    if missing := [name for name in COLUMNS if name not in links.columns]:
        raise KeyError(f"`links` lacks the columns {quoted(missing)}. Start from `cms.get.label_links`.")
    rows = []
    for index, *values in links[COLUMNS].itertuples():
        names = [None if pd.isna(value) else group_name(value) for value in values]
        study, label, relation, other_study, other_label = names
        if empty := [column for column, name in zip(COLUMNS, names, strict=True) if name is None]:
            raise ValueError(f"Row {index!r} of `links` has no {quoted(empty)}. Fill it in, or drop the row.")
        if relation not in _RELATIONS:
            raise ValueError(
                f"Row {index!r} of `links` has the relation {relation!r}. Use one of {quoted(_RELATIONS)}."
            )
        if study == other_study:
            raise ValueError(
                f"Row {index!r} of `links` stays within {study!r}. To merge its types, rename them in `obs`."
            )
        rows.append((index, (study, label), relation, (other_study, other_label)))
    return rows


def follow_links(links: pd.DataFrame, types: StudyTypes) -> Nesting:
    """Follow every link, or say which one cannot hold."""
    numbers, nesting, rows = {name: at for at, name in enumerate(types.names)}, Nesting(types.study_of), _rows(links)
    for index, first, relation, second in rows:
        for study, label in (end for end in (first, second) if end not in numbers):
            own = [name for other, name in types.names if other == study]
            known = f"Its labels: {quoted(own, 30)}" if own else f"The studies: {quoted(types.studies.names, 30)}"
            raise KeyError(f"Row {index!r} of `links` names {label!r} of {study!r}, which no cell has. {known}.")
        a, b = numbers[first], numbers[second]
        for holds, inner, outer in zip(_RELATIONS[relation], (b, a), (a, b), strict=True):
            if holds and (clash := nesting.put(inner, outer)):
                raise ValueError(
                    f"With the rows above it, row {index!r} of `links`, on {types.describe(a, b)}, makes "
                    f"{types.describe(*clash)} overlap, though they are different types of one study. Drop a link, "
                    "or give a type that covers both the relation 'contains'."
                )
    for index, first, relation, second in rows:
        a, b = numbers[first], numbers[second]
        if (nesting.holds(a, b), nesting.holds(b, a)) != _RELATIONS[relation]:
            raise ValueError(
                f"Row {index!r} of `links` says {relation!r} of {types.describe(a, b)}, but with the other rows they "
                "are the same. Change this row, or those that link the two through other types."
            )
    return nesting


def _group_names(types: StudyTypes, nesting: Nesting, paths: list[list[int]]) -> dict[int, str]:
    """Name each group as its earliest study does, or after all its widest types if they are not the same."""
    widest: dict[int, list[int]] = {}
    for at, path in enumerate(paths):
        others = widest.setdefault(path[-1], [])
        if not any(nesting.holds(other, at) for other in others):
            others[:] = [*(other for other in others if not nesting.holds(at, other)), at]
    names = {group: " / ".join(types.names[at][1] for at in own) for group, own in widest.items()}
    if twins := [name for name, uses in Counter(names.values()).items() if uses > 1]:
        inform(f"These names stand for types that are not linked, and get their study added: {quoted(twins, 10)}.")
    return {group: f"{name} ({types.names[group][0]})" if name in twins else name for group, name in names.items()}


def harmonize(
    adata: AnnData,
    label_key: str,
    study_key: str,
    links: pd.DataFrame | None,
    matrix: Matrix,
    key: str,
    n_jobs: int | None,
    rng: Seed,
) -> Slots:
    check_free(adata, key, None, obs=[f"{key}_1"], uns=[key])
    types = read_study_types(adata, label_key, study_key)
    nesting = follow_links(find_links(adata, types, matrix, n_jobs, rng) if links is None else links, types)
    paths = nesting.paths()
    names, wide = _group_names(types, nesting, paths), {group for path in paths for group in path[:-1]}
    n_parts = Counter(whole for whole, _ in {pair for path in paths for pair in pairwise(path)})
    if lone := [names[group] for group, n in n_parts.items() if n == 1]:
        warn(
            f"These types contain only one other, which a fit will take all their cells for: {quoted(lone, 10)}. "
            "Link their other parts too, or drop that link."
        )

    earlier = takewhile(lambda name: name in adata.obs.columns, (f"{key}_{level}" for level in count(1)))
    obs: dict[str, Any] = dict.fromkeys(earlier)
    columns = [f"{key}_{level + 1}" for level in range(max(map(len, paths)))]
    if {label_key, study_key} & {*obs, *columns}:
        raise ValueError(f"The columns under {key!r} are being read, and would be replaced. Pass another `key_added=`.")
    for level, column in enumerate(columns):
        # A type with no parts keeps its name all the way down. The cells of one with parts are left to the fit.
        own = [None if level >= len(path) and path[-1] in wide else names[path[: level + 1][-1]] for path in paths]
        codes, categories = pd.factorize(np.array(own, dtype=object))
        obs[column] = pd.Categorical.from_codes(np.append(codes, -1)[types.codes], pd.Index(categories))
    record = {"columns": np.array(columns, dtype=object), "params": recorded(label_key=label_key, study_key=study_key)}
    check_ours(adata, obs=columns)
    inform(
        f"The {len(paths):,} labels make {counted(len(names) - len(wide), 'type')}. "
        f"Fit them by `cms.tl.cellmentor(adata, {columns!r}, batch_key={study_key!r})`."
    )
    return {"obs": obs, "uns": dict.fromkeys(map(slots.colors, obs)) | {key: record}}
