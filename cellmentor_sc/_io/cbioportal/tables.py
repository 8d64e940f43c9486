"""Parsing cBioPortal's clinical and expression tables, also after a spreadsheet has saved them."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO

import numpy as np
import pandas as pd

from ..._messages import quoted
from .files import StudyFile
from .values import MISSING, decimal_mark, measurements, typed

PATIENT_ID = "PATIENT_ID"
SAMPLE_ID = "SAMPLE_ID"

_GENE_COLUMNS = ("HUGO_SYMBOL", "ENTREZ_GENE_ID")
# What a spreadsheet calls a line or a column that it has worked out. "MAX" is a gene.
_SUMMARIES = {"TOTAL", "TOTALS", "GRAND_TOTAL", "SUBTOTAL", "SUM", "AVERAGE", "MEAN", "MEDIAN"}
_SEPARATORS = "\t,;|"
_LINES_BEFORE_HEADER = 100


@dataclass(frozen=True)
class Expression:
    """Genes x samples, a row for each line that was wanted, and the lines and columns that are neither."""

    values: pd.DataFrame
    n_unnamed: int
    summaries: list[str]


def read_clinical(file: StudyFile, id_column: str, encoding: str) -> pd.DataFrame:
    """Return one row for each id, indexed by the id in upper case, with numbers as numbers."""
    with _table(file, [id_column], encoding) as (header, rows):
        table = pd.DataFrame([fields for _, fields in rows], columns=list(map(_attribute, header)), dtype=object)
    if table.empty:
        raise ValueError(f"{file.name!r} has a header but no rows. Download it again.")
    mark = decimal_mark(table.to_numpy().flat)
    table = table.mask(table.map(str.upper).isin(MISSING)).dropna(subset=id_column).drop_duplicates()
    table.index = pd.Index([name.upper() for name in table[id_column]], dtype=object)
    if table.index.has_duplicates:
        raise ValueError(
            f"{file.name!r} has rows that differ for the same {id_column}: "
            f"{quoted(table[id_column][table.index.duplicated()])}. Keep one row for each."
        )
    attributes = table.columns.difference([PATIENT_ID, SAMPLE_ID])
    return table.assign(**{name: typed(table[name], mark) for name in attributes})


def read_expression(file: StudyFile, genes: Collection[str] | None, encoding: str) -> Expression:
    """Return the lines of `genes`, in any letter case, or all lines. Only those are turned into numbers."""
    wanted = None if genes is None else {gene.upper() for gene in genes}
    names, values, n_unnamed = [], [], 0
    with _table(file, _GENE_COLUMNS, encoding) as (header, rows):
        attributes = list(map(_attribute, header))
        name_at = next(attributes.index(column) for column in _GENE_COLUMNS if column in attributes)
        summaries = list(filter(_is_summary, header))
        samples_at = [at for at, name in enumerate(attributes) if name not in _GENE_COLUMNS and not _is_summary(name)]
        for line, fields in rows:
            name = fields[name_at]
            if name.upper() in MISSING:
                n_unnamed += 1
            elif wanted is None or name.upper() in wanted:
                if _is_summary(name):
                    summaries.append(name)
                    continue
                names.append(name)
                values.append(measurements([fields[at] for at in samples_at], f"Line {line:,} of {file.name!r}"))
    matrix = np.array(values, dtype=np.float32).reshape(len(names), len(samples_at))
    matrix[np.isinf(matrix)] = np.nan
    return Expression(pd.DataFrame(matrix, names, [header[at] for at in samples_at], copy=False), n_unnamed, summaries)


@contextmanager
def _table(
    file: StudyFile, id_columns: Collection[str], encoding: str
) -> Iterator[tuple[list[str], Iterator[tuple[int, list[str]]]]]:
    """Open a table: the names of its columns, and each row's line number and fields."""
    try:
        with io.TextIOWrapper(file.open(), encoding=encoding, newline="") as text:
            n_read, header, separator = _find_header(text, id_columns, file.name)
            named = [name for name in header if name]
            if repeated := [name for name, count in Counter(map(str.upper, named)).items() if count > 1]:
                raise ValueError(f"{file.name!r} has more than one column {quoted(repeated)}. Keep one of each.")
            yield named, _rows(text, separator, header, n_read, file.name)
    except UnicodeError as error:
        raise ValueError(
            f"{file.name!r} is not {encoding} text. Save it as UTF-8, or pass its `encoding=`: Excel writes 'cp1252' "
            "for text and CSV files, and 'utf-16' for Unicode text."
        ) from error
    except csv.Error as error:
        raise ValueError(f"{file.name!r} is not a table ({error}). Look for a quote that is never closed.") from error


def _find_header(text: IO[str], id_columns: Collection[str], name: str) -> tuple[int, list[str], str]:
    """Read up to the line that names an id column, and return its number, its fields and their separator."""
    first = ""
    for number, line in enumerate(islice(text, _LINES_BEFORE_HEADER), start=1):
        first = first or line.strip()
        for separator in _SEPARATORS:
            fields = [field.strip() for field in next(csv.reader([line], delimiter=separator), [])]
            if (
                sum(map(bool, fields)) > 1
                and not _is_comment(fields)
                and set(map(_attribute, fields)) & set(id_columns)
            ):
                return number, fields, separator
    advice = " It is a Git LFS pointer: run `git lfs pull`." if "git-lfs" in first else ""
    raise ValueError(
        f"{name!r} has no header line with a column {' or '.join(id_columns)} beside other columns. "
        f"It starts with {first[:60]!r}.{advice}"
    )


def _rows(text: IO[str], separator: str, header: list[str], n_read: int, name: str) -> Iterator[tuple[int, list[str]]]:
    named = [position for position, column in enumerate(header) if column]
    width = named[-1] + 1
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    for raw in reader:
        fields = list(map(str.strip, raw))
        if not any(fields) or _is_comment(fields) or fields == header:
            continue
        if len(fields) < width or any(fields[width:]):
            raise ValueError(
                f"Line {n_read + reader.line_num:,} of {name!r}, which starts with {fields[0][:30]!r}, has "
                f"{len(fields):,} fields where the header has {width:,}. Mend or remove it, or, if the file is cut "
                "short, download it again."
            )
        yield n_read + reader.line_num, [fields[position] for position in named]


def _is_comment(fields: list[str]) -> bool:
    return fields[0].startswith("#") and fields[0].upper() not in MISSING


def _is_summary(name: str) -> bool:
    return _attribute(name).rstrip(":") in _SUMMARIES


def _attribute(name: str) -> str:
    """Spell a column's name as cBioPortal does, which h5ad can also store."""
    return re.sub(r"[\s/]+", "_", name.upper())
