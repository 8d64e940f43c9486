"""Reading the fields of a cBioPortal table as numbers, with the decimal mark that the table itself shows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from ..._survival.coding import MISSING_MARKS

MISSING = frozenset(mark.upper() for mark in MISSING_MARKS)

# A number whose mark cannot be a thousands separator, as it could be in 1,234 or 1.234.
_DECIMAL = re.compile(r"[-+−]?(?![1-9]\d{0,2}[.,]\d{3}$)\d*(?P<mark>[.,])\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,\s]\d{3})+(\.\d+)?")


def decimal_mark(texts: Iterable[str]) -> str | None:
    """Return the commoner of the point and the comma, or `None` if no number shows which it is."""
    marks = Counter(number["mark"] for text in texts if (number := _DECIMAL.fullmatch(text)))
    return max(".,", key=marks.__getitem__) if marks else None


def measurements(texts: list[str], where: str) -> np.ndarray:
    """Return one gene's values, with NaN for gaps."""
    # Nearly every line is plain numbers, which numpy reads several times as fast.
    with suppress(ValueError):
        return np.array(texts, dtype=np.float32)
    try:
        return _numbers(texts, decimal_mark(texts)).astype(np.float32)
    except ValueError as error:
        raise ValueError(
            f"{where} has a value that is not a plain number ({error}). Write numbers as 1234.5, and gaps as NA."
        ) from None


def typed(column: pd.Series, mark: str | None) -> pd.Series:
    """Return a clinical column as numbers if all of it is, and otherwise as categories."""
    known = column.dropna()
    # Python would read the codes 007 and 1_2 as numbers.
    if any(re.match(r"0\d|.*_", text) for text in known):
        return column.astype("category")
    try:
        numbers = pd.Series(_numbers(known, mark), known.index).reindex(column.index)
    except ValueError:
        return column.astype("category")
    return numbers.astype(np.int64) if (numbers % 1 == 0).all() and (numbers.abs() < 2**53).all() else numbers


def _numbers(texts: Iterable[str], mark: str | None) -> np.ndarray:
    """Read numbers and gaps; other text raises a ValueError that quotes it."""
    to_plain = str.maketrans("−,.", "-.,") if mark == "," else str.maketrans("−", "-")
    plain = ["nan" if text.upper() in MISSING else text.translate(to_plain) for text in texts]
    if mark is not None:
        plain = [re.sub(r"[,\s]", "", text) if _GROUPED.fullmatch(text) else text for text in plain]
    return np.array(plain, dtype=float)
