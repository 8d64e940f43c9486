"""Words for the user: the log, warnings, and lists of names inside messages."""

from __future__ import annotations

import logging
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

logger = logging.getLogger("cellmentor_sc")

_PACKAGE = str(Path(__file__).parent)


def warn(message: str) -> None:
    """Warn, pointing at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


def quoted(names: Iterable[object], limit: int = 5) -> str:
    """List the first few names, quoted, and count the rest."""
    shown = [repr(str(name)) for name in names]
    rest = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest if shown else "none"


def counted(number: int, noun: str) -> str:
    """Put a number before a noun."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
