"""Which rows belong to one patient, so that nobody counts twice."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._data.access import obs_column
from ..._data.obs import without_missing_marks
from ..._data.samples import are_samples
from ..._messages import counted, quoted
from ..._transfer.adata.results import factor_keys
from ..survival.endpoints import name_words

_ID = r"( ?(submitter )?(id|ids|identifier|barcode|name|number|no|code))"
_PATIENT = re.compile(rf"(bcr )?(patient|donor|subject|participant|individual){_ID}?|(case|pat|pt){_ID}|usubjid")
_SAMPLE = re.compile(rf"(sample|biopsy|specimen|mouse|animal){_ID}?|orig ident")
_TCGA_PATIENT = r"^(TCGA[-.]\w\w[-.]\w{4})[-.].*"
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
        codes, names = pd.factorize(without_missing_marks(obs_column(adata, patient_key, "patient_key")))
        return Patients(codes, names, patient_key)
    if factor_keys(adata):
        raise ValueError(
            "These rows have CellMentor factors, so they are taken to be cells, and each cell would count as a "
            "patient. Pass `patient_key=`, the column of `obs` that names the patient, or make one row a patient with "
            f"`cms.tl.aggregate_samples`. {ONE_ROW_EACH}"
        )
    for ids, key, is_sure in _candidates(adata):
        codes, names = pd.factorize(without_missing_marks(ids))
        if (codes >= 0).sum() == len(names):
            continue
        # A row without an id is a patient of its own.
        unnamed = codes < 0
        codes[unnamed] = len(names) + np.arange(unnamed.sum())
        names = pd.Index([*names, *adata.obs_names[unnamed]])
        patients = Patients(codes, names, key, "obs_names" if key is None else f"obs[{key!r}]")
        if is_sure or is_credible(patients):
            return patients
    return Patients(np.arange(adata.n_obs), adata.obs_names)


def look_like_cells(adata: AnnData) -> bool:
    """Tell whether the rows have the sparse values, the columns or the embedding that cells usually have."""
    has_column = any(_OF_CELLS.fullmatch(name_words(str(key))) for key in adata.obs.columns)
    is_sparse = getattr(adata.X, "format", None) in {"csr", "csc"}
    return not are_samples(adata) and (has_column or is_sparse or "X_umap" in adata.obsm)


def _candidates(adata: AnnData) -> Iterator[tuple[pd.Series, str | None, bool]]:
    """Yield ids, their column, and whether they surely name patients, the likeliest first."""
    words = {key: name_words(key) for key in adata.obs.columns if isinstance(key, str)}
    for pattern in (_PATIENT, _SAMPLE):
        for key in words:
            if pattern.fullmatch(words[key]) and (ids := obs_column(adata, key, "patient_key")).dtype.kind != "b":
                yield (ids, key, True) if pattern is _PATIENT else _by_barcode(ids, key)
    yield _by_barcode(adata.obs_names.to_series(), None)


def _by_barcode(ids: pd.Series, key: str | None) -> tuple[pd.Series, str | None, bool]:
    """Cut the barcodes of TCGA's samples down to those of their patients."""
    if not re.match(_TCGA_PATIENT, str(ids.iloc[0])):
        return ids, key, False
    return ids.astype(str).str.replace(_TCGA_PATIENT, r"\1", regex=True), key, True
