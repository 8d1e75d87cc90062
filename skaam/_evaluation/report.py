"""An evaluation as one self-contained HTML page. Every name and label passes through `_text`."""

import platform
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from string import Template

import numpy as np
from matplotlib.figure import Figure

from .. import __version__, plot
from .._analysis.drawing import portrait
from .._analysis.text import printable
from .._core.jit import Floats
from .._faces import FittedFace, name_of
from .._features.shape import ProcrustesAligner
from ..classification import CalibratedSVC
from ..metrics import failure_rate, landmark_error
from ..plot._axes import as_picture, draw_shape
from .results import NO_SUBJECTS, Evaluation, Result

_N_WORST = 12
_PORTRAIT_SIDE = 240
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "scikit-image", "numba", "pillow")


def render_report(evaluation: Evaluation, name: str, settings: Mapping[str, object]) -> str:
    """Give the page for the data set called `name`. Its pictures of faces are those of the first result."""
    first = evaluation.results[0]
    versions = {"skaam": __version__, "Python": platform.python_version()} | {n: version(n) for n in _LIBRARIES}
    classifier = f"linear, class-balanced SVC; C = {'tuned' if evaluation.tuned else CalibratedSVC().C}"
    body = [
        _paragraph(evaluation.description() + "."),
        *[_paragraph(NO_SUBJECTS, "warning")] * (evaluation.dataset.groups is None),
        "<h2>Results</h2>",
        _table(evaluation.score_table()),
        _paragraph("An interval spans a bootstrap over subjects and Wilson's interval.", "note"),
        "<h2>Confusion matrix</h2>",
        _paragraph("Rows are the true classes, and columns the predicted ones.", "note"),
        *(_confusion(evaluation, result) for result in evaluation.results),
        "<h2>Mean shapes</h2>",
        _paragraph(f"The aligned points of the fitter {first.fitter!r}: each class in blue, all in grey.", "note"),
        _gallery(_mean_shapes(evaluation, first)),
        "<h2>Landmark errors</h2>",
        *_landmark_errors(evaluation),
        "<h2>Worst cases</h2>",
        *_worst_cases(evaluation, first),
        *(["<h2>Set aside</h2>"] if evaluation.faults else []),
        _table([["File", "Cause"], *([fault.name, fault.cause] for fault in evaluation.faults)]),
        "<h2>Settings and versions</h2>",
        _table(
            [
                ["Setting", "Value"],
                *([key, str(value)] for key, value in {"classifier": classifier, **settings, **versions}.items()),
            ]
        ),
    ]
    page = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    return page.substitute(title=_text(f"skaam evaluation: {name}"), body="\n".join(body))


def _confusion(evaluation: Evaluation, result: Result) -> str:
    header, *rows = evaluation.confusion_table(result)
    lines = [_cells("th", header)]
    for number, (row, counts) in enumerate(zip(rows, evaluation.confusion(result), strict=True)):
        shaded = "".join(
            f'<td style="background: rgba({"66, 146, 224" if column == number else "235, 90, 60"}, '
            f'{0.75 * np.sqrt(count / max(counts.sum(), 1)):.2f})">{count}</td>'
            for column, count in enumerate(counts)
        )
        lines.append(_cells("th", row[:1]) + shaded + _cells("td", row[-1:]))
    return f"<h3>{_text(result.name)}</h3>{_rows(lines, 'matrix')}"


def _mean_shapes(evaluation: Evaluation, result: Result) -> Iterator[str]:
    aligned = ProcrustesAligner().fit_transform(list(result.faces.values())).reshape(len(result.rows), -1, 2)
    target, overall = evaluation.dataset.target[result.rows], aligned.mean(axis=0)
    for number in np.unique(target):
        figure = Figure(figsize=(2.4, 2.4))
        ax = figure.add_axes((0, 0, 1, 1))
        draw_shape(ax, overall, "0.75", 2)
        draw_shape(ax, aligned[target == number].mean(axis=0), "tab:blue", 3, like=overall)
        as_picture(ax)
        caption = f"{evaluation.dataset.target_names[number]} ({np.sum(target == number)} faces)"
        yield _figure(_png(figure), "png", [caption])


def _landmark_errors(evaluation: Evaluation) -> Iterator[str]:
    """Compare with the annotations where the schemes agree, and show the confidence in any case."""
    searched = {result.fitter: result for result in evaluation.results if result.fitter != "given"}
    if not searched:
        yield _paragraph("The annotations stood in for a search, so there are no errors.")
        return
    errors = {name: found for name, result in searched.items() if len(found := _errors(evaluation, result))}
    figure = Figure(figsize=(9.6 if errors else 4.8, 3.4), layout="constrained")
    *others, ax = figure.subplots(1, 1 + bool(errors), squeeze=False)[0]
    for number, (name, result) in enumerate(sorted(searched.items(), key=lambda item: item[0] not in errors)):
        ax.ecdf([face.confidence for face in result.found if face], label=name, color=f"C{number}")
    ax.set(xlabel="confidence of the fit", ylabel="share of faces at or below it", xlim=(0, 1.01), ylim=(0, 1.02))
    ax.grid(alpha=0.3)
    ax.legend(loc="upper left")
    if errors:
        plot.error_curves(errors, ax=others[0])
        rows = [[name, f"{len(e):,}", f"{np.median(e):.2%}", f"{failure_rate(e):.1%}"] for name, e in errors.items()]
        yield _table([["Fitter", "Annotated test faces", "Median error", "Failures (above 8%)"], *rows])
        unit = "the outer eye corners' distance for 68 points, and of the shape's diagonal otherwise"
        yield _paragraph(f"An error is the mean distance to the annotations, as a share of {unit}.", "note")
    for name in [name for name in searched if name not in errors]:
        yield _paragraph(f"The data has no annotations of the points of the fitter {name!r}, so it has no error curve.")
    yield _figure(_png(figure), "png", [], "Cumulative curves of the searches")


def _errors(evaluation: Evaluation, result: Result) -> Floats:
    pairs = [
        (true, found)
        for true, found in zip(evaluation.dataset.data, result.found, strict=True)
        if found and true.landmarks is not None and true.landmarks.shape == found.landmarks.shape
    ]
    return landmark_error([true for true, _ in pairs], [found for _, found in pairs]) if pairs else np.empty(0)


def _worst_cases(evaluation: Evaluation, result: Result) -> Iterator[str]:
    names, target, faces = evaluation.dataset.target_names, evaluation.dataset.target, result.faces

    def case(row: int, face: FittedFace) -> str:
        margins, buffer = result.margins[row], BytesIO()
        portrait(face.image, face.landmarks, _PORTRAIT_SIDE).save(buffer, "JPEG", quality=85)
        lines = [
            f"true: {names[target[row]]}",
            f"taken for: {names[margins.argmax()]}",
            f"margin {margins[target[row]]:+.2f}, fit {face.confidence:.2f}",
            Path(name_of(face, row)).name,
        ]
        return _figure(buffer.getvalue(), "jpeg", lines)

    rows = sorted(faces, key=lambda row: result.margins[row, target[row]])[:_N_WORST]
    yield _paragraph(
        f"The faces whose true class got the lowest margin ({result.name}). Below 0 it lost to another.", "note"
    )
    yield _gallery(case(row, faces[row]) for row in rows)


def _text(text: str) -> str:
    return escape(printable(text))


def _paragraph(text: str, style: str = "") -> str:
    return f'<p class="{style}">{_text(text)}</p>'


def _cells(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{_text(text)}</{tag}>" for text in texts)


def _rows(rows: Iterable[str], style: str = "") -> str:
    lines = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="scroll"><table class="{style}">{lines}</table></div>'


def _table(table: Sequence[Sequence[str]]) -> str:
    header, *rows = table
    return _rows([_cells("th", header), *(_cells("td", row) for row in rows)]) if rows else ""


def _gallery(figures: Iterable[str]) -> str:
    return f'<div class="gallery">{"".join(figures)}</div>'


def _figure(picture: bytes, kind: str, lines: Sequence[str], alternative: str = "") -> str:
    source, caption = f"data:image/{kind};base64,{b64encode(picture).decode()}", "\n".join(map(_text, lines))
    return f'<figure><img src="{source}" alt="{alternative or caption}"><figcaption>{caption}</figcaption></figure>'


def _png(figure: Figure) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return buffer.getvalue()
