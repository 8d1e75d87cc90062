"""The usual spellings of the names of classes."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

from ..io._table import column_key
from ._listing import warn_about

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
_OTHER_EXPRESSIONS = re.compile("(smil|frown|laugh|cry)(e|s|es|ing)?")
_GENOTYPE = re.compile(r"(([a-z])\2)+", re.IGNORECASE)


def class_key(name: object) -> str:
    """Reduce a class's name to a form that its usual spellings share, to match the classes of two sets.

    Signs count, so `A+` and `A-` stay apart. Case does not, so match equal names first: one set may hold `Aa` and `aa`.
    """
    words = re.sub(r"\s+|_|(?<=[^\W\d])-(?=[^\W\d])", " ", unicodedata.normalize("NFKC", str(name)).casefold())
    key = re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(words.split()))
    return _USUAL.get(key, key)


def names_an_expression(name: str) -> bool:
    words = re.findall("[a-z]+", name.lower())
    return any(class_key(word) in EXPRESSIONS or _OTHER_EXPRESSIONS.fullmatch(word) for word in words)


def commonest_spellings(names: Sequence[str], key: Callable[[str], Hashable]) -> list[str]:
    """Spell all the names that share a key as most of them are spelled."""
    counts = Counter(names)
    usual: dict[Hashable, str] = {}
    spelling = {name: usual.setdefault(key(name), name) for name, _ in counts.most_common()}
    return [spelling[name] for name in names]


def as_classes(labels: Sequence[str], source: object) -> list[str]:
    """Make one class of labels in a set that plainly mean the same, and warn of those that only may."""
    labels = commonest_spellings(labels, _plain_form)
    spellings = defaultdict(list)
    for label in sorted(set(labels)):
        spellings[column_key(class_key(label)) or label].append(label)
    twins = [" and ".join(forms) for forms in spellings.values() if len(forms) > 1]
    warn_about(twins, f"{source} has classes whose names differ only in spelling, which are kept apart")
    return labels


def _plain_form(label: str) -> Hashable:
    """`Happy` is `happiness`, `Cat` is `cat` and `07` is `7`; but `joy` may be another class, and `Aa` is not `aa`."""
    key = class_key(label)
    if key.isdecimal():
        return key.lstrip("0")
    has_a_word = any(len(word) > 2 and not _GENOTYPE.fullmatch(word) for word in re.findall(r"[^\W\d]+", key))
    return (key, label[0].casefold()) if has_a_word else unicodedata.normalize("NFC", label)
