"""Classes and splits from the names of folders."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from ._classes import names_an_expression
from ._listing import warn_about

_SPLITS = {
    "train": "train(ing)?",
    "val": "val(id(ation)?)?|dev|public[ _-]?test",
    "test": "(private[ _-]?)?test(ing)?",
    "eval": "eval(uation)?|hold[ _-]?out|held[ _-]?out",
}
_CONTAINER = re.compile(r"images?|imgs?|photos?|jpe?g|png|data|landmarks|annotations", re.IGNORECASE)
_DEEPLABCUT_FOLDER = "labeled-data"  # holds a folder for each video

Route = tuple[str, ...]


@cache
def split_named(name: str) -> str | None:
    """Return "train", "val", "test" or "eval" if a folder, a file or a cell is called so."""
    for split, words in _SPLITS.items():
        if re.fullmatch(rf"({words})([ _-]?(set|data|images|split|labels|[0-9]{{4}}))?", name, re.IGNORECASE):
            return split
    return None


def as_splits(names: Sequence[str | None]) -> list[str] | None:
    """Settle each face's split, or give None if the set has only one. A face outside any is for training."""
    kinds = set(names)
    usual = {None: "train", "eval": "val" if "test" in kinds else "test"}
    splits = [usual.get(name, str(name)) for name in names]
    return splits if len(set(splits)) > 1 else None


class Tree:
    """The folders between `root` and each of a set's files."""

    def __init__(self, root: Path, paths: Iterable[Path]) -> None:
        self._root = root
        depth = len(root.parts)
        self._routes = {path: path.parts[depth:-1] for path in paths if path.parts[:depth] == root.parts}
        self._splits: dict[Route, str] = {}
        self._children: dict[Route, set[str]] = defaultdict(set)
        for route in set(self._routes.values()):
            for level, name in enumerate(route):
                self._children[route[:level]].add(name)
                if split := split_named(name):
                    self._splits[route[: level + 1]] = split
        for train in [route for route, split in self._splits.items() if split == "train"]:
            for name in self._children[train[:-1]]:  # a folder beside `train` with the same classes is a split, too
                if self._inner_names(train) & self._inner_names((*train[:-1], name)):
                    self._splits.setdefault((*train[:-1], name), name)

    def _inner_names(self, route: Route) -> set[str]:
        return {name.casefold() for name in self._children.get(route, ())}

    def splits(self) -> dict[Path, str | None]:
        by_route = {
            route: next(filter(None, (self._splits.get(route[: level + 1]) for level in range(len(route)))), None)
            for route in set(self._routes.values())
        }
        return {path: by_route[route] for path, route in self._routes.items()}

    def labels(self, n_files: int) -> dict[Path, str]:
        """Label files by the first level of folders that tells them apart; give nothing if that makes no classes."""
        telling = {route: self._telling(route) for route in set(self._routes.values())}
        shared = len(os.path.commonprefix([names for names in telling.values() if names]))  # noqa: RUF071 (whole names)
        labels = {path: telling[route][shared] for path, route in self._routes.items() if len(telling[route]) > shared}
        if len(set(labels.values())) < 2:
            return {}
        if 2 * len(labels) <= n_files:
            warn_about(sorted(set(labels.values())), "Most images lie outside these folders, so they are not classes")
            return {}
        self._check_one_reading({route: names[shared:] for route, names in telling.items()})
        return labels

    def _telling(self, route: Route) -> Route:
        if _DEEPLABCUT_FOLDER in (self._root.name, *route):
            return ()
        return tuple(
            name
            for level, name in enumerate(route)
            if route[: level + 1] not in self._splits and not _CONTAINER.fullmatch(name)
        )

    def _check_one_reading(self, routes: dict[Route, Route]) -> None:
        """Refuse `ann/happy` beside `bob/happy`, where the inner folders may as well be the classes."""
        pairs = {names[:2] for names in routes.values() if len(names) > 1}
        outer, inner = (sorted({pair[level] for pair in pairs}) for level in (0, 1))
        if len(outer) < 2 or len(inner) < 2 or any(map(names_an_expression, outer)):
            return
        only_inner_are_numbered = _are_numbered(inner) and not _are_numbered(outer)
        if any(map(names_an_expression, inner)) or (len(pairs) > len(inner) and not only_inner_are_numbered):
            route, names = min(item for item in routes.items() if len(item[1]) > 1)
            first = route.index(names[0])
            by_outer, by_inner = (
                f"'^{'[^/]+/' * level}([^/]+)/'" for level in (first, route.index(names[1], first + 1))
            )
            raise ValueError(
                f"{self._root}: the classes may be the outer folders ({', '.join(outer[:4])}) or those inside them "
                f"({', '.join(inner[:4])}). Choose with label_pattern={by_outer} or label_pattern={by_inner}. "
                "If the other level holds people, give its pattern as subject_pattern."
            )


def _are_numbered(names: list[str]) -> bool:
    return all(re.search("[0-9]", name) for name in names)
