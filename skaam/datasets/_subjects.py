"""Who is shown, and which photo shows them with a neutral face."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from .._faces import Face
from ._classes import class_key, commonest_spellings


def with_subjects(faces: Sequence[Face], subjects: Sequence[Hashable], paths: Sequence[Path]) -> list[Face]:
    """Give the faces their subjects, all or none. `S07`, `s7` and `S-7` are one person, or folds would share them."""
    unknown = [path for path, subject in zip(paths, subjects, strict=True) if subject is None]
    if len(unknown) == len(faces):
        return list(faces)
    if unknown:
        raise ValueError(
            f"{unknown[0]} has no subject, but {len(faces) - len(unknown)} of the {len(faces)} faces have one. "
            "Give every face a subject, or none: otherwise a person could be in both training and test folds."
        )
    names = commonest_spellings(list(map(str, subjects)), _subject_key)
    return [
        face if face.subject == name else replace(face, subject=name) for face, name in zip(faces, names, strict=True)
    ]


def _subject_key(name: str) -> tuple[str, ...]:
    words = re.findall(
        r"[0-9]+|[^\s0-9_.-]+", re.sub(r"^([0-9]+)\.0+$", r"\1", unicodedata.normalize("NFKC", name).casefold())
    )
    return tuple(word.lstrip("0") for word in words) or (name,)


def with_neutrals(faces: list[Face], labels: Sequence[str]) -> list[Face]:
    """Give each face its person's first photo in the class neutral, or their next if it is that photo.

    No face is its own neutral: a difference of exactly zero would give its class away.
    """
    neutral_names = {name for name in set(labels) if class_key(name) == "neutral"}
    calm = defaultdict(list)
    for face, label in zip(faces, labels, strict=True):
        if label in neutral_names and face.subject is not None:
            calm[face.subject].append(face)
    neutrals = (next((other for other in calm.get(face.subject, ()) if other is not face), None) for face in faces)
    return [replace(face, neutral=neutral) if neutral else face for face, neutral in zip(faces, neutrals, strict=True)]
