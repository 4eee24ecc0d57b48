"""Reads the release, the card, the driver and the CPU from the telling places of a log."""

import re
from collections.abc import Mapping, Sequence

from tfrevive.diagnose.evidence import Evidence
from tfrevive.diagnose.normalise import readable

Clues = Mapping[str, str]
"""By the names in clues.toml."""
Readers = Mapping[str, Sequence[str]]

# In characters. TensorFlow prints a card's name, its bus and then its capability.
_NAME_BEFORE_CAPABILITY = 130


def clues_around(readers: Readers, places: Sequence[Evidence]) -> dict[str, str]:
    """The earlier of the places count for more."""
    around = dict.fromkeys(evidence.surroundings for evidence in places)
    return _read(readers, "".join(f"{readable(text)}\n" for text in around))


def clues_for(readers: Readers, evidence: Evidence, general: Clues) -> dict[str, str]:
    """A fault's own line says which of several cards it is about."""
    own = _read(readers, f"{evidence.line}\n")
    clues = {**general, **own}
    if "card" not in own and clues.get("capability") != general.get("capability"):
        clues.pop("card", None)
    if "capability" not in own and clues.get("card") != general.get("card"):
        clues.pop("capability", None)
    if "capability" in clues or "card" in clues:
        clues.pop("capability asked for", None)
    # Alone, that changes no cure.
    return {} if clues.keys() == {"CUDA in use"} else clues


def _read(readers: Readers, text: str) -> dict[str, str]:
    found = {name: _values(expressions, text) for name, expressions in readers.items()}
    clues = {name: values[0][1] for name, values in found.items() if values}
    if len({value for _, value in found["capability"]}) > 1:
        # The oldest card is the one most likely to be at fault.
        end, clues["capability"] = min(found["capability"], key=lambda pair: float(pair[1]))
        names = [card for card in found["card"] if 0 <= end - card[0] <= _NAME_BEFORE_CAPABILITY]
        clues.pop("card", None)
        clues |= {"card": max(names)[1]} if names else {}
    return clues


def _values(expressions: Sequence[str], text: str) -> list[tuple[int, str]]:
    """Each with the position at which it ends."""
    return [
        (match.end(), ".".join(match.groups()))
        for expression in expressions
        for match in re.finditer(expression, text, re.IGNORECASE | re.ASCII)
    ]
