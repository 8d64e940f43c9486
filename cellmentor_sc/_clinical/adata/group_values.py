"""Reading `obs` columns and features for a comparison of groups, with the patient and not the row as the unit."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from ..._arguments import Matrix, Seed
from ..._data import slots
from ..._data.access import check_adata, in_memory, table
from ..._data.csr import Block
from ..._data.matrix.blocks import map_blocks
from ..._data.matrix.source import Source, resolve_source
from ..._data.obs import Keys, key_list
from ..._data.samples import BALANCED, KIND, SHARE, SPARE, are_samples
from ..._messages import counted, quoted
from ..._tree.adata.first_cohort import is_first_cohort
from ..differences import LEVEL
from ..table import GroupedValues, describe
from .columns import groups_to_test, known_values, outside_note, read_shares, report, share_tables, variable_to_test
from .patients import ONE_ROW_EACH, Patients, look_like_cells, read_patients
from .samples import UNSURE
from .survival_columns import MOST_GROUPS

MOST_KEYS = 2000
MOST_VALUES = 10**8
_LARGEST_SCORE = 10
# A model is too sure of cells in a state new to it: with 3, shifts under interferon passed for abundance.
_ERRORS_FOR_EACH_EXPECTED = 4


@dataclass(frozen=True)
class Description:
    """The values, their table and what each measures, and what a reader must be told."""

    data: GroupedValues
    table: pd.DataFrame
    quantities: dict[str, str]
    notes: list[str]


def describe_keys(
    adata: AnnData, groupby: str, keys: Keys, patient_key: str | None, matrix: Matrix, rng: Seed
) -> Description:
    """Average the rows of each patient in each group, test them, and warn of what may be wrong."""
    check_adata(adata)
    groups, outside = groups_to_test(adata, groupby, "groupby")
    if not 2 <= len(groups.categories) <= MOST_GROUPS:
        raise ValueError(
            f"`obs[{groupby!r}]` has {counted(len(groups.categories), 'different value')}, and 2 to {MOST_GROUPS} "
            "groups can be compared. Pass a column of groups as `groupby`; `pandas.qcut` makes one from a measurement."
        )
    remarks = outside_note(int(outside.sum()))
    if keys is None and matrix.layer is None and not matrix.use_raw and (keys := next(iter(share_tables(adata)), None)):
        remarks.append(f"These are the shares in `obsm[{keys!r}]`. Name any features in `keys`.")
    names, shares = read_shares(adata, key_list(keys, "keys"))
    features = [name for name in names if name not in adata.obs.columns and name not in shares]
    source = None
    if keys is None or features:
        source = resolve_source(adata, matrix).with_other_features()
        if keys is None:
            names = features = _all_features(adata, source)

    patients, cautions = _patients(adata, patient_key, groups)
    units, paired, losses = _units(patients, groups, groupby, int(outside.sum()))
    _check_size(len(names), units.max() + 1)
    cautions += losses
    columns = {name: _column_by_unit(adata, name, units) for name in names if name in adata.obs.columns}
    columns |= {name: values.groupby(units).mean().loc[0:] for name, values in shares.items()}
    if source is not None:
        _check_features(adata, source, features)
        means, are_counts = _features_by_unit(source, features, units)
        columns |= dict(zip(features, means.T, strict=True))
        if are_counts:
            cautions.append(f"`{source.slot}` seems to hold raw counts, which follow sequencing depth. Normalise them.")

    first_rows = pd.Series(np.arange(len(units))).groupby(units).first().loc[0:]
    data = GroupedValues(pd.DataFrame(columns)[names], groups[first_rows].remove_unused_categories(), paired)
    found, doubtful = describe(data, rng, _doubtful_shares(adata, features, units, data))
    if doubtful:
        cautions.append(
            f"No test for the shares of {quoted(doubtful, 10)}: labels are less sure in one group, by enough to "
            "explain the difference. Coarser types may be sure enough: see `level=` of `cms.tl.aggregate_samples`."
        )
    if (features or shares) and (is_first_cohort(adata, groupby) or slots.application(groupby) in adata.uns):
        remarks.append("Leaves differ by design in the features that split them: those p-values prove nothing.")
    report(cautions, remarks)
    return Description(data, found, _quantities(adata, data, features, shares), cautions + remarks)


def _quantities(adata: AnnData, data: GroupedValues, features: list[str], shares: Iterable[str]) -> dict[str, str]:
    """Say what the values of each key are, for an axis."""
    kinds = dict(table(adata.var).get(KIND, {})) if are_samples(adata) else {}
    kinds = {name: kinds.get(name) for name in features} | dict.fromkeys(shares, SHARE)
    words = {SHARE: "Share of cells", None: "Value" if are_samples(adata) else "Expression"}
    of_columns = {key: key if kind.kind == "f" else "Share of the group" for key, kind in data.values.dtypes.items()}
    return of_columns | {name: words.get(kind, "Mean usage") for name, kind in kinds.items()}


def _doubtful_shares(adata: AnnData, features: list[str], units: np.ndarray, data: GroupedValues) -> list[str]:
    """Where labels are less sure in one group, name the shares that differ little more than their errors do."""
    if not are_samples(adata) or UNSURE not in adata.layers:
        return []
    shares, unsure = (
        pd.DataFrame(in_memory(adata.layers[name])).groupby(units).mean().loc[0:] for name in (BALANCED, UNSURE)
    )
    doubtful = {slots.UNKNOWN}
    # A type's errors also follow its true abundance, so the sum over all types must differ too.
    in_all = replace(data, values=unsure.sum(axis=1).to_frame())
    if describe(in_all, 0, [])[0]["p_value"].iloc[0] < LEVEL:
        gap, error_gap = (
            np.ptp(each.groupby(data.groups.codes).mean().to_numpy(), axis=0) for each in (shares, unsure)
        )
        doubtful |= set(adata.var_names[gap < _ERRORS_FOR_EACH_EXPECTED * error_gap])
    return [name for name in features if name in doubtful]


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


def _units(
    patients: Patients, groups: pd.Categorical, groupby: str, n_outside: int
) -> tuple[np.ndarray, bool, list[str]]:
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

    n_lacking = int((~known).sum()) - n_outside
    losses = [f"{counted(n_lacking, 'row')} left out: no group or patient."] * bool(n_lacking)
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
    values = variable_to_test(adata, key, "keys")
    by_unit = values[units >= 0].groupby(units[units >= 0])
    if values.dtype != "category":
        return by_unit.mean()
    if (by_unit.nunique() <= 1).all():
        return by_unit.first().cat.remove_unused_categories()
    if (given := known_values(adata, key, "keys")).dtype.kind in "biuf":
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
    blocks = map_blocks(source.matrix, partial(_sum_block, chooser), units, n_jobs=1, task="Reading features")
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
