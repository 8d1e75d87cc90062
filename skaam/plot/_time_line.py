"""The rows of a video, over time."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._core.jit import Floats
from ._axes import axes_or_new

_LANE_GAP = 0.3  # between two people's lanes, in lane heights
_MOST_LANES = 20


def time_line(
    rows: Iterable[Mapping[str, Any]] | Any,
    columns: str | Sequence[str] | None = None,
    *,
    face: int | Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw classes or actions over the time of a video, in one lane for each person.

    A line breaks where its person has no result.

    Parameters
    ----------
    rows : iterable of dict, or DataFrame
        The rows of one video, as `analyze` yields them or as pandas reads them from the CSV file of `skaam predict`.
    columns : str or list of str, optional
        The columns or classes to draw, such as `["smile", "blink_left"]` or `"yaw"`. They share one scale. The
        default is the probability of every class, or the confidence if the model has no classes.
    face : int or list of int, optional
        The `face` numbers to draw. The default is all of them, and the most is 20.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    See Also
    --------
    skaam.analyze : Read every face in photos and videos.

    Examples
    --------
    >>> from skaam import plot
    >>> rows = [{"time": frame / 25, "frame": frame, "face": 0, "smile": frame / 50} for frame in range(50)]
    >>> plot.time_line(rows, "smile").get_xlabel()
    'time (s)'
    """
    rows = rows.to_dict("records") if hasattr(rows, "to_dict") else rows
    names, table = _numbers(rows, [columns] if isinstance(columns, str) else columns)
    frames, times, faces, values = table[:, 0], table[:, 1], table[:, 2], table[:, 3:]
    people = _people(faces, face)
    shown = values[np.isin(faces, people)]
    low, high = float(np.floor(np.nanmin(shown, initial=0))), float(np.ceil(np.nanmax(shown, initial=1)))
    ax = axes_or_new(ax, (10, 1.2 + 1.3 * len(people)))
    _, firsts, places = np.unique(frames, return_index=True, return_inverse=True)
    bottoms = -(high - low) * (1 + _LANE_GAP) * np.arange(len(people))
    for person, bottom in zip(people, bottoms, strict=True):
        lane = np.full((len(firsts), len(names)), np.nan)
        lane[places[faces == person]] = values[faces == person]
        ax.axhspan(bottom + low, bottom + high, color="0.95", linewidth=0)
        middle = bottom + (low + high) / 2
        ax.text(
            -0.05, middle, f"face {person}", rotation=90, ha="right", va="center", transform=ax.get_yaxis_transform()
        )
        lines = [ax.plot(times[firsts], bottom + line, ".-", color=f"C{i}", ms=2)[0] for i, line in enumerate(lane.T)]
    ax.set_yticks(np.add.outer(bottoms, [low, high]).ravel(), [f"{low:g}", f"{high:g}"] * len(people))
    labels = [name.removeprefix("p_").replace("$", r"\$") for name in names]
    ax.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set_xlabel("time (s)")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _numbers(rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None) -> tuple[list[str], Floats]:
    """Keep of each row only its frame, time and face, and the values to draw."""
    names: list[str] = []
    table, videos = [], set()
    for row in rows:
        if _number(row.get("time")) >= 0:
            names = names or _names(row, columns)
            videos.add(row.get("image"))
            is_result = not (isinstance(row.get("error"), str) and row["error"])
            values = [_number(row[name]) if is_result else np.nan for name in names]
            table.append([_number(row.get("frame", row["time"])), _number(row["time"]), _number(row["face"]), *values])
    if not table:
        raise ValueError("Expected the rows of a video, but got none with a time. An iterator runs only once.")
    if len(videos) > 1:
        raise ValueError(f"The rows are of {len(videos)} videos. Keep those of one, by the column 'image'.")
    return names, np.array(table)


def _number(value: Any) -> float:
    return float(value) if isinstance(value, Real) or (isinstance(value, str) and value) else np.nan


def _names(row: Mapping[str, Any], columns: Sequence[str] | None) -> list[str]:
    if columns is None:
        return [name for name in row if name.startswith("p_")] or ["confidence"]
    names = [f"p_{name}" if name not in row and f"p_{name}" in row else name for name in columns]
    known = [name for name in row if not name[-1].isdigit() and name not in ("image", "label", "error")]
    if not names or any(name not in row or name in ("image", "label", "error") for name in names):
        raise ValueError(f"Expected columns of numbers, such as {', '.join(known)}; but got {list(columns)}.")
    return names


def _people(faces: Floats, wanted: int | Sequence[int] | None) -> list[int]:
    present = np.unique(faces[~np.isnan(faces)]).astype(int).tolist()
    people = present if wanted is None else np.atleast_1d(wanted).tolist()
    if not people or not set(people) <= set(present):
        raise ValueError(
            f"Expected some of the rows' faces, {present}, but got {wanted}." if present else "No row has a face."
        )
    if len(people) > _MOST_LANES:
        raise ValueError(f"The rows have {len(people)} faces. Choose up to {_MOST_LANES} with face=.")
    return people
