"""The sections of the page."""

import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from string import Template

import numpy as np

from ... import __version__
from ..._core.jit import Floats
from ..._faces import FittedFace
from ..._images import ImageError
from ...metrics import failure_rate
from ..results.base import Evaluation, Table, percent
from ..results.classes import ClassEvaluation, Classification
from ..results.landmarks import LandmarkEvaluation
from ..results.units import UnitEvaluation
from . import markup as m
from .photos import portrait
from .searches import searches_of

_N_WORST = 12
_PORTRAIT_SIDE, _OBJECT_SIDE = 240, 400
_MOST_ROWS_UNFOLDED = 20
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "scikit-image", "numba", "pillow")
_SIZE = "the outer eye corners' distance for 68 points, and the shape's diagonal otherwise"
_SWAPS = "a two-sided permutation test that swaps the two models within"


def render_report(result: Evaluation, title: str, settings: Mapping[str, object], photos: bool) -> str:
    """Give the page. Its pictures of faces are those of the first model."""
    if isinstance(result, LandmarkEvaluation):
        sections = _landmark_sections(result, photos)
    else:
        assert isinstance(result, Classification)
        sections = _class_sections(result, photos)
    predictions = "".join(result.csv_lines()).encode()
    body = [
        m.paragraph(result.description() + "."),
        *(m.paragraph(note, "warning") for note in result.study.notes),
        m.heading("Results"),
        m.table(result.score_table()),
        f"<p>{m.download(predictions, 'text/csv', 'skaam-predictions.csv', 'Save the predictions as CSV')}</p>",
        *sections,
        *_record(result, settings),
    ]
    page = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    return page.substitute(title=m.text("skaam evaluation" + f": {title}" * bool(title)), body="\n".join(body))


def _class_sections(result: Classification, photos: bool) -> Iterator[str]:
    bootstrap = f"a bootstrap over {_independent(result)}"
    if isinstance(result, UnitEvaluation):
        yield m.note("AUC is the area under the ROC curve, over all folds' scores. A unit weighs its number of faces.")
        yield m.note(f"The intervals come from {bootstrap}.")
        yield from _comparison(result, f"{bootstrap} of the difference (two-sided), on the faces that both read")
        yield m.heading("Action units")
        for each in result.each:
            yield m.heading(each.trial.name, 3) + m.table(each.unit_table())
        yield _drawing(result, "roc", "The ROC curve of each unit, with its area.")
    elif isinstance(result, ClassEvaluation):
        yield m.note(f"An interval spans {bootstrap} and Wilson's interval. The means are over classes.")
        yield from _comparison(result, f"{_SWAPS} {_independent(result)}; a face that is set aside counts as wrong")
        yield m.heading("Confusion matrix") + m.note("Rows are the true classes, and columns the predicted ones.")
        for number, other in enumerate(result.each, 1):
            yield m.heading(other.trial.name, 3) + _confusion(other)
            yield f'<p class="note">{m.svg_link(name := f"confusion-{number}", result.figures[name])}</p>'
    yield from _subjects(result, "The share of right answers for each subject, from the lowest up.")
    if "reliance" in result.figures:
        yield m.heading("What the classifier relies on")
        caption = (
            f"How far the scores of {result.trial.name} move when the features of one point are set to their mean, "
            "as a share of the sum for all points. The model is that of the first fold."
        )
        yield _drawing(result, "reliance", caption)
    if "mean-shapes" in result.figures:
        yield m.heading("Mean shapes")
        yield _drawing(result, "mean-shapes", "The aligned points of each class in blue, and of all faces in grey.")
    yield from _searches(result)
    if isinstance(result, ClassEvaluation):
        yield from _worst_cases(result, photos)


def _landmark_sections(result: LandmarkEvaluation, photos: bool) -> Iterator[str]:
    yield m.note(
        f"An object's error is its points' mean distance from the annotations, in {result.unit}. The interval comes "
        f"from a bootstrap over {_independent(result)}. The size is {_SIZE}, unless the scheme names two points."
    )
    yield m.note(
        "Variance kept is the variance of the aligned found shapes over that of the annotated ones. Below 100%, the "
        "found shapes are drawn towards the mean, and differences between specimens are underestimated."
    )
    yield from _comparison(result, f"{_SWAPS} {_independent(result)}, on the objects that both found")
    yield m.heading("Errors by point")
    caption = f"Each point's mean error on the mean shape ({result.trial.name}), and the share within each distance."
    yield _drawing(result, "points", caption)
    for each in result.each:
        yield _long_table(f"Each point, in {result.unit}: {each.trial.name}", each.point_table())
    if "uncertainty" in result.figures:
        yield m.heading("Expected errors")
        caption = "The points in ten groups by the error that the fitter expected. On the line, it expected rightly."
        yield _drawing(result, "uncertainty", caption)
    yield from _subjects(result, "The mean error for each subject, from the lowest up.")
    yield m.heading("Worst images")
    table = result.worst_table(_N_WORST)
    if photos:
        rings = " A ring is twice the expected error." * (result.uncertainties is not None)
        yield m.note(f"Green points are found, and a red line leads to the annotation.{rings}")
        rows = result.rows[np.argsort(-result.object_errors)[:_N_WORST]]
        photographs = (
            _photo(result.trial.found[row], [Path(name).name, f"mean {mean}; point {point}: {worst}"], true)
            for row, (name, mean, point, worst) in zip(rows, table[1:], strict=True)
            for true in [result.study.faces[row].landmarks]
        )
        yield m.gallery(photographs, "large")
    else:
        yield m.table(table)


def _independent(result: Evaluation) -> str:
    return "images" if result.study.groups is None else "subjects"


def _comparison(result: Evaluation, test: str) -> Iterator[str]:
    if len(result.trials) > 1:
        yield m.heading("Paired tests") + m.table(result.comparison_table())
        yield m.note(f"p comes from {test}. It has Holm's correction for the number of rows.")
        yield _drawing(result, "models", "Each model with its 95% interval.")


def _confusion(result: ClassEvaluation) -> str:
    header, *rows = result.confusion_table()
    lines = [m.cells("th", header)]
    for number, (row, counts) in enumerate(zip(rows, result.confusion, strict=True)):
        shaded = "".join(
            f'<td style="background: rgba({"66, 146, 224" if column == number else "235, 90, 60"}, '
            f'{0.75 * np.sqrt(count / max(counts.sum(), 1)):.2f})">{count}</td>'
            for column, count in enumerate(counts)
        )
        lines.append(m.cells("th", row[:1]) + shaded + m.cells("td", row[1 + len(counts) :]))
    return m.rows(lines, "matrix")


def _subjects(result: Evaluation, caption: str) -> Iterator[str]:
    if result.study.groups is not None:
        yield m.heading("Results by subject") + _drawing(result, "subjects", caption)
        yield _long_table("Each subject", result.subject_table())


def _searches(result: Classification) -> Iterator[str]:
    """Compare with the annotations where the schemes agree, and show the confidence in any case."""
    searches = searches_of(result)
    if not searches:
        return
    yield m.heading("Landmark errors")
    rows = [
        [name, f"{len(errors):,}", f"{np.median(errors):.2%}", percent(failure_rate(errors))]
        for name, (_, errors) in searches.items()
        if len(errors)
    ]
    if rows:
        yield m.table([["Model", "Annotated test faces", "Median error", "Failures (above 8%)"], *rows])
        yield m.note(f"An error is the mean distance to the annotations, as a share of {_SIZE}.")
    for name in [name for name, (_, errors) in searches.items() if not len(errors)]:
        yield m.paragraph(f"The data has no annotations of the points that {name!r} finds, so it has no error curve.")
    yield _drawing(result, "searches", "The share of the test faces up to each error or confidence.")


def _worst_cases(result: ClassEvaluation, photos: bool) -> Iterator[str]:
    trial, true = result.trial, dict(zip(result.rows.tolist(), result.true.tolist(), strict=True))

    def lead(row: int) -> float:
        if row not in trial.scores:
            return 1.0 if trial.predicted[row] == true[row] else -1.0
        return trial.scores[row][true[row]] - np.delete(trial.scores[row], true[row]).max()

    rows, names = sorted(true, key=lead)[:_N_WORST], list(map(str, result.classes))
    table = [[result.name_of(row), names[true[row]], names[trial.predicted[row]], f"{lead(row):+.2f}"] for row in rows]
    yield m.heading("Worst cases")
    yield m.note(f"The faces whose true class had the smallest lead in score over any other ({trial.name}).")
    if photos and trial.found:
        yield m.gallery(
            _photo(face, [f"true: {right}", f"taken for: {answer}", f"lead {gap}, fit {face.confidence:.2f}", name])
            for row, (path, right, answer, gap) in zip(rows, table, strict=True)
            for face, name in [(trial.found[row], Path(path).name)]
        )
    else:
        yield m.table([["Face", "True", "Taken for", "Lead"], *table])


def _record(result: Evaluation, settings: Mapping[str, object]) -> Iterator[str]:
    """Give all that is needed to repeat the evaluation."""
    if faults := result.faults:
        yield m.heading("Set aside")
        yield _long_table("Each file", [["File", "Cause"], *([each.name, each.cause] for each in faults)], "words")
    yield m.heading("Settings and versions")
    settings = dict(settings)
    if "command" in settings:
        yield m.code(str(settings.pop("command")))
    versions = {"skaam": __version__, "Python": platform.python_version()} | {n: version(n) for n in _LIBRARIES}
    yield m.table([["Setting", "Value"], *([str(k), str(v)] for k, v in (settings | versions).items())], "words")
    for trial in result.trials:
        yield m.folded(f"The steps of {trial.name}", m.code(trial.model.__repr__(N_CHAR_MAX=10_000)))


def _long_table(title: str, table: Table, style: str = "numbers") -> str:
    if len(table) - 1 <= _MOST_ROWS_UNFOLDED:
        return m.heading(title, 3) + m.table(table, style)
    return m.folded(f"{title} ({len(table) - 1:,} rows)", m.table(table, style))


def _drawing(result: Evaluation, name: str, caption: str) -> str:
    return m.drawing(name, result.figures[name], caption)


def _photo(face: FittedFace, lines: list[str], true: Floats | None = None) -> str:
    try:
        return m.photo(portrait(face, _PORTRAIT_SIDE if true is None else _OBJECT_SIDE, true), lines)
    except ImageError as error:  # it has gone since the evaluation
        return m.note(f"{', '.join(lines)}: {error}.")
