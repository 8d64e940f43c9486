"""Joining the measured samples to the clinical tables, with one tumour sample for each patient."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from .._messages import quoted
from .tables import PATIENT_ID, SAMPLE_ID

_TCGA_BARCODE = re.compile(r"(?P<patient>TCGA-\w\w-\w{4})-(?P<tissue>\d\d).*", re.IGNORECASE)
# TCGA's codes for normal tissue and for controls. Higher ones are tumours again.
_NORMAL_TISSUES = range(10, 30)
# The format lets each of these columns say what kind of tissue a sample is.
_KIND_COLUMNS = ("SAMPLE_TYPE", "TUMOR_TYPE", "TUMOR_TISSUE_SITE")
_PRIMARY, _UNMARKED, _LATER, _NORMAL = range(4)
# The first that fits counts, as in "metastasis of an unknown primary".
_KIND_WORDS = {_NORMAL: "normal(?!.like)", _LATER: "metasta|recurr|progress|relaps", _PRIMARY: "primary"}


def respelled(ids: Iterable[str], known: Iterable[str]) -> pd.Index:
    """Undo what R does to a column's name, dots for other marks and an X before a digit, where only one id fits."""
    ids, known = list(ids), list(known)
    exact = {name.upper() for name in known}
    n_ids, n_known = (Counter(map(_as_in_r, set(names))) for names in (ids, known))
    spelling = {_as_in_r(name): name for name in known}

    def restored(name: str) -> str:
        form = _as_in_r(name)
        if name.upper() in exact or n_ids[form] > 1:
            return name
        if n_known[form] == 1:
            return spelling[form]
        return name.replace(".", "-") if _TCGA_BARCODE.fullmatch(name.replace(".", "-")) else name

    return pd.Index(list(map(restored, ids)), dtype=object)


def _as_in_r(name: str) -> str:
    return re.sub(r"^(?=[\d_])", "X", re.sub(r"\W", ".", name.upper()))


def one_row_a_patient(
    sample_ids: pd.Index, patients: pd.DataFrame, samples: pd.DataFrame
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Return `obs`, joined by ids in any letter case, and the names of what was left out."""
    rows = samples.reindex(sample_ids.str.upper()).reset_index(drop=True)
    listed = rows.get(PATIENT_ID, [None] * len(rows))
    owners = respelled((_patient(*ids, patients) for ids in zip(sample_ids, listed, strict=True)), patients[PATIENT_ID])
    keys = owners.str.upper()
    joined = keys.isin(patients.index) if len(patients) else rows[SAMPLE_ID].notna().to_numpy() | samples.empty
    if not joined.any():
        known = patients[PATIENT_ID] if len(patients) else samples[SAMPLE_ID]
        raise ValueError(
            f"None of the {len(sample_ids):,} samples ({quoted(sample_ids, 2)}) joins a clinical row "
            f"({quoted(known, 2)}). The study needs a 'data_clinical_sample.txt' that gives the PATIENT_ID of each "
            "SAMPLE_ID, as they are spelled in the other files."
        )

    kinds = np.array(list(map(_kind, sample_ids, rows.reindex(columns=_KIND_COLUMNS).to_numpy())))
    is_normal = kinds == _NORMAL
    # The id ranks TCGA's tissue codes too.
    ranked = sorted(np.flatnonzero(joined), key=lambda row: (kinds[row], sample_ids[row].upper()))
    best = np.sort(np.array(ranked)[~keys[ranked].duplicated()])
    # Where no patient has a tumour, normal tissue is what the file is about.
    kept = best if is_normal[best].all() else best[~is_normal[best]]
    obs = patients.reindex(keys[kept]).reset_index(drop=True)
    obs[PATIENT_ID] = np.where(obs[PATIENT_ID].isna(), owners[kept], obs[PATIENT_ID])
    obs[SAMPLE_ID] = sample_ids[kept]
    obs = obs.join(rows.iloc[kept].reset_index(drop=True).drop(columns=obs.columns, errors="ignore"))
    for name in obs.select_dtypes("category"):
        obs[name] = obs[name].cat.remove_unused_categories()
    return obs.set_index(obs[PATIENT_ID].to_numpy()), {
        "samples_without_patient": list(sample_ids[~joined]),
        "further_samples": list(sample_ids[np.setdiff1d(ranked, best)]),
        "patients_without_tumour": list(owners[np.setdiff1d(best, kept)]),
        "normal_samples_kept": list(sample_ids[kept[is_normal[kept]]]),
        "patients_without_expression": list(patients[PATIENT_ID][~patients.index.isin(keys)]),
    }


def _patient(sample_id: str, listed: object, patients: pd.DataFrame) -> str:
    """Name a sample's patient: by the sample table, else by its TCGA barcode, else by its own id."""
    if isinstance(listed, str):
        return listed
    barcode = _TCGA_BARCODE.fullmatch(sample_id.replace(".", "-"))
    return barcode["patient"] if barcode and sample_id.upper() not in patients.index else sample_id


def _kind(sample_id: str, marks: Iterable[object]) -> int:
    """Rank a sample's tissue: by a TCGA code for normal tissue, or else by the first column that names a kind."""
    barcode = _TCGA_BARCODE.fullmatch(sample_id.replace(".", "-"))
    if barcode and int(barcode["tissue"]) in _NORMAL_TISSUES:
        return _NORMAL
    for mark in marks:
        for kind, words in _KIND_WORDS.items():
            if re.search(rf"(?<![a-z])(?<!non.)({words})", str(mark), re.IGNORECASE):
                return kind
    return _UNMARKED
