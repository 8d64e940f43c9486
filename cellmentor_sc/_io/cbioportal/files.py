"""Finding the files of a cBioPortal study, in a folder or an archive, which is never unpacked."""

from __future__ import annotations

import gzip
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any, TypeAlias

from ..._messages import quoted

Opener: TypeAlias = Callable[[], IO[bytes]]

_TABLE = re.compile(r"(?!\.|meta_).*\.(txt|tsv|csv)", re.IGNORECASE)
_PATIENTS = r"data_.*clinical_(data_)?patient"
_SAMPLES = r"data_.*clinical(_(data_)?sample|\.)"
_EXPRESSION = r"data_(?!.*(mirna|protein|rppa)).*(mrna|expression|rna_seq)"


@dataclass(frozen=True)
class StudyFile:
    """One table of a study."""

    name: str
    open: Opener


@dataclass(frozen=True)
class StudyFiles:
    """The tables that are read."""

    expression: StudyFile
    patients: StudyFile | None
    samples: StudyFile | None


@contextmanager
def open_study(path: Path, expression: str | None) -> Iterator[StudyFiles]:
    """Choose the files, which can be opened for as long as the context lasts."""
    try:
        with ExitStack() as stack:
            files = _study_folder(_members(path, stack), path)
            yield StudyFiles(_choose_expression(files, expression), _only(files, _PATIENTS), _only(files, _SAMPLES))
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{str(path)!r} is cut short or damaged ({error}). Download it again.") from error


def _members(path: Path, stack: ExitStack) -> dict[PurePath, Any]:
    if path.is_dir():
        return {file: partial(file.open, "rb") for file in [*path.glob("*"), *path.glob("*/*")] if file.is_file()}
    if not path.exists():
        raise FileNotFoundError(f"There is no folder or archive at {str(path)!r}.")
    if path.suffix.lower() == ".zip":
        zipped = stack.enter_context(zipfile.ZipFile(path))
        return {PurePath(name): partial(zipped.open, name) for name in zipped.namelist()}
    if not tarfile.is_tarfile(path):
        raise ValueError(f"{str(path)!r} is not a whole study. Pass the study's folder, or its .tar.gz or .zip.")
    tar = stack.enter_context(tarfile.open(path))  # noqa: SIM115
    return {PurePath(member.name): partial(tar.extractfile, member) for member in tar if member.isfile()}


def _study_folder(members: Mapping[PurePath, Opener], path: Path) -> list[StudyFile]:
    """Return the tables of the topmost folder with data files; those below it hold case lists and normal tissue."""
    tables = sorted(member for member in members if _TABLE.fullmatch(member.name))
    folders = {table.parent for table in tables if "data_" in table.name.lower()}
    if not folders:
        raise ValueError(
            f"{str(path)!r} is not a cBioPortal study: it has no file such as 'data_clinical_patient.txt'. "
            f"It holds {quoted(member.name for member in sorted(members))}."
        )
    top = sorted(folder for folder in folders if folders.isdisjoint(folder.parents))
    if len(top) > 1:
        raise ValueError(f"{str(path)!r} holds several studies: {quoted(top)}. Pass the folder of one.")
    return [StudyFile(table.name, members[table]) for table in tables if table.parent == top[0]]


def _matching(files: list[StudyFile], pattern: str) -> list[StudyFile]:
    return [file for file in files if re.search(pattern, file.name, re.IGNORECASE)]


def _only(files: list[StudyFile], pattern: str) -> StudyFile | None:
    found = _matching(files, pattern)
    if len(found) > 1:
        raise ValueError(f"{_names(found)} are the same clinical table. Keep only one in the study's folder.")
    return found[0] if found else None


def _choose_expression(files: list[StudyFile], name: str | None) -> StudyFile:
    if name is not None:
        found = [file for file in files if name in {file.name, PurePath(file.name).stem}]
        if not found:
            raise FileNotFoundError(f"`expression={name!r}` is not in the study, which holds {_names(files)}.")
        return found[0]
    found = _matching(files, _EXPRESSION)
    if not found:
        raise ValueError(
            "The study has no expression file, such as 'data_mrna_seq_v2_rsem.txt'. If one of these is a table of "
            f"genes by samples, pass its name as `expression=`: {_names(files)}."
        )
    best = min(map(_preference, found))
    found = [file for file in found if _preference(file) == best]
    if len(found) > 1:
        raise ValueError(f"The study has several expression profiles. Pass one as `expression=`: {_names(found)}.")
    return found[0]


def _preference(file: StudyFile) -> int:
    """Rank z-scores against diploid samples first, then against all samples, then the values themselves."""
    name = file.name.lower()
    if re.search("normals?(?![a-z])", name):
        return 3
    if not re.search("z.?score", name):
        return 2
    return 1 if "all_sample" in name else 0


def _names(files: list[StudyFile]) -> str:
    return quoted((file.name for file in files), 30)
