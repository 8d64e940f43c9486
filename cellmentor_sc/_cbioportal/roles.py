"""Which table of a study is which: by its meta file, or, where a study has none for that role, by its name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath

from .._messages import quoted
from .files import StudyFile, StudyFolder


@dataclass(frozen=True)
class Role:
    """A kind of table, as patterns of its meta file's `genetic_alteration_type` and `datatype`, and of its name."""

    declared: str
    name: str

    def is_in(self, meta: Mapping[str, str]) -> bool:
        """Tell whether a meta file describes such a table."""
        text = " ".join(meta.get(key, "") for key in ("genetic_alteration_type", "datatype", "stable_id"))
        return bool(re.match(self.declared, text, re.IGNORECASE))

    def tables(self, study: StudyFolder) -> list[StudyFile]:
        """Return the study's tables of this kind."""
        declared = [file for file in study.tables if self.is_in(file.meta)]
        undeclared = (file for file in study.tables if "genetic_alteration_type" not in file.meta)
        return declared or [file for file in undeclared if re.search(self.name, file.name, re.IGNORECASE)]


PATIENTS = Role("CLINICAL PATIENT_ATTRIBUTES", r"data_.*clinical_(data_)?patient")
SAMPLES = Role("CLINICAL (SAMPLE_ATTRIBUTES|MIXED_ATTRIBUTES|CLINICAL| )", r"data_.*clinical(_(data_)?sample|\.)")
# cBioPortal files microRNA under mRNA expression.
_EXPRESSION = Role(r"MRNA_EXPRESSION\S* \S* (?!mirna)", r"data_(?!.*(mirna|protein|rppa)).*(mrna|expression|rna_seq)")
_NORMAL = "normal(?!i[sz])"
# The first that fits counts: cBioPortal's id for z-scores against normal tissue has "all_sample" in it too.
_REFERENCES = {"diploid": 0, _NORMAL: 3, "all.?sample": 1}


def clinical_file(study: StudyFolder, role: Role) -> StudyFile | None:
    """Return the table of patients or of samples."""
    found = role.tables(study)
    if len(found) > 1:
        raise ValueError(f"{_names(found)} are the same clinical table. Keep only one in the study's folder.")
    return found[0] if found else None


def absent_clinical_files(study: StudyFolder) -> list[str]:
    """Name the clinical tables that a meta file promises, and that nothing stands in for."""
    lacking = [role for role in (PATIENTS, SAMPLES) if not role.tables(study)]
    return [meta["data_filename"] for meta in study.orphans if any(role.is_in(meta) for role in lacking)]


def expression_file(study: StudyFolder, name: str | None) -> StudyFile:
    """Return the table that the user named, or else the preferred profile."""
    if name is not None:
        found = [file for file in study.tables if name in {file.name, PurePath(file.name).stem}]
        if not found:
            raise FileNotFoundError(f"`expression={name!r}` is not in the study, which holds {_names(study.tables)}.")
        return found[0]
    found = _EXPRESSION.tables(study)
    if not found:
        promised = [meta["data_filename"] for meta in study.orphans if _EXPRESSION.is_in(meta)]
        raise ValueError(
            f"The study has no expression file, such as {quoted(promised or ['data_mrna_seq_v2_rsem.txt'], 1)}. If one "
            f"of these is a table of genes by samples, pass its name as `expression=`: {_names(study.tables)}."
        )
    best = min(map(_preference, found))
    found = [file for file in found if _preference(file) == best]
    if len(found) > 1:
        raise ValueError(f"The study has several expression profiles. Pass one as `expression=`: {_names(found)}.")
    return found[0]


def _preference(file: StudyFile) -> int:
    """Rank z-scores by their reference, with the values themselves before z-scores against normal tissue."""
    names = " ".join([file.name, file.meta.get("stable_id", ""), file.meta.get("datatype", "")]).lower()
    if "discrete" in names:
        return 4
    if not re.search("z.?score", names):
        return 3 if re.search(_NORMAL, names) else 2
    # The names in a study may be the same for every reference, which then only the free text states.
    texts = (names, *(file.meta.get(key, "").lower() for key in ("profile_name", "profile_description")))
    return next((rank for text in texts for words, rank in _REFERENCES.items() if re.search(words, text)), 0)


def _names(files: list[StudyFile]) -> str:
    return quoted((file.name for file in files), 30)
