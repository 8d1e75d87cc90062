"""Text for people to read."""

import unicodedata
from collections.abc import Mapping, Sequence


def printable(text: str) -> str:
    """Spell out what a terminal would obey or UTF-8 cannot hold: a file's name may have any of it."""
    return text if text.isprintable() else "".join(c if _is_harmless(c) else ascii(c)[1:-1] for c in text)


def _is_harmless(character: str) -> bool:
    """Besides what Python prints, let through spaces of any width, and the joiners that Persian and emoji need."""
    return character.isprintable() or unicodedata.category(character) == "Zs" or character in "\u200c\u200d"


def aligned(table: Sequence[Sequence[str]], n_left: int = 1) -> str:
    """Lay out a table, with the first `n_left` columns to the left and the others to the right."""
    rows = [[printable(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(widths[i]) if i < n_left else cell.rjust(widths[i]) for i, cell in enumerate(row))
        for row in rows
    )


def ranked(probabilities: Mapping[str, float], count: int | None = None) -> str:
    """Give "happy 83%, disgust 9%, …"."""
    names = sorted(probabilities, key=lambda name: -probabilities[name])[:count]
    return ", ".join(f"{name} {probabilities[name]:.0%}" for name in names)
