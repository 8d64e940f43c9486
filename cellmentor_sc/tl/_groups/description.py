"""How groups of patients differ, in columns of `obs` and in features."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._clinical.adata.group_values import describe_keys
from ..._clinical.table import as_table_one
from ..._data.variables import Keys
from ..._messages import inform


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
    rng: int | np.random.Generator | None = 0,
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
    found = describe_keys(
        adata, groupby, keys, patient_key=patient_key, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols, rng=rng
    )
    for remark in found.remarks:
        inform(remark)
    return as_table_one(found.data, found.table) if table_one else found.table
