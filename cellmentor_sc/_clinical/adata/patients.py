"""Which rows belong to one patient, so that nobody counts twice."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data.access import obs_column, table
from ..._data.obs import without_missing_marks
from ..._data.samples import are_samples
from ..._messages import counted, quoted
from ..._transfer.adata.results import factor_keys
from ..survival.coding import name_words
from .columns import known_values, without_minus_one

_ID = r"( ?(submitter )?(id|ids|identifier|barcode|name|number|no|code))"
_PATIENT = re.compile(rf"(bcr )?(patient|donor|subject|participant|individual){_ID}?|(case|pat|pt){_ID}|usubjid")
_SAMPLE = re.compile(rf"(sample|biopsy|specimen|mouse|animal){_ID}?|orig ident")
_TCGA_PATIENT = r"^.*TCGA[-._](\w\w)[-._](\w{4})(?![A-Z\d]).*"
# A study's name before an id, as cBioPortal and people write it, or after it, as `anndata.concat` does.
_STUDY_TAGS = (r"^.*[_:|/]", r"^[^-_.]*[-_.]", r"[-_][^-_]*$")
_VALUES_OF_A_SCORE = 10
_OF_CELLS = re.compile(
    r"cell ?types?|n genes( by counts)?|n (feature|count) rna|pct counts mt|percent mt|leiden|louvain"
)
ONE_ROW_EACH = "If each row is a patient, set `adata.obs['row'] = adata.obs_names` and pass `patient_key='row'`."


@dataclass(frozen=True)
class Patients:
    """Each row's position among `names`, or -1. `found_in` says where the ids are, if the user did not."""

    codes: np.ndarray
    names: pd.Index
    key: str | None = None
    found_in: str | None = None

    def notes(self) -> list[str]:
        """Tell of rows that were merged without being asked."""
        if self.found_in is None:
            return []
        counts = f"{counted(len(self.codes), 'row')} are taken as {counted(len(self.names), 'patient')}"
        return [f"{counts}, by `{self.found_in}`. `patient_key=` chooses the column."]

    def conflicting(self, values: pd.Series | np.ndarray) -> pd.Index:
        """Return the patients whose rows have different values. A missing value differs from none."""
        codes = pd.factorize(values)[0]
        known = (codes >= 0) & (self.codes >= 0)
        patients, codes = self.codes[known], codes[known]
        one_value = np.empty(len(self.names), dtype=codes.dtype)
        one_value[patients] = codes
        return self.names[np.unique(patients[codes != one_value[patients]])]

    def check_one_value(self, values: pd.Series | np.ndarray, key: str) -> None:
        """Refuse a column of `obs` that differs between the rows of a patient."""
        if len(names := self.conflicting(values)):
            advice = f"Check that `patient_key={self.key!r}` names patients, or keep one row of each."
            if self.found_in is not None:
                advice = f"`{self.found_in}` was taken to name patients: keep one row of each. {ONE_ROW_EACH}"
            raise ValueError(
                f"`obs[{key!r}]` differs between the rows of one patient, for {quoted(names, 3)}. {advice}"
            )


def read_patients(adata: AnnData, patient_key: str | None, is_credible: Callable[[Patients], bool]) -> Patients:
    """Read `patient_key`, or else find ids that repeat. Ids that may not be patients' must pass `is_credible`."""
    if patient_key is not None:
        codes, names = pd.factorize(known_values(adata, patient_key, "patient_key"))
        return Patients(codes, names, patient_key)
    if factor_keys(adata):
        raise ValueError(
            "These rows have CellMentor factors, so they are taken to be cells, and each cell would count as a "
            "patient. Pass `patient_key=`, the column of `obs` that names the patient, or make one row a patient with "
            f"`cms.tl.aggregate_samples`. {ONE_ROW_EACH}"
        )
    candidates = list(_candidates(adata))
    for ids, key, is_sure in candidates:
        if (patients := _repeated(adata, ids, key)) and (is_sure or is_credible(patients)):
            return patients
    for ids, key, _ in [] if look_like_cells(adata) else candidates:
        for tag in _STUDY_TAGS:
            patients = _repeated(adata, ids.astype(str).str.replace(tag, "", regex=True).where(ids.notna()), key)
            if patients and is_credible(patients) and _are_copies(adata, patients):
                return patients
    return Patients(np.arange(adata.n_obs), adata.obs_names)


def look_like_cells(adata: AnnData) -> bool:
    """Tell whether the rows have the sparse values, the columns or the embedding that cells usually have."""
    has_column = any(_OF_CELLS.fullmatch(name_words(str(key))) for key in adata.obs.columns)
    is_sparse = getattr(adata.X, "format", None) in {"csr", "csc"}
    return not are_samples(adata) and (has_column or is_sparse or "X_umap" in adata.obsm)


def _repeated(adata: AnnData, ids: pd.Series, key: str | None) -> Patients | None:
    """Return the patients that some ids name, if any has several rows. A row without an id is a patient of its own."""
    if not ids.duplicated().any():
        return None
    codes, names = pd.factorize(without_minus_one(without_missing_marks(ids)))
    unnamed = codes < 0
    codes[unnamed] = len(names) + np.arange(unnamed.sum())
    names = pd.Index([*names, *adata.obs_names[unnamed]])
    found_in = "obs_names" if key is None else f"obs[{key!r}]"
    return Patients(codes, names, key, found_in) if len(names) < adata.n_obs else None


def _are_copies(adata: AnnData, patients: Patients) -> bool:
    """Tell the same patients in a few studies from patients whom each site numbered from 1: a measurement repeats."""
    if np.bincount(patients.codes).max() >= len(patients.names):
        return False
    for _, values in table(adata.obs).select_dtypes("number").items():
        is_known_twice = pd.Index(patients.codes[values.notna()]).has_duplicates
        if values.nunique() > _VALUES_OF_A_SCORE and is_known_twice and not len(patients.conflicting(values)):
            return True
    return False


def _candidates(adata: AnnData) -> Iterator[tuple[pd.Series, str | None, bool]]:
    """Yield ids, their column, and whether they surely name patients, the likeliest first."""
    words = {key: name_words(key) for key in adata.obs.columns if isinstance(key, str)}
    for pattern in (_PATIENT, _SAMPLE):
        for key in words:
            if pattern.fullmatch(words[key]) and (ids := obs_column(adata, key, "patient_key")).dtype.kind != "b":
                yield _by_barcode(ids, key, is_sure=pattern is _PATIENT)
    yield _by_barcode(adata.obs_names.to_series(), None, is_sure=False)


def _by_barcode(ids: pd.Series, key: str | None, *, is_sure: bool) -> tuple[pd.Series, str | None, bool]:
    """Cut the barcodes of TCGA's samples down to those of their patients, whatever stands before them."""
    if not any("TCGA" in str(name) and re.match(_TCGA_PATIENT, str(name)) for name in ids.unique()):
        return ids, key, is_sure
    return ids.astype(str).str.replace(_TCGA_PATIENT, r"TCGA-\1-\2", regex=True).where(ids.notna()), key, True
