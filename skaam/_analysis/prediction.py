"""Read the faces in photos, folders and videos, as a stream of rows in which one bad file costs only its own."""

import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from .._faces import Face, FittedFace, public
from .._images import load_rgb
from .._locate.everyone import follow_everyone
from .._locate.tracking import OUT_OF_VIEW
from .._parallel import Workers, progress
from .._video import Frame, is_video, read_video
from .drawing import Drawer
from .inputs import Input, list_inputs
from .reader import Reader
from .rows import Row

_FRAMES_A_BATCH = 16  # a pipeline's overhead is that of several faces, so frames share it

_Tracked = tuple[Frame, dict[int, FittedFace]]


@public
def analyze(
    sources: Any,
    model: Any = None,
    *,
    largest: bool = False,
    cropped: bool = False,
    points: int | None = None,
    actions: bool = False,
    n_jobs: int | None = None,
) -> Iterator[dict[str, Any]]:
    """Read every face in photos, folders and videos, as `skaam predict` does.

    Parameters
    ----------
    sources : path, array, Pillow image or Face, or an iterable of them
        A path may be a photo, a video or a folder, which is searched to any depth. Each image in memory is a photo.
        A `Face` with a box is searched in that box alone.
    model : fitter, pipeline or search, optional
        A trained fitter, or a pipeline that starts with one, or a search such as `GridSearchCV` over either. The
        default is `load_pretrained("smile")`. It is never changed.
    largest : bool, default=False
        Whether to read only the largest face of a photo, and to follow only one person through a video.
    cropped : bool, default=False
        Whether each image is one face. Nothing is then detected, and every readable image gets a result.
    points : {68, 76}, optional
        Give the points of the ready landmark model that has this many. The classes are still those of `model`.
    actions : bool, default=False
        Whether to add the head pose and facial actions of `load_pretrained("actions")`.
    n_jobs : int, optional
        Threads for photos and for decoding video; -1 uses all cores. Results do not depend on it.

    Returns
    -------
    iterator of dict
        A row for each face, in the order of the sources, with the columns of the command's CSV file and unrounded
        values. `image` is the file's name, or the place in `sources` of an image in memory. A file or frame with no
        result has one row, whose `error` says why. A missing measure is NaN, and any other missing value is None.

    See Also
    --------
    Fitter.track : Follow one person through frames as they come, as from a camera.
    skaam.plot.time_line : Draw the rows of a video over time.

    Examples
    --------
    >>> from skimage.data import astronaut
    >>> from skaam import analyze
    >>> [(row["face"], row["label"]) for row in analyze(astronaut())]
    [(0, 'smiling')]
    """
    inputs = list_inputs(sources)
    reader = Reader(model, largest=largest, cropped=cropped, points=points, actions=actions)
    rows = predict(reader, inputs, Workers(n_jobs, verbose=False))
    return (dict(zip(reader.columns.names, reader.columns.values(row), strict=True)) for row in rows)


def predict(reader: Reader, inputs: Iterable[Input], workers: Workers, drawer: Drawer | None = None) -> Iterator[Row]:
    """Yield the rows in the order of the inputs. Workers read the photos; a video is followed here, frame by frame."""
    here = replace(workers, shared_memory=True)
    results = workers.map(partial(_read_photo, reader), inputs, "Reading")
    if drawer:
        results = replace(here, verbose=False).map(partial(_draw_photo, drawer), results)
    for source, rows in results:
        yield from _read_video(reader, source, here, drawer) if rows is None else rows


def _read_photo(reader: Reader, source: Input) -> tuple[Input, list[Row] | None]:
    """Give None for the rows of a video."""
    if source.error:
        return source, [Row(source.name, error=source.error)]
    try:
        if source.path and is_video(source.path):
            if any(face.box for face in source.faces):
                raise ValueError("it is a video, and a box can start a search only in a photo")
            return source, None
        return replace(source, faces=()), reader.read_photo(source.name, source.faces)
    except Exception as error:  # a decoder can raise anything on a damaged file, and the other files must go on
        return source, [Row(source.name, error=_cause(error, source))]


def _draw_photo(drawer: Drawer, result: tuple[Input, list[Row] | None]) -> tuple[Input, list[Row] | None]:
    source, rows = result
    if source.path and rows and any(row.points is not None for row in rows):
        drawer.save_photo(source.path, load_rgb(source.path), rows)
    return result


def _read_video(reader: Reader, source: Input, workers: Workers, drawer: Drawer | None) -> Iterator[Row]:
    assert source.path
    fault, n_frames, has_result = None, 0, False
    tracked = _follow(reader, read_video(source.path, workers.count))
    with (
        drawer.video(source.path) if drawer else nullcontext() as draw,
        progress(None, workers.verbose, "Frames") as bar,
    ):
        try:
            for batch in _batches(tracked):
                for (frame, _), rows in zip(batch, _read_frames(reader, source.name, n_frames, batch), strict=True):
                    has_result = has_result or any(not row.error for row in rows)
                    if draw:
                        draw(frame, rows)
                    yield from rows
                n_frames += len(batch)
                bar.update(len(batch))
        except (ValueError, ImportError) as error:
            fault = _cause(error, source)
    if fault or not has_result:
        yield Row(source.name, error=fault or "no face was found in it")


def _follow(reader: Reader, frames: Iterator[Frame]) -> Iterator[_Tracked]:
    if not reader.cropped:
        return follow_everyone(reader.locator, frames, reader.largest)
    return ((frame, dict(enumerate(reader.find(Face(frame.grey()))))) for frame in frames)


def _batches(tracked: Iterator[_Tracked]) -> Iterator[list[_Tracked]]:
    """The frames before the damage in a file come out before its error."""
    batch: list[_Tracked] = []
    try:
        for each in tracked:
            batch.append(each)
            if len(batch) == _FRAMES_A_BATCH:
                yield batch
                batch = []
    except ValueError:
        yield batch
        raise
    yield batch


def _read_frames(reader: Reader, name: str | int, first: int, batch: list[_Tracked]) -> Iterator[list[Row]]:
    blanks = [Row(name, first + place, time=frame.time) for place, (frame, _) in enumerate(batch)]
    numbered = [
        replace(blank, face=number) for blank, (_, faces) in zip(blanks, batch, strict=True) for number in faces
    ]
    rows = iter(reader.read(numbered, [face for _, faces in batch for face in faces.values()]))
    for blank, (_, faces) in zip(blanks, batch, strict=True):
        yield [next(rows) for _ in faces] or [replace(blank, error=OUT_OF_VIEW.reason)]


def _cause(error: Exception, source: Input) -> str:
    """Give the message without the file's name, which the row has."""
    message = str(error)
    if source.path:
        path = os.fspath(source.path)
        message = message.replace(f" {path!r}", "").replace(path, "it")
    return message.rstrip(".") or type(error).__name__
