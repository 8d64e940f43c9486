"""From what is typed or pasted into the search field to the names of features."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from .._messages import quoted

_QUOTED = re.compile(r"""(['"])(.+?)\1""")


@dataclass
class Found:
    """The `names` that were meant, and the `rest` of the text, each piece with the names that it might mean."""

    names: list[str] = field(default_factory=list)
    rest: dict[str, list[str]] = field(default_factory=dict)

    @property
    def complaint(self) -> str:
        """What to tell the user about the rest."""
        absent = [piece for piece, matches in self.rest.items() if not matches]
        unclear = [f"{piece!r} could mean {quoted(matches)}." for piece, matches in self.rest.items() if matches]
        return " ".join([f"The data has no feature named {', '.join(absent)}."] * bool(absent) + unclear)


def find_features(text: str, features: Sequence[str], known: Sequence[str]) -> Found:
    """Read one name or a list in any letter case. `known` holds the tree's `features` and the data's other genes."""
    by_letters: dict[str, list[str]] = {}
    for name in known:
        by_letters.setdefault(name.casefold(), []).append(name)
    # Only a name of several words, such as a factor's, can be given in part: KRT1 must not stand for KRT14.
    phrases = {name: name.casefold() for name in features if " " in name}

    def matches(piece: str) -> list[str]:
        letters = piece.casefold()
        spellings = by_letters.get(letters, [])
        # "F3" is a gene too, but beside a factor "F3 INS IAPP" it means that.
        return (
            [name for name, phrase in phrases.items() if f"{phrase} ".startswith(f"{letters} ")]
            or ([piece] if piece in spellings else spellings)
            or [name for name, phrase in phrases.items() if f" {letters} " in f" {phrase} "]
            or [name for name, phrase in phrases.items() if letters in phrase]
        )

    found, text = Found(), text.strip()
    for piece in [text] if text.casefold() in by_letters else _pieces(text):
        for word in [piece] if matches(piece) else piece.split():
            if len(names := [word] if word in features else matches(word)) == 1:
                found.names += names
            else:
                found.rest[word] = names
    return found


def _pieces(text: str) -> list[str]:
    """Split a list as Python, R or a spreadsheet writes it."""
    # What follows the brackets of `Index([...], dtype='object')` is no name.
    inside = re.search(r"\[(.*['\"].*)\]", text, re.DOTALL)
    if names := _QUOTED.findall(inside[1] if inside else text):
        return [name for _, name in names]
    return [piece for part in re.split(r"[,;\t\n]", text.strip("[]")) if (piece := part.strip())]
