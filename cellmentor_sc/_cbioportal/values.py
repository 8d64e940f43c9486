"""Reading the fields of a cBioPortal table as numbers, with the decimal mark that the table itself shows."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from .._data.missing import MISSING_MARKS
from .._messages import quoted

MISSING = frozenset(mark.upper() for mark in MISSING_MARKS)
TEXT, NUMBER = "STRING", "NUMBER"

# A number whose mark cannot be a thousands separator, as it could be in 1,234 or 1.234.
_DECIMAL = re.compile(r"[-+−]?(?![1-9]\d{0,2}[.,]\d{3}$)\d*(?P<mark>[.,])\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,\s]\d{3})+(\.\d+)?")
_CODE = re.compile(r"0\d|[-+\d.eE]*_[-+\d._eE]*$")
_BOUND = re.compile(r"[<>≤≥]=?\s*[\d.,]+|[\d.,]+\+")
_FORMULA_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
_MOST_CODES = 20


def decimal_mark(texts: Iterable[str]) -> str | None:
    """Return the commoner of the point and the comma, or `None` if no number shows which it is."""
    marks = Counter(number["mark"] for text in texts if (number := _DECIMAL.fullmatch(text)))
    return max(".,", key=marks.__getitem__) if marks else None


def line_mark(texts: list[str]) -> str | None:
    """Return the mark that a line's numbers are read with, or `None` if they have none."""
    line = "".join(texts)
    return decimal_mark(texts) if "," in line else "." if "." in line else None


def measurements(texts: list[str], samples: list[str], where: str) -> np.ndarray:
    """Return one gene's values, with NaN for missing ones."""
    # Nearly every line is plain numbers, which numpy reads several times as fast.
    with suppress(ValueError):
        return np.array(texts, dtype=np.float32)
    mark = decimal_mark(texts)
    with suppress(ValueError):
        return _numbers(texts, mark).astype(np.float32)
    at = next(at for at, text in enumerate(texts) if not _is_number(text, mark))
    raise ValueError(
        f"{where} has {texts[at][:30]!r} in the column {samples[at]!r}. Write numbers as 1234.5, and missing values "
        "as NA."
    )


def typed(column: pd.Series, mark: str | None, datatype: str) -> tuple[pd.Series, list[str]]:
    """Return a clinical column as numbers if all of it is and it is not declared as text, or else as categories.

    The notes name its odd values.
    """
    notes = []
    if (failed := column.isin(_FORMULA_ERRORS)).any():
        notes.append(
            f"has a spreadsheet's errors, which were read as missing values: {quoted(column[failed].unique())}"
        )
        column = column.mask(failed)
    known = column.dropna()
    mark = decimal_mark(known) or mark
    # Python would read the codes 007 and 1_2 as numbers.
    texts = (text for text in set(known) if not _CODE.match(text) or (datatype == NUMBER and "_" not in text))
    is_number = known.isin([text for text in texts if _is_number(text, mark)])
    numbers, others = pd.Series(_numbers(known[is_number], mark), known.index[is_number]), known[~is_number]
    if others.empty and datatype != TEXT:
        distinct = numbers[~known.duplicated()].dropna()
        if datatype != NUMBER and len(twins := known[distinct.index[distinct.duplicated(keep=False)]]):
            notes.append(f"has {quoted(twins)}, read as equal numbers. If they are codes, declare it as STRING")
        numbers = numbers.reindex(column.index)
        is_whole = (numbers % 1 == 0).all() and (numbers.abs() < 2**53).all()
        return numbers.astype(np.int64) if is_whole else numbers, notes
    if others.empty and numbers.nunique() > _MOST_CODES:
        notes.append("is declared as STRING, so it was kept as text. If it is a measurement, use `pandas.to_numeric`")
    if len(others) and _is_measured(numbers.dropna(), others):
        notes.append(
            f"is numbers but for {quoted(others.unique())}, so it was kept as text. Replace those, and use "
            "`pandas.to_numeric`"
        )
    # The commonest spelling of each word comes first.
    spellings = defaultdict(list)
    for text, _ in Counter(known).most_common():
        spellings[_word(text)].append(text)
    if varied := [text for texts in spellings.values() if len(texts) > 1 for text in texts]:
        notes.append(f"has values that differ only in letter case or spacing, and were made one: {quoted(varied, 8)}")
        column = column.map(lambda text: spellings[_word(text)][0], na_action="ignore")
    return column.astype("category"), notes


def _word(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split())


def _is_number(text: str, mark: str | None) -> bool:
    try:
        _numbers([text], mark)
    except ValueError:
        return False
    return True


def _is_measured(numbers: pd.Series, others: pd.Series) -> bool:
    """Tell a measurement with a few words in it from codes, such as the stages 1, 2, 3 and 4b."""
    if len(numbers) and others.str.fullmatch(_BOUND).any():
        return True
    are_codes = (numbers % 1 == 0).all() and numbers.nunique() <= min(_MOST_CODES, len(numbers) / 2)
    return len(numbers) >= len(others) and not are_codes and not others.str.match(_CODE).any()


def _numbers(texts: Iterable[str], mark: str | None) -> np.ndarray:
    """Read numbers and missing values; other text raises a ValueError that quotes it."""
    to_plain = str.maketrans("−,.", "-.,") if mark == "," else str.maketrans("−", "-")
    plain = ["nan" if text.upper() in MISSING else text.translate(to_plain) for text in texts]
    if mark is not None:
        plain = [re.sub(r"[,\s]", "", text) if _GROUPED.fullmatch(text) else text for text in plain]
    return np.array(plain, dtype=float)
