"""Finding the tables of a cBioPortal study, by its meta files or else by their names. An archive is never unpacked."""

import gzip
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any, TypeAlias

from .._messages import quoted

Opener: TypeAlias = Callable[[], IO[bytes]]

_TABLE = re.compile(r"(?!\.|meta_).*\.(txt|tsv|csv)", re.IGNORECASE)
_META = re.compile(r"(?!\.)(.*[\W_])?meta([\W_\d].*)?(?<!~)", re.IGNORECASE)
_MOST_META_BYTES = 65_536
_MOST_MEMBERS = 20_000


@dataclass(frozen=True)
class StudyFile:
    """One table of a study, and what its meta file says of it."""

    name: str
    open: Opener
    meta: Mapping[str, str]


@dataclass(frozen=True)
class StudyFolder:
    """A study's tables, and the meta files whose table is absent."""

    tables: list[StudyFile]
    orphans: list[Mapping[str, str]]


@contextmanager
def open_study(path: Path, encoding: str) -> Iterator[StudyFolder]:
    """List the tables, which can be opened for as long as the context lasts."""
    try:
        with ExitStack() as stack:
            members, metas = {}, {}
            for count, (member, opener) in enumerate(_members(path, stack)):
                if count == _MOST_MEMBERS:
                    raise ValueError(
                        f"{str(path)!r} has more than {count:,} files, the limit. Pass one study's folder."
                    )
                members[member] = opener
                # Read in passing, since going back in a .tar.gz unpacks it again from its start.
                if _META.fullmatch(member.name) and "data_filename" in (meta := _read_meta(opener, encoding)):
                    metas[member] = meta
            yield _study_folder(members, metas, path)
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{str(path)!r} is cut short or damaged ({error}). Download it again.") from error


def _members(path: Path, stack: ExitStack) -> Iterator[tuple[PurePath, Any]]:
    if path.is_dir():
        return ((file, partial(file.open, "rb")) for file in chain(path.glob("*"), path.glob("*/*")) if file.is_file())
    if not path.exists():
        raise FileNotFoundError(f"There is no folder or archive at {str(path)!r}.")
    if path.suffix.lower() == ".zip":
        zipped = stack.enter_context(zipfile.ZipFile(path))
        return ((PurePath(name), partial(zipped.open, name)) for name in zipped.namelist())
    if not tarfile.is_tarfile(path):
        raise ValueError(f"{str(path)!r} is not a whole study. Pass the study's folder, or its .tar.gz or .zip.")
    tar = stack.enter_context(tarfile.open(path))  # noqa: SIM115
    return ((PurePath(member.name), partial(tar.extractfile, member)) for member in tar if member.isfile())


def _read_meta(opener: Opener, encoding: str) -> dict[str, str]:
    """Read lines of `key: value`. The free text among them is not used, so its encoding does not matter."""
    with opener() as file:
        lines = file.read(_MOST_META_BYTES).decode(encoding, errors="replace").splitlines()
    pairs = (line.partition(":") for line in lines)
    return {key.strip('\t "').lower(): value.strip('\t "') for key, _, value in pairs}


def _study_folder(
    members: Mapping[PurePath, Opener], metas: Mapping[PurePath, Mapping[str, str]], path: Path
) -> StudyFolder:
    """Return the tables of the topmost folder with data files; those below it hold case lists and normal tissue."""
    tables = [member for member in members if _TABLE.fullmatch(member.name) and member not in metas]
    folders = {table.parent for table in tables if "data_" in table.name.lower()} | {meta.parent for meta in metas}
    if not folders:
        raise ValueError(
            f"{str(path)!r} is not a cBioPortal study: it has no file such as 'data_clinical_patient.txt'. "
            f"It holds {quoted(member.name for member in sorted(members))}."
        )
    top = sorted(folder for folder in folders if folders.isdisjoint(folder.parents))
    if len(top) > 1:
        raise ValueError(f"{str(path)!r} holds several studies: {quoted(top)}. Pass the folder of one.")
    # Looked up among the members, so that no `data_filename` leads out of the study.
    named = {top[0] / meta["data_filename"]: meta for file, meta in metas.items() if file.parent == top[0]}
    found = sorted(
        {table for table in tables if table.parent == top[0]}
        | {table for table in named if table in members and top[0] in table.parents}
    )
    return StudyFolder(
        [StudyFile(table.relative_to(top[0]).as_posix(), members[table], named.get(table, {})) for table in found],
        [meta for table, meta in named.items() if table not in members],
    )


@dataclass(frozen=True)
class Role:
    """A kind of table, as patterns of its meta file's `genetic_alteration_type` and `datatype`, and of its name."""

    declared: str
    name: str

    def is_in(self, meta: Mapping[str, str]) -> bool:
        text = " ".join(meta.get(key, "") for key in ("genetic_alteration_type", "datatype", "stable_id"))
        return bool(re.match(self.declared, text, re.IGNORECASE))

    def tables(self, study: StudyFolder) -> list[StudyFile]:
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
