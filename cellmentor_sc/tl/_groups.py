"""Groups of rows: survival, differences, agreement, and cells to samples."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd
from anndata import AnnData

from .._arguments import Matrix, Seed
from .._clinical.adata.comparison import GroupComparison, cross_tabulate
from .._clinical.adata.group_values import describe_keys
from .._clinical.adata.samples import aggregate
from .._clinical.adata.survival import Reference, SurvivalResult, analyse_survival
from .._clinical.adata.survival_columns import read_grouped_survival
from .._clinical.survival.coding import EventValue
from .._clinical.table import as_table_one
from .._data.obs import Keys

__all__ = ["GroupComparison", "SurvivalResult", "aggregate_samples", "compare_groups", "describe_groups", "survival"]


def survival(
    adata: AnnData,
    groupby: str,
    *,
    time_key: str | None = None,
    event_key: str | None = None,
    event_value: EventValue | None = None,
    patient_key: str | None = None,
    covariates: Keys = None,
    strata: Keys = None,
    entry_key: str | None = None,
    max_time: float | None = None,
    times: float | Sequence[float] | None = None,
    reference: Reference = None,
    key: str | None = None,
) -> SurvivalResult:
    """Compare survival between groups: log-rank tests, medians, and Cox hazard ratios adjusted for covariates.

    `time_key`, `event_key`, `event_value` and `patient_key` default to those given to :func:`vis_split`. Rows with a
    missing or negative time, or with no status, group or patient, are left out with a warning that counts them. Rows
    that :func:`apply_tree` marked as outside the tree whose leaves are tested are left out and counted too.

    Parameters
    ----------
    adata
        Patients, or cells or samples together with `patient_key`.
    groupby
        The column of `obs` with the groups, at most 50 of them.
    time_key
        The column of `obs` with the time to the event or to the last follow-up.
    event_key
        The column of `obs` with the status: booleans, 0 and 1, or words such as `"1:DECEASED"` and `"Alive"`.
    event_value
        The value, or list of values, that means an event. Any other coding, such as 1 and 2, needs it, and so does a
        flag whose name may mean the opposite, such as `CNSR` or `alive`.
    patient_key
        The column of `obs` that names the patient, who then counts once. By default, a column with a name such as
        `PATIENT_ID` or `donor`, if its values repeat. Cells with CellMentor factors need it.
    covariates
        Columns of `obs` to adjust the hazard ratios for, such as age and stage, or types whose shares
        :func:`deconvolve` measured. Patients with a missing value in one are left out of the Cox model alone.
    strata
        Columns of `obs`, such as the hospital. The tests and the Cox model then compare patients only within a stratum.
    entry_key
        The column of `obs` with the time at which each patient joined the study, if that was after time 0.
    max_time
        The end of follow-up, in the unit of the times. Patients who are followed for longer are censored there.
    times
        Times at which to give each group's survival, in `survival_at`: `[36, 60]` for three and five years in months.
    reference
        The group that hazard ratios are taken against; by default, the largest one that has an event. A dictionary
        such as `{"subtype": "LumA", "stage": "I"}` also sets the levels of covariates, whose default is the lowest
        with an event if they are ordered, and else the largest.
    key
        The tree whose survival arguments are the defaults, if there are several and `groupby` is none of them.

    Returns
    -------
    A :class:`SurvivalResult`, with `p_value`, `groups`, `pairwise` and `hazard_ratios`. Nothing is written.
    """
    data = read_grouped_survival(
        adata, groupby, time_key, event_key, event_value, patient_key, strata, entry_key, max_time, key
    )
    return analyse_survival(adata, data, covariates, reference, times)


def describe_groups(
    adata: AnnData,
    groupby: str,
    keys: Keys = None,
    *,
    table_one: bool = False,
    patient_key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Compare groups of patients or samples on columns of `obs` and on features.

    Numbers get a rank test, and categories an exact or chi-squared test. Missing values are left out key by key.
    Rows that :func:`apply_tree` marked as outside the tree are left out of any test of its leaves.

    Parameters
    ----------
    adata
        Patients, the samples from :func:`aggregate_samples`, or cells together with `patient_key`.
    groupby
        The column of `obs` with the groups, 2 to 50 of them.
    keys
        Up to 2,000 columns of `obs`, types whose shares :func:`deconvolve` measured, and features, such as genes and
        programs; a name is looked for in that order. By default, all those shares if there are any, and else all
        features but a model's spare factors.
    table_one
        Whether to lay the result out as a paper's Table 1: a row for each level of a key, and for its missing values.
    patient_key
        The column of `obs` that names the patient, whose rows in a group are averaged. If patients are in every group,
        as before and after a treatment, the tests are paired. By default, a column with a name such as `PATIENT_ID`,
        `donor` or `sample`, if its values repeat.
    layer
        The layer to read in place of `X`. Values are compared as they are stored, so normalise counts first.
    use_raw
        Whether to read `raw` in place of `X`.
    gene_symbols
        The column of `var` with the gene names, in place of `var_names`. Columns with the same name are summed.
    rng
        A seed or a generator, for the p-values of tables with small counts.

    Returns
    -------
    A row for each key. Nothing is written.

    a column for each group, such as `"basal (n=171)"`
        The median and the quartiles, or the count and the share of each category.
    `n`
        The patients with a value.
    `highest`
        For a number, the group in which it ranks highest.
    `test`, `effect`, `effect_size`
        The names of the test and of the effect size, and that size: 0 for no difference, and 1 or -1 at most.
    `p_value`, `p_adjusted`
        The test's two-sided p-value, and the same after Benjamini-Hochberg adjustment over all keys. A share of
        aggregated cells has none if its difference may come from labels that are less sure in one group.
    `overall`, `missing`
        The summary of all groups together, and the patients with no value.
    """
    found = describe_keys(adata, groupby, keys, patient_key, Matrix(layer, use_raw, gene_symbols), rng)
    return as_table_one(found.data, found.table) if table_one else found.table


def compare_groups(adata: AnnData, key_a: str, key_b: str) -> GroupComparison:
    """Set one grouping beside another, such as a tree's leaves beside a known classification.

    Parameters
    ----------
    adata
        Patients or cells.
    key_a, key_b
        Two columns of `obs`. Rows with a missing value in either, and rows that :func:`apply_tree` marked as outside
        the tree, are left out and counted.

    Returns
    -------
    A :class:`GroupComparison`, with `table`, `ari` and `nmi`. Nothing is written.
    """
    return cross_tabulate(adata, key_a, key_b)[0]


def aggregate_samples(
    adata: AnnData,
    sample_key: str,
    *,
    label_key: str | None = None,
    level: str | None = None,
    min_cells: int = 1,
    key: str | None = None,
    n_jobs: int | None = None,
) -> AnnData:
    """Turn cells into one row a sample, for :func:`describe_groups`, :func:`vis_split` and :func:`survival`.

    Parameters
    ----------
    adata
        Cells with labels, and perhaps with :func:`programs` or a model's factors. Their `X` is not read.
    sample_key
        The column of `obs` that names each cell's sample or patient.
    label_key
        The column of `obs` with the cell types. By default, the one that the programs were given, or the projected
        labels, or a reference's given labels. A projected cell that stopped at a coarse label, or is `"Unknown"` for
        being ambiguous or shallow, counts for its likeliest type. Other `"Unknown"` cells have a share of their own.
    level
        For nested labels, the level to take shares at, as `obs["cellmentor_level"]` names it. By default, the finest.
    min_cells
        Samples with fewer cells are left out, with a warning.
    key
        The `key_added` of the programs or the model whose usage to add. By default, the programs if there are any,
        and else a model's factors.
    n_jobs
        Threads; by default one a core.

    Returns
    -------
    A new AnnData, indexed by sample, with:

    `X` (samples x features)
        The share of the sample's cells of each type, and then their mean usage of each program or factor. That of a
        program is adjusted for the sample's mix of types, if the programs were given labels.
    `layers["balanced"]` (samples x features)
        The same, but with a model's factors scaled to add up to 1 in each sample, as the types do. A tree reads this.
    `layers["unsure"]` (samples x features)
        The share of the cells that may be wrongly in a type, or wrongly out of it. :func:`describe_groups` reads this.
    `var["kind"]` (features)
        `"share"`, `"program"`, `"factor"` for a type's own factor, or `"spare"` for one that changes with the seed.
    `obs` (samples)
        `n_cells`, and each column of the cells' `obs` that has one value in each sample.
    `uns["aggregate_samples"]`
        `params`, and the `model_id` of the programs or factors.
    """
    return aggregate(adata, sample_key, label_key, level, min_cells, key, n_jobs)
