"""Parsing cBioPortal's clinical and expression tables."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._data.missing import is_missing_mark
from .._messages import quoted
from .files import StudyFile
from .text import attribute, open_table
from .values import MISSING, TEXT, decimal_mark, line_mark, measurements, typed

PATIENT_ID = "PATIENT_ID"
SAMPLE_ID = "SAMPLE_ID"
SYMBOL = "Hugo_Symbol"
ENTREZ_ID = "Entrez_Gene_Id"

_GENE_COLUMNS = (attribute(SYMBOL), attribute(ENTREZ_ID))
# What a spreadsheet calls a line or a column that it has worked out. "MAX" is a gene.
_SUMMARIES = {"TOTAL", "TOTALS", "GRAND_TOTAL", "SUBTOTAL", "SUM", "AVERAGE", "MEAN", "MEDIAN"}
# A column with missing values is often saved as decimals, and 0 stands for no id.
_ENTREZ_ID = re.compile(r"([1-9]\d*)([.,]0+)?")


@dataclass(frozen=True)
class ExpressionTable:
    """Genes x samples and the genes' two names, a row for each line that was wanted, and what is neither."""

    values: pd.DataFrame
    names: pd.DataFrame
    n_unnamed: int
    has_symbols: bool
    summaries: list[str]


def read_clinical(file: StudyFile | None, id_column: str, encoding: str) -> tuple[pd.DataFrame, list[str]]:
    """Return one row for each id, indexed by the id in upper case, and a note for each column with odd values."""
    if file is None:
        return pd.DataFrame(columns=[id_column]), []
    with open_table(file, [id_column], encoding) as (header, rows):
        table = pd.DataFrame([fields for _, fields in rows], columns=list(map(attribute, header)), dtype=object)
    if table.empty:
        raise ValueError(f"{file.name!r} has a header but no rows. Download it again.")
    datatypes = dict(zip(table.columns, header.values(), strict=True))
    mark = decimal_mark(table.loc[:, [datatype != TEXT for datatype in header.values()]].to_numpy().flat)
    table = table.mask(table.map(is_missing_mark)).dropna(subset=id_column).drop_duplicates()
    table.index = pd.Index([name.upper() for name in table[id_column]], dtype=object)
    if table.index.has_duplicates:
        raise ValueError(
            f"{file.name!r} has rows that differ for the same {id_column}: "
            f"{quoted(table[id_column][table.index.duplicated()])}. Keep one row for each."
        )
    names = table.columns.drop([PATIENT_ID, SAMPLE_ID], errors="ignore")
    columns = {name: typed(table[name], mark, datatypes[name]) for name in names}
    notes = [f"Column {name!r} {note}." for name, (_, said) in columns.items() for note in said]
    return table.assign(**{name: values for name, (values, _) in columns.items()}), notes


def read_expression(file: StudyFile, genes: Collection[str] | None, encoding: str) -> ExpressionTable:
    """Return the lines of `genes`, by symbol in any letter case or by Entrez id, or else all lines.

    A row is named as in `genes`, or else by its symbol, or else by its id. Only these lines are turned into numbers.
    """
    wanted = None if genes is None else {gene.upper(): gene for gene in genes}
    index, names, values, n_unnamed, has_symbols = [], [], [], 0, False
    first_lines: dict[str | None, int] = {}
    with open_table(file, _GENE_COLUMNS, encoding) as (header, rows):
        attributes = list(map(attribute, header))
        names_at = [attributes.index(column) if column in attributes else None for column in _GENE_COLUMNS]
        summaries = list(filter(_is_summary, header))
        samples_at = [at for at, name in enumerate(attributes) if name not in _GENE_COLUMNS and not _is_summary(name)]
        samples = list(np.array(list(header), dtype=object)[samples_at])
        for line, fields in rows:
            texts = ["" if at is None else fields[at] for at in names_at]
            if any(map(_is_summary, texts)):
                summaries += filter(_is_summary, texts if wanted is None else [])
                continue
            symbol = None if texts[0].upper() in MISSING else texts[0]
            entrez_id = number[1] if (number := _ENTREZ_ID.fullmatch(texts[1])) else None
            own = list(dict.fromkeys(filter(None, [symbol, entrez_id])))
            n_unnamed, has_symbols = n_unnamed + (not own), has_symbols or symbol is not None
            for name in own[:1] if wanted is None else [wanted[name.upper()] for name in own if name.upper() in wanted]:
                index.append(name)
                names.append((symbol, entrez_id))
                numbers = [fields[at] for at in samples_at]
                values.append(measurements(numbers, samples, f"Line {line:,} of {file.name!r}"))
                first_lines.setdefault(line_mark(numbers), line)
    if {".", ","} <= first_lines.keys():
        raise ValueError(
            f"Line {first_lines[',']:,} of {file.name!r} has decimal commas, so the points in line "
            f"{first_lines['.']:,} may mark thousands. Save all numbers in one form, as 1234.5."
        )
    matrix = np.array(values, dtype=np.float32).reshape(len(index), len(samples_at))
    matrix[np.isinf(matrix)] = np.nan
    frame = pd.DataFrame(matrix, index, samples, copy=False)
    return ExpressionTable(frame, pd.DataFrame(names, index, [SYMBOL, ENTREZ_ID]), n_unnamed, has_symbols, summaries)


def _is_summary(name: str) -> bool:
    return attribute(name).rstrip(":") in _SUMMARIES
