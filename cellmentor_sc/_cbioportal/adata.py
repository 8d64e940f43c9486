"""A cBioPortal study as patients x genes: its tables joined, with one sample for each patient."""

from __future__ import annotations

import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from .._data.matrix.gene_names import current_symbols
from .._messages import inform, quoted, warn
from .files import PATIENTS, SAMPLES, absent_clinical_files, clinical_file, expression_file, open_study
from .patients import one_row_a_patient, respelled
from .tables import ENTREZ_ID, PATIENT_ID, SAMPLE_ID, ExpressionTable, read_clinical, read_expression

# What a spreadsheet makes of MARCH1 or SEPT2: 1-Mar, Mar-01, 01.03.2024 or 45352.
_DATE = re.compile(r"\d+[-/. ]+(\d+|[^\W\d]{3,4})\b[-/.: \d]*|(?i:mar|sep|oct|nov|dec|feb|apr)[- ]\d+|\d{5}")
_LOSSES = {
    "genes_not_found": "Genes asked for but not in the file",
    "genes_without_values": "Genes left out for having no value",
    "symbols_replaced": "Symbols that are dates or stand for several genes, whose lines were named apart",
    "genes_averaged": "Genes on several lines, which were averaged",
    "summaries": "Lines and columns left out for being a spreadsheet's totals or means",
    "samples_without_values": "Samples left out for having no value",
    "samples_without_patient": "Samples left out for joining no clinical row",
    "further_samples": "Samples left out to keep one a patient (`obs['SAMPLE_ID']` has those kept)",
    "patients_without_tumour": "Patients left out for having only normal tissue",
    "normal_samples_kept": "Samples of normal tissue, kept since the file has no tumour",
    "absent_tables": "Clinical tables that a meta file names, and that are not in the study",
    "patients_without_expression": "Patients left out for having no expression",
}


def read_cbioportal(
    path: str | PathLike[str],
    *,
    genes: Iterable[str | int] | None = None,
    expression: str | None = None,
    encoding: str = "utf-8-sig",
) -> AnnData:
    """Read a study downloaded from cBioPortal, as patients x genes.

    Each patient keeps one tumour sample, the primary tumour if there is one. One warning counts whatever was left out,
    and names the clinical columns with odd values.

    Parameters
    ----------
    path
        The study's folder, or its `.tar.gz` or `.zip` archive.
    genes
        The symbols or Entrez ids to read, in the order wanted. By default, all.
    expression
        The name of the study's file to take expression from. By default, z-scores against diploid samples, else
        z-scores against all samples, else the plain values.
    encoding
        The text encoding of the files. The default is UTF-8, with or without a byte order mark.

    Returns
    -------
    An AnnData indexed by patient id and by gene symbol, or Entrez id where a gene has no symbol, with:

    `X` (patients x genes)
        The file's values, as float32, with NaN for missing ones.
    `obs` (patients)
        `PATIENT_ID`, the `SAMPLE_ID` kept, and the columns of the patient and sample tables.
    `var` (genes)
        `Hugo_Symbol` and `Entrez_Gene_Id`, as text, where the file has them.
    `uns["cbioportal"]`
        The `expression` file read, `n_unnamed_genes`, the names of all that was left out or averaged, and the
        `notes` on clinical columns.
    """
    genes = [genes] if isinstance(genes, str | int) else genes
    wanted = None if genes is None else list(dict.fromkeys(map(str, genes)))
    with open_study(Path(path).expanduser(), encoding) as study:
        file = expression_file(study, expression)
        patients, on_patients = read_clinical(clinical_file(study, PATIENTS), PATIENT_ID, encoding)
        samples, on_samples = read_clinical(clinical_file(study, SAMPLES), SAMPLE_ID, encoding)
        measured = read_expression(file, wanted, encoding)

    values, var, lost_genes = _one_row_a_gene(measured, wanted, file.name)
    values.columns = respelled(values.columns, samples[SAMPLE_ID] if len(samples) else patients[PATIENT_ID])
    has_values = values.notna().any()
    obs, lost_rows = one_row_a_patient(values.columns[has_values], patients, samples)
    losses = {
        "absent_tables": absent_clinical_files(study),
        **lost_genes,
        "summaries": measured.summaries,
        "samples_without_values": list(values.columns[~has_values]),
        **lost_rows,
    }
    notes = on_patients + on_samples
    if patients.empty and samples.empty:
        notes.append("There is no clinical table, such as 'data_clinical_patient.txt', so `obs` has only the ids.")
    inform(f"Read {len(obs):,} patients x {len(values):,} genes from {file.name!r}.")
    _report(file.name, losses, measured.n_unnamed if wanted is None else 0, notes)

    lists = {kind: np.array(names, dtype=object) for kind, names in (losses | {"notes": notes}).items()}
    return AnnData(
        np.array(values[obs[SAMPLE_ID]].to_numpy(dtype=np.float32).T, order="C"),
        obs=obs,
        var=var.astype("category"),
        uns={"cbioportal": {"expression": file.name, "n_unnamed_genes": measured.n_unnamed, **lists}},
    )


def _one_row_a_gene(
    measured: ExpressionTable, wanted: list[str] | None, file: str
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, list[str]]]:
    """Return the values and `var`, and the names of what was left out or changed."""
    values, names, not_found = measured.values, measured.names, []
    if wanted is not None:
        spellings = {gene.upper(): gene for gene in wanted}.values()
        not_found = [gene for gene in spellings if gene not in values.index]
        values, names = (table.loc[[gene for gene in spellings if gene in table.index]] for table in (values, names))
    genes = _gene_names(names[ENTREZ_ID], restore_dates=wanted is None)
    replaced = list(values.index[values.index != genes].unique())
    values.index = names.index = genes
    repeated = list(values.index[values.index.duplicated()].unique())
    if repeated:
        means = values.loc[repeated].groupby(level=0).mean()
        values = values.take(np.flatnonzero(~values.index.duplicated()))
        values.loc[means.index] = means
    has_values = values.notna().any(axis=1)
    if not has_values.any():
        advice = "Pass symbols such as 'ERBB2'" if measured.has_symbols else "It has only Entrez ids, such as '2064'"
        which = "any gene" if wanted is None else f"any of `genes` ({quoted(wanted)}). {advice}"
        raise ValueError(f"{file!r} has no value for {which}.")
    var = names.groupby(level=0).first().reindex(values.index[has_values]).dropna(axis=1, how="all")
    losses = {"genes_not_found": not_found, "genes_without_values": list(values.index[~has_values])}
    return values[has_values], var, losses | {"symbols_replaced": replaced, "genes_averaged": repeated}


def _gene_names(ids: pd.Series, *, restore_dates: bool) -> pd.Index:
    """Name by its Entrez id each line whose symbol stands for several ids, or is a date, so that none is averaged.

    The name is the id's symbol of today if that is free. Dates without an id are numbered.
    """
    names, has_id = ids.index.to_series(), ids.notna().to_numpy()
    is_date = np.array([bool(_DATE.fullmatch(name)) for name in names], dtype=bool) & (names != ids).to_numpy()
    is_unclear = has_id & ((ids.groupby(level=0).transform("nunique") > 1).to_numpy() | (is_date & restore_dates))
    if is_unclear.any():
        symbols = pd.Series(current_symbols(ids.fillna("").to_numpy(dtype=object)), ids.index)
        is_free = ((symbols == names) | ~symbols.isin([*names[~is_unclear], ""])).to_numpy()
        names[is_unclear] = np.where(is_free, symbols, ids)[is_unclear]
    is_lost = is_date & ~has_id & names.duplicated(keep=False).to_numpy()
    names[is_lost] = [f"{name} ({number})" for number, name in enumerate(names[is_lost], start=1)]
    return pd.Index(names.to_numpy(), dtype=object)


def _report(file: str, losses: dict[str, list[str]], n_unnamed: int, notes: list[str]) -> None:
    lines = [f"{_LOSSES[kind]}: {len(names):,} ({quoted(names, 3)})." for kind, names in losses.items() if names]
    if n_unnamed:
        lines.append(f"Lines left out for naming no gene: {n_unnamed:,}.")
    if lines or notes:
        warn("\n- ".join([f"Read {file!r}; `uns['cbioportal']` has the full lists.", *lines, *notes]))
