"""Words for the user: log lines, warnings, and the names and numbers inside them.

`warn` is for a result that may be wrong or incomplete until the user acts. `inform` is for what a call decided or did,
and asks for nothing. Each is said once a call, on the calling thread.
"""

import logging
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class _Console(logging.Handler):
    """Shows the log, unless the program has handlers of its own, which would show each line twice."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers:
            # A notebook paints stderr red, and a script's stdout may be a pipe.
            print(self.format(record), file=sys.stdout if "ipykernel" in sys.modules else sys.stderr)


logger = logging.getLogger("cellmentor_sc")
logger.addHandler(_Console())
logger.setLevel(logger.level or logging.INFO)


@dataclass(frozen=True)
class Transcript:
    """What a call has said, to store with its result. A `quiet` one keeps it from the user."""

    quiet: bool = False
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


_transcripts: ContextVar[tuple[Transcript, ...]] = ContextVar("transcripts", default=())


@contextmanager
def transcribed(*, quiet: bool = False) -> Iterator[Transcript]:
    """Collect what this thread says, whatever the logger's level and the filters of warnings."""
    transcript = Transcript(quiet)
    token = _transcripts.set((transcript,) if quiet else (*_transcripts.get(), transcript))
    try:
        yield transcript
    finally:
        _transcripts.reset(token)


def _is_shown(kind: str, message: str) -> bool:
    for transcript in _transcripts.get():
        getattr(transcript, kind).append(message)
    return not any(transcript.quiet for transcript in _transcripts.get())


def inform(message: str) -> None:
    """Say in one line what was decided or done. It shows by default, and the logger's level silences it."""
    if _is_shown("notes", message):
        logger.info(message)


def warn(message: str) -> None:
    """Warn, pointing at the user's own line."""
    if not _is_shown("warnings", message):
        return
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
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('ch') else 's'}"


def listed(names: Collection[str], limit: int = 30) -> str:
    """Count some names, and give the first."""
    return f"{len(names):,}: {quoted(names, limit)}"


def p_text(p_value: float) -> str:
    """Write a p-value with its sign, as in `'p = 0.024'`."""
    return "p < 1e-16" if p_value < 1e-16 else f"p = {p_value:.2g}"


def number_text(value: float, digits: int = 3) -> str:
    """Write a number to some significant digits, but never round its whole part: 2455 is `'2,455'`."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:z.{digits}g}"
