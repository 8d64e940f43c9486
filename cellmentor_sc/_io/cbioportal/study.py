"""A cBioPortal study as patients x genes: its tables joined, with one sample for each patient."""

from __future__ import annotations

import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._messages import logger, quoted, warn
from .files import StudyFile, open_study
from .tables import PATIENT_ID, SAMPLE_ID, read_clinical, read_expression

_TCGA_BARCODE = re.compile(r"(?P<patient>TCGA-\w\w-\w{4})-(?P<tissue>\d\d).*", re.IGNORECASE)
_FIRST_NORMAL_TISSUE = 10
_LOSSES = {
    "genes_not_found": "Genes asked for but not in the file",
    "genes_without_values": "Genes left out for having no value",
    "genes_averaged": "Genes on several lines, which were averaged",
    "summaries": "Lines and columns left out for being a spreadsheet's totals or means",
    "samples_without_values": "Samples left out for having no value",
    "samples_without_patient": "Samples left out for joining no clinical row",
    "further_samples": "Samples left out to keep one a patient (`obs['SAMPLE_ID']` has those kept)",
    "patients_without_expression": "Patients left out for having no expression",
}


def read_cbioportal(
    path: str | PathLike[str],
    *,
    genes: Iterable[str] | None = None,
    expression: str | None = None,
    encoding: str = "utf-8-sig",
) -> AnnData:
    """Read a study downloaded from cBioPortal, as patients x genes.

    Each patient keeps one sample, the primary tumour if there is one. One warning counts whatever was left out.

    Parameters
    ----------
    path
        The study's folder, or its `.tar.gz` or `.zip` archive.
    genes
        The symbols to read, in the order wanted. By default, all.
    expression
        The name of the study's file to take expression from. By default, z-scores against diploid samples, else
        z-scores against all samples, else the plain values.
    encoding
        The text encoding of the files. The default is UTF-8, with or without a byte order mark.

    Returns
    -------
    An AnnData indexed by patient id and gene symbol, with:

    `X` (patients x genes)
        The file's values, as float32, with NaN for gaps.
    `obs` (patients)
        `PATIENT_ID`, the `SAMPLE_ID` kept, and the columns of the patient and sample tables.
    `uns["cbioportal"]`
        The `expression` file read, `n_unnamed_genes`, and the names of all that was left out or averaged.
    """
    wanted = None if genes is None else list(dict.fromkeys([genes] if isinstance(genes, str) else map(str, genes)))
    with open_study(Path(path).expanduser(), expression) as files:
        patients = _clinical(files.patients, PATIENT_ID, encoding)
        samples = _clinical(files.samples, SAMPLE_ID, encoding)
        measured = read_expression(files.expression, wanted, encoding)
    name = files.expression.name
    logger.info("Read expression from %r.", name)

    values, lost_genes = _one_row_a_gene(measured.values, wanted, name)
    has_values = values.notna().any()
    obs, lost_rows = _one_row_a_patient(values.columns[has_values], patients, samples)
    empty_samples = list(values.columns[~has_values])
    losses = lost_genes | {"summaries": measured.summaries, "samples_without_values": empty_samples} | lost_rows
    _report(name, losses, measured.n_unnamed if wanted is None else 0, has_clinical=len(patients) + len(samples) > 0)

    record = {"expression": name, "n_unnamed_genes": measured.n_unnamed}
    return AnnData(
        np.array(values[obs[SAMPLE_ID]].to_numpy(dtype=np.float32).T, order="C"),
        obs=obs,
        var=pd.DataFrame(index=values.index),
        uns={"cbioportal": record | {kind: np.array(names, dtype=object) for kind, names in losses.items()}},
    )


def _clinical(file: StudyFile | None, id_column: str, encoding: str) -> pd.DataFrame:
    return pd.DataFrame(columns=[id_column]) if file is None else read_clinical(file, id_column, encoding)


def _one_row_a_gene(
    values: pd.DataFrame, wanted: list[str] | None, file: str
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    not_found = []
    if wanted is not None:
        # The user's own spelling is the one that they will look a gene up by.
        spelling = {gene.upper(): gene for gene in wanted}
        values = values.rename(index=lambda gene: spelling[gene.upper()])
        not_found = [gene for gene in spelling.values() if gene not in values.index]
        values = values.loc[[gene for gene in spelling.values() if gene in values.index]]
    repeated = list(values.index[values.index.duplicated()].unique())
    if repeated:
        means = values.loc[repeated].groupby(level=0).mean()
        values = values.take(np.flatnonzero(~values.index.duplicated()))
        values.loc[means.index] = means
    has_values = values.notna().any(axis=1)
    if not has_values.any():
        which = "any gene" if wanted is None else f"any of `genes` ({quoted(wanted)}). Pass symbols such as 'ERBB2'"
        raise ValueError(f"{file!r} has no value for {which}.")
    empty = list(values.index[~has_values])
    return values[has_values], {"genes_not_found": not_found, "genes_without_values": empty, "genes_averaged": repeated}


def _one_row_a_patient(
    sample_ids: pd.Index, patients: pd.DataFrame, samples: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Join the clinical tables to the measured samples, by ids in any letter case."""
    rows = samples.reindex(sample_ids.str.upper()).reset_index(drop=True)
    listed = rows.get(PATIENT_ID, [None] * len(rows))
    owners = pd.Index([_patient(*ids, patients) for ids in zip(sample_ids, listed, strict=True)])
    keys = owners.str.upper()
    joined = keys.isin(patients.index) if len(patients) else rows[SAMPLE_ID].notna().to_numpy() | samples.empty
    if not joined.any():
        known = patients[PATIENT_ID] if len(patients) else samples[SAMPLE_ID]
        raise ValueError(
            f"None of the {len(sample_ids):,} samples ({quoted(sample_ids, 2)}) joins a clinical row "
            f"({quoted(known, 2)}). The study needs a 'data_clinical_sample.txt' that gives the PATIENT_ID of each "
            "SAMPLE_ID, as they are spelled in the other files."
        )

    types = rows.get("SAMPLE_TYPE", [""] * len(rows))
    by_preference = sorted(np.flatnonzero(joined), key=lambda row: _sample_order(sample_ids[row], str(types[row])))
    kept = np.sort(np.array(by_preference)[~keys[by_preference].duplicated()])
    obs = patients.reindex(keys[kept]).reset_index(drop=True)
    obs[PATIENT_ID] = np.where(obs[PATIENT_ID].isna(), owners[kept], obs[PATIENT_ID])
    obs[SAMPLE_ID] = sample_ids[kept]
    obs = obs.join(rows.iloc[kept].reset_index(drop=True).drop(columns=obs.columns, errors="ignore"))
    for name in obs.select_dtypes("category"):
        obs[name] = obs[name].cat.remove_unused_categories()
    return obs.set_index(obs[PATIENT_ID].to_numpy()), {
        "samples_without_patient": list(sample_ids[~joined]),
        "further_samples": list(sample_ids[np.setdiff1d(by_preference, kept)]),
        "patients_without_expression": list(patients[PATIENT_ID][~patients.index.isin(keys)]),
    }


def _patient(sample_id: str, listed: object, patients: pd.DataFrame) -> str:
    """Name a sample's patient: by the sample table, else by its TCGA barcode, else by its own id."""
    if isinstance(listed, str):
        return listed
    barcode = _TCGA_BARCODE.fullmatch(sample_id)
    return barcode["patient"] if barcode and sample_id.upper() not in patients.index else sample_id


def _sample_order(sample_id: str, sample_type: str) -> tuple[bool, bool, str]:
    """Sort normal tissue last and primary tumours first, then by id, which ranks TCGA's tissue codes too."""
    barcode = _TCGA_BARCODE.fullmatch(sample_id)
    is_normal = "normal" in sample_type.lower() or bool(barcode and int(barcode["tissue"]) >= _FIRST_NORMAL_TISSUE)
    return is_normal, "primary" not in sample_type.lower(), sample_id.upper()


def _report(file: str, losses: dict[str, list[str]], n_unnamed: int, *, has_clinical: bool) -> None:
    lines = [f"{_LOSSES[kind]}: {len(names):,} ({quoted(names, 3)})." for kind, names in losses.items() if names]
    if n_unnamed:
        lines.append(f"Lines left out for naming no gene: {n_unnamed:,}.")
    if not has_clinical:
        lines.append("There is no clinical table, such as 'data_clinical_patient.txt', so `obs` has only the ids.")
    if lines:
        warn("\n- ".join([f"Read {file!r}; `uns['cbioportal']` has the full lists.", *lines]))
