"""From a table's text to its header and rows, also after a spreadsheet or R has saved it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, TypeAlias

from .._messages import quoted
from .files import StudyFile
from .values import MISSING

Rows: TypeAlias = Iterator[tuple[int, list[str]]]

_SEPARATORS = "\t,;|"
_LINES_BEFORE_HEADER = 100
_MOST_CHARACTERS = 5_000_000
_MOST_LINES_IN_A_ROW = 100
_DATATYPE = re.compile(r'(?:^|[\t,;|])[ "#]*+(?:STRING|NUMBER|BOOLEAN)[ "]*+(?=[\t,;|]|$)', re.IGNORECASE)
_WRAPPED = re.compile(r'"((?:[^"]|"")*+)"')


def attribute(name: str) -> str:
    """Spell a column's name as cBioPortal does, which h5ad can also store."""
    return re.sub(r"[\s/]+", "_", name.upper())


@contextmanager
def open_table(file: StudyFile, id_columns: Collection[str], encoding: str) -> Iterator[tuple[dict[str, str], Rows]]:
    """Open a table: its columns with the datatype that each is declared as, and each row's line number and fields."""
    try:
        with io.TextIOWrapper(file.open(), encoding=encoding) as text:
            lines = _lines(text, file.name)
            header, datatypes, separator = _find_header(lines, id_columns, file.name)
            named = [name for name in header if name]
            if repeated := [name for name, count in Counter(map(attribute, named)).items() if count > 1]:
                raise ValueError(f"{file.name!r} has more than one column {quoted(repeated)}. Keep one of each.")
            yield (
                {name: datatypes.get(at, "") for at, name in enumerate(header) if name},
                _rows(lines, separator, header, file.name),
            )
    except UnicodeError as error:
        raise ValueError(
            f"{file.name!r} is not {encoding} text. Save it as UTF-8, or pass its `encoding=`: Excel writes 'cp1252' "
            "for text and CSV files, and 'utf-16' for Unicode text."
        ) from error


def _lines(text: IO[str], name: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(iter(lambda: text.readline(_MOST_CHARACTERS + 1), ""), start=1):
        if len(line) > _MOST_CHARACTERS:
            raise ValueError(
                f"Line {number:,} of {name!r} is longer than the limit of {_MOST_CHARACTERS:,} characters. "
                "The file is no table of a study, or has lost its line ends."
            )
        yield number, line.replace("\N{NO-BREAK SPACE}", " ")


def _find_header(
    lines: Iterator[tuple[int, str]], id_columns: Collection[str], name: str
) -> tuple[list[str], dict[int, str], str]:
    """Read up to the line that names an id column. Return its fields, their declared datatypes, and the separator."""
    first, declaration, mention = "", "", re.compile("|".join(id_columns).replace("_", r"[\s/_]++"), re.IGNORECASE)
    for _, line in islice(lines, _LINES_BEFORE_HEADER):
        first = first or line.strip()
        declaration = line if len(_DATATYPE.findall(line)) > 1 else declaration
        for separator in _SEPARATORS if mention.search(line) else "":
            fields = _split(line, separator) or [""]
            if sum(map(bool, fields)) > 1 and not _is_comment(fields) and set(map(attribute, fields)) & set(id_columns):
                declared = _split(declaration.upper().replace("#", ""), separator) or []
                # A column that was added or removed without its datatype has shifted the others.
                is_aligned = len(declared) <= len(fields) and not any(fields[len(declared) :])
                return fields, dict(enumerate(declared if is_aligned else [])), separator
    advice = " It is a Git LFS pointer: run `git lfs pull`." if "git-lfs" in first else ""
    raise ValueError(
        f"{name!r} has no header line with a column {' or '.join(id_columns)} beside other columns. "
        f"It starts with {first[:60]!r}.{advice}"
    )


def _rows(lines: Iterator[tuple[int, str]], separator: str, header: list[str], name: str) -> Rows:
    named = [position for position, column in enumerate(header) if column]
    width = named[-1] + 1
    for number, text in _records(lines, separator, width):
        fields = _split(text, separator, len(header))
        if (fields is None and text.startswith("#")) or fields == header:
            continue
        where = f"Line {number:,} of {name!r}, which starts with {text[:30]!r},"
        if fields is None:
            raise ValueError(f"{where} has a quote that is never closed, or the row after it is cut short. Mend it.")
        if not any(fields) or _is_comment(fields):
            continue
        if len(fields) < width or any(fields[width:]):
            raise ValueError(
                f"{where} has {len(fields):,} fields where the header has {width:,}. Mend or remove it, or, if the "
                "file is cut short, download it again."
            )
        yield number, [fields[position] for position in named]


def _records(lines: Iterator[tuple[int, str]], separator: str, width: int) -> Iterator[tuple[int, str]]:
    """Join the lines of a quoted cell that has line breaks. Two whole rows are never joined."""
    open_quote = re.compile(rf'(?:^|{re.escape(separator)}) *"(?:[^"]|"")*+\Z')
    start, text = next(lines, (0, ""))
    for number, line in lines:
        is_open = '"' in text and not text.startswith("#") and open_quote.search(text)
        is_small = number - start < _MOST_LINES_IN_A_ROW and len(text) < _MOST_CHARACTERS
        if is_open and is_small and min(text.count(separator), line.count(separator)) < width - 1:
            text += line
        else:
            yield start, text.rstrip("\n")
            start, text = number, line
    yield start, text.rstrip("\n")


def _split(text: str, separator: str, width: int | None = None) -> list[str] | None:
    """Return the fields of a row, or `None` if its quotes make no sense."""
    fields = list(map(str.strip, text.split(separator)))
    if '"' not in text:
        return fields
    # cBioPortal's own format has no quoting, so only a spreadsheet's quotes around a whole field are taken off.
    if separator == "\t" and width in {None, len(fields)} and "\n" not in text.rstrip():
        return [
            wrapped[1].replace('""', '"').strip() if (wrapped := _WRAPPED.fullmatch(field)) else field
            for field in fields
        ]
    try:
        return list(map(str.strip, next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True))))
    except csv.Error:
        return fields if separator == "\t" and "\n" not in text.rstrip() else None


def _is_comment(fields: list[str]) -> bool:
    return fields[0].startswith("#") and fields[0].upper() not in MISSING
