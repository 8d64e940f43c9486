"""Reading `obs` columns and features for a comparison of groups, with the patient and not the row as the unit."""

from __future__ import annotations

from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._data import entries
from ..._data.access import check_adata, obs_column, table
from ..._data.matrix.blocks import Block, map_blocks
from ..._data.matrix.source import Source, resolve_source
from ..._data.obs import read_groups
from ..._data.samples import KIND, SPARE, are_samples
from ..._data.variables import Keys, key_list, read_variable
from ..._messages import counted, quoted
from ..table import GroupedValues
from .patients import ONE_ROW_EACH, Patients, look_like_cells, read_patients
from .survival_columns import MOST_GROUPS

MOST_KEYS = 2000
MOST_VALUES = 10**8
_LARGEST_SCORE = 10


@dataclass(frozen=True)
class GroupReading:
    """The values, what may be wrong with them, and what is merely worth knowing."""

    data: GroupedValues
    cautions: list[str]
    remarks: list[str]


def read_group_values(
    adata: AnnData,
    groupby: str,
    keys: Keys,
    *,
    patient_key: str | None,
    layer: str | None,
    use_raw: bool | None,
    gene_symbols: str | None,
) -> GroupReading:
    """Average the rows of each patient in each group. Without `keys`, read every feature."""
    check_adata(adata)
    groups = _groups(adata, groupby)
    names = key_list(keys, "keys")
    features = [name for name in names if name not in adata.obs.columns]
    source = None
    if keys is None or features:
        source = resolve_source(adata, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols).with_other_features()
        if keys is None:
            names = features = _all_features(adata, source)

    patients, cautions = _patients(adata, patient_key, groups)
    units, paired, losses = _units(patients, groups, groupby)
    _check_size(len(names), units.max() + 1)
    cautions += losses
    columns = {name: _column_by_unit(adata, name, units) for name in names if name not in features}
    if source is not None:
        _check_features(adata, source, features)
        means, are_counts = _features_by_unit(source, features, units)
        columns |= dict(zip(features, means.T, strict=True))
        if are_counts:
            cautions.append(f"`{source.slot}` seems to hold raw counts, which follow sequencing depth. Normalise them.")

    first_rows = pd.Series(np.arange(len(units))).groupby(units).first().loc[0:]
    data = GroupedValues(pd.DataFrame(columns)[names], groups[first_rows].remove_unused_categories(), paired)
    is_circular = bool(features) and groupby in entries.stored_keys(adata, entries.TREE)
    circular = "Leaves differ by design in the features that split them: those p-values prove nothing."
    return GroupReading(data, cautions, [circular] * is_circular)


def _groups(adata: AnnData, groupby: str) -> pd.Categorical:
    groups = read_groups(adata, groupby, "groupby")
    if not 2 <= len(groups.categories) <= MOST_GROUPS:
        raise ValueError(
            f"`obs[{groupby!r}]` has {counted(len(groups.categories), 'different value')}, and 2 to {MOST_GROUPS} "
            "groups can be compared. Pass a column of groups as `groupby`; `pandas.qcut` makes one from a measurement."
        )
    return groups


def _patients(adata: AnnData, patient_key: str | None, groups: pd.Categorical) -> tuple[Patients, list[str]]:
    are_cells = look_like_cells(adata)

    def is_credible(found: Patients) -> bool:
        # The barcodes of cells repeat between samples.
        return len(found.names) > 1 and (found.key is not None or not (are_cells or len(found.conflicting(groups))))

    patients = read_patients(adata, patient_key, is_credible)
    if are_cells and patient_key is None and patients.found_in is None:
        return patients, [
            "These rows look like cells. The cells of one sample are not independent, so the p-values are far too "
            f"small. Pass `patient_key=`, or run `cms.tl.aggregate_samples` first. {ONE_ROW_EACH}"
        ]
    return patients, patients.notes()


def _units(patients: Patients, groups: pd.Categorical, groupby: str) -> tuple[np.ndarray, bool, list[str]]:
    """Number each row's patient and group, or give -1, and tell whether patients are compared with themselves.

    No rank test mixes patients who are in several groups with patients who are in one, so the larger set is used.
    """
    n_groups, known = len(groups.categories), (patients.codes >= 0) & (groups.codes >= 0)
    pairs = patients.codes * n_groups + groups.codes
    groups_of_patient = np.bincount(np.unique(pairs[known]) // n_groups, minlength=len(patients.names))
    in_one, in_all = groups_of_patient == 1, groups_of_patient == n_groups
    paired = bool(n_groups * in_all.sum() > in_one.sum())
    used = in_all if paired else in_one
    if not used.any():
        raise ValueError(
            f"No patient is in exactly one group of `obs[{groupby!r}]`, and none is in all. Keep two groups at a time."
        )
    rows, units = known & used[patients.codes], np.full(len(known), -1)
    units[rows] = np.unique(pairs[rows], return_inverse=True)[1]

    losses = [] if known.all() else [f"{counted(int((~known).sum()), 'row')} left out: no group or patient."]
    if len(lost := patients.names[(groups_of_patient > 0) & ~used]):
        reason = "the others are in every group" if paired else "they are in more than one group"
        losses.append(f"{counted(len(lost), 'patient')} left out ({quoted(lost, 3)}): {reason}.")
    return units, paired, losses


def _all_features(adata: AnnData, source: Source) -> list[str]:
    """Name the features, but for a model's spare factors, which change with the seed."""
    genes, var = source.genes, table(source.var)
    if are_samples(adata) and KIND in var.columns:
        genes = genes[(var[KIND] != SPARE).to_numpy()]
    return [name for name in dict.fromkeys(genes) if name]


def _check_size(n_keys: int, n_units: int) -> None:
    most = min(MOST_KEYS, MOST_VALUES // n_units)
    if not 0 < n_keys <= most:
        raise ValueError(
            f"There are {n_keys:,} columns and features to compare, and `keys` takes 1 to {most:,}. Name those that "
            "you want. To search a whole transcriptome, use a tool for differential expression."
        )


def _column_by_unit(adata: AnnData, key: str, units: np.ndarray) -> pd.Series:
    values = read_variable(adata, key, "keys")
    by_unit = values[units >= 0].groupby(units[units >= 0])
    if values.dtype != "category":
        return by_unit.mean()
    if (by_unit.nunique() <= 1).all():
        return by_unit.first().cat.remove_unused_categories()
    if (given := obs_column(adata, key, "keys")).dtype.kind in "biuf":
        return given[units >= 0].astype(float).groupby(units[units >= 0]).mean()
    raise ValueError(
        f"`obs[{key!r}]` differs between the rows of one patient. To compare the shares of cell types, make one row a "
        f"sample with `cms.tl.aggregate_samples(adata, 'sample', label_key={key!r})`, and describe those."
    )


def _check_features(adata: AnnData, source: Source, features: list[str]) -> None:
    found = set(source.positions(features).tolist())
    if absent := [name for position, name in enumerate(features) if position not in found]:
        close = get_close_matches(absent[0], [*map(str, adata.obs.columns), *source.genes], n=1)
        advice = source.mismatch_advice(features) or (f"Did you mean {close[0]!r}?" if close else "")
        raise KeyError(f"`keys` has {quoted(absent)}: neither in `obs` nor among the features. {advice}".strip())


def _features_by_unit(source: Source, features: list[str], units: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the means as units x features, and whether the values seem to be raw counts."""
    positions = source.positions(features)
    columns = np.flatnonzero(positions >= 0)
    chooser = sparse.csr_matrix((np.ones(len(columns)), (columns, positions[columns])), (len(positions), len(features)))
    sums, counts = np.zeros((2, units.max() + 1, len(features)))
    are_whole, largest = True, 0.0
    blocks = map_blocks(source.matrix, partial(_sum_block, chooser), units, n_jobs=1, description="Reading features")
    for block_sums, block_counts, block_is_whole, block_largest in blocks:
        sums[block_sums.index] += block_sums.to_numpy()
        counts[block_sums.index] += block_counts.to_numpy()
        are_whole, largest = are_whole and block_is_whole, max(largest, block_largest)
    return sums / np.where(counts > 0, counts, np.nan), are_whole and largest > _LARGEST_SCORE


def _sum_block(
    chooser: sparse.csr_matrix, block: Block, units: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame, bool, float]:
    values = block @ chooser
    values = (values.toarray() if sparse.issparse(values) else values)[units >= 0]
    known = np.isfinite(values)
    by_unit = pd.DataFrame(np.where(known, values, np.nan)).groupby(units[units >= 0])
    return by_unit.sum(), by_unit.count(), not (values[known] % 1).any(), values[known].max(initial=0)
