"""The usual spellings of the expressions' names."""

import re
import unicodedata

_SPELLINGS = {  # in the order of CK+'s codes
    "neutral": ("neutrality",),
    "anger": ("angry",),
    "contempt": ("contemptuous",),
    "disgust": ("disgusted",),
    "fear": ("fearful", "afraid", "scared"),
    "happiness": ("happy", "joy"),
    "sadness": ("sad",),
    "surprise": ("surprised",),
}
EXPRESSIONS = tuple(_SPELLINGS)
_USUAL = {spelling: name for name, others in _SPELLINGS.items() for spelling in others}


def class_key(name: object) -> str:
    """Reduce a class's name to a form that its usual spellings share, to match the classes of two sets.

    Signs count, so `A+` and `A-` stay apart. Case does not, so match equal names first: one set may hold `Aa` and `aa`.
    """
    words = re.sub(r"\s+|_|(?<=[^\W\d])-(?=[^\W\d])", " ", unicodedata.normalize("NFKC", str(name)).casefold())
    key = re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(words.split()))
    return _USUAL.get(key, key)
