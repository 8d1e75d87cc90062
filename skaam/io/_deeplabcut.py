"""DeepLabCut's CSV: header rows for the scorer, the individuals if several, the body parts and the axes."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ._locate import is_file
from ._records import Record, check_point_count
from ._table import Table, text_in
from ._text import Decimals


def is_header(cells: list[str]) -> bool:
    return len(cells) > 2 and cells[0].lower() == "scorer"


def parse(table: Table) -> Iterator[Record]:
    rows = table.rows(len(table.header))
    titles: dict[str, list[str]] = {}
    for _, cells in rows:
        titles[cells[0].strip().lower()] = [cell.strip() for cell in cells]
        if "coords" in titles or len(titles) > 2:
            break
    if not {"bodyparts", "coords"} <= titles.keys():
        raise ValueError("expected DeepLabCut's rows 'bodyparts' and 'coords' below 'scorer'")
    animals = _columns(titles)
    first_point = min(column for parts in animals.values() for pair in parts.values() for column in pair)
    decimals, is_found = Decimals(table.separator), "likelihood" in map(str.lower, titles["coords"])
    for number, cells in rows:
        image = _image(table, [text_in(cells, column) or "" for column in range(first_point)])
        row = Record(None, image, is_found=is_found, place=f"line {number}")
        records = []
        for animal, parts in animals.items():
            points = decimals.parse([cells[column] for pair in parts.values() for column in pair], number)
            if not np.isnan(points).all():
                records.append(row._replace(points=points.reshape(-1, 2), point_names=tuple(parts), specimen=animal))
        yield from records or [row]
    decimals.check()


def _columns(titles: dict[str, list[str]]) -> dict[str | None, dict[str, list[int]]]:
    """Return the columns of x and y by animal and body part."""
    found: dict[str | None, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    individuals = titles.get("individuals", [None] * len(titles["coords"]))
    for column, (animal, part, axis) in enumerate(
        zip(individuals, titles["bodyparts"], titles["coords"], strict=False)
    ):
        if axis.lower() in ("x", "y", "z") and found[animal][part].setdefault(axis.lower(), column) != column:
            raise ValueError(f"two columns hold the {axis} of {part!r}")
    if len(found) > 1:
        found.pop("single", None)  # DeepLabCut's name for fixed points of the scene
    if not found or any(axes.keys() != {"x", "y"} for parts in found.values() for axes in parts.values()):
        raise ValueError("expected an x and a y for each body part. skaam takes 2-D landmarks, not 3-D")
    check_point_count(max(map(len, found.values())), "the header")
    return {animal: {part: [at["x"], at["y"]] for part, at in parts.items()} for animal, parts in found.items()}


def _image(table: Table, route: list[str]) -> str | None:
    """Names start at the project's folder, but the images lie beside the table. A video's rows have numbers."""
    name = "/".join(route).replace("\\", "/")
    *folders, file = name.split("/")
    if not name or name.isdigit():
        return None
    folder = table.path.absolute().parent
    is_beside = folders[-1:] == [folder.name] or (is_file(folder / file) and not is_file(folder / name))
    return file if is_beside else name
