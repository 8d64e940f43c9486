"""From what is typed or pasted into the search field to the names of features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from .._messages import quoted

_SEPARATORS = r""",;\t\r\n"'`\u2018\u2019\u201c\u201d"""
_ENDS = _SEPARATORS + r"\[\](){}"
# All that is passed over in silence: an assignment, a call, R's "[8]" before a line, and the keywords of a repr.
_SYNTAX = (
    r"^[\w.]+ *(?:=|<-)(?= *[\w.]*[\[({])|(?:c|index|array|(?:np|pd)\.\w+)\(|\[\d+\](?= +\S)"
    r"|(?:dtype|name|length)=(?:'[^']*'|\w+)"
)
_FACTOR_NUMBER = re.compile(r"[a-z]\d+(?= )")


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
    phrases = {name.casefold(): name for name in features if " " in name}
    numbered = {number[0]: name for phrase, name in phrases.items() if (number := _FACTOR_NUMBER.match(phrase))}

    def inside(piece: str) -> list[str]:
        return [name for phrase, name in phrases.items() if f" {piece.casefold()} " in f" {phrase} "]

    found, text = Found(), text.strip()
    is_whole = text.casefold() in by_letters or inside(text)
    pieces = [text] if is_whole else _pieces(text, known, has_phrases=bool(phrases)) or [text]
    # "F3" is a gene too, and means the factor "F3 INS IAPP" only among factors.
    are_factors = all(piece.casefold() in numbered or piece.casefold() in phrases for piece in pieces)
    for piece in pieces:
        letters = piece.casefold()
        spellings = by_letters.get(letters, [])
        if are_factors and letters in numbered:
            names = [numbered[letters]]
        else:
            # Words from a name stand for it only on their own: in a list, they are a gene that the data lacks.
            names = [piece] if piece in spellings else spellings or (inside(piece) if len(pieces) == 1 else [])
        if len(names) == 1:
            found.names += names
        else:
            found.rest[piece] = names
    return found


def _pieces(text: str, known: Sequence[str], *, has_phrases: bool) -> list[str]:
    """Split a list as Python, R or a spreadsheet writes it, but never inside a `known` name."""
    # Where names have spaces, a list with other separators is not split at them.
    ends = _ENDS if has_phrases and re.search(f"[{_SEPARATORS}]", text) else _ENDS + r"\s"
    letters = text.casefold()
    awkward = [name for name in known if name.casefold() in letters and re.search(rf"[{_ENDS}\s]", name)]
    whole = "|".join(map(re.escape, sorted(awkward, key=len, reverse=True))) or "(?!)"
    token = rf"((?:{whole})(?= *(?:[{ends}]|$)))|{_SYNTAX}|([^\s{ends}](?:[^{ends}]|\b'\b)*)"
    return [piece for groups in re.findall(token, text, re.IGNORECASE) if (piece := "".join(groups).strip())]
