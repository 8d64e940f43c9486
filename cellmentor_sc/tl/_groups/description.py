"""How groups of patients differ, in columns of `obs` and in features."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._clinical.adata.group_values import read_group_values
from ..._clinical.table import describe
from ..._data.variables import Keys
from ..._messages import inform, warn


def describe_groups(
    adata: AnnData,
    groupby: str,
    keys: Keys = None,
    *,
    patient_key: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    gene_symbols: str | None = None,
    rng: int | np.random.Generator | None = 0,
) -> pd.DataFrame:
    """Compare groups of patients or samples on columns of `obs` and on features.

    Numbers get a rank test, and categories an exact or chi-squared test. Missing values are left out key by key.

    Parameters
    ----------
    adata
        Patients, the samples from :func:`aggregate_samples`, or cells together with `patient_key`.
    groupby
        The column of `obs` with the groups, 2 to 50 of them.
    keys
        Up to 2,000 columns of `obs` and features, such as genes, type shares and programs. By default, all features
        but a model's spare factors. A name that is both means the column.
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
        The test's two-sided p-value, and the same after Benjamini-Hochberg adjustment over all keys.
    """
    reading = read_group_values(
        adata, groupby, keys, patient_key=patient_key, layer=layer, use_raw=use_raw, gene_symbols=gene_symbols
    )
    for caution in reading.cautions:
        warn(caution)
    for remark in reading.remarks:
        inform(remark)
    return describe(reading.data, rng)
