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
