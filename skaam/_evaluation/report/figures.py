"""The report's figures, as SVG with real text. None of them holds a photo."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import roc_curve

from ... import plot
from ..._analysis.text import printable
from ..._core.geometry.pdm import reference_shape
from ..._features.shape import ProcrustesAligner
from ...plot._axes import as_picture, draw_shape
from ..results.base import Evaluation
from ..results.classes import ClassEvaluation, Classification
from ..results.landmarks import LandmarkEvaluation
from ..results.units import UnitEvaluation
from .searches import searches_of

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "skaam",
    "text.parse_math": False,  # a class's name may hold dollar signs
    "text.usetex": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Arial", "Helvetica"],
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_WIDTH = 9.0  # inches, which fills the page
_PANELS_A_ROW = 7
_MOST_NAMED_POINTS = 30
_N_BINS = 10


def draw_figures(result: Evaluation) -> dict[str, bytes]:
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw the text
        return {name: _as_svg(figure) for name, figure in _figures(result)}


def _figures(result: Evaluation) -> Iterator[tuple[str, Figure]]:
    if len(result.trials) > 1:
        yield "models", _models(result)
    if result.study.groups is not None:
        yield "subjects", _subjects(result)
    if isinstance(result, LandmarkEvaluation):
        yield "points", _points(result)
        if result.uncertainties is not None:
            yield "uncertainty", _uncertainty(result)
    if isinstance(result, UnitEvaluation):
        yield "roc", _roc_curves(result)
    if isinstance(result, ClassEvaluation):
        yield from ((f"confusion-{number}", _confusion(each)) for number, each in enumerate(result.each, 1))
        if result.trial.found:
            yield "mean-shapes", _mean_shapes(result)
    if isinstance(result, Classification):
        if searches_of(result):
            yield "searches", _searches(result)
        with suppress(ValueError):  # a user's own features, and principal components, belong to no point
            yield "reliance", _reliance(result)


def _models(result: Evaluation) -> Figure:
    figure, ax = _axes(_WIDTH * 0.7, 0.7 + 0.3 * len(result.trials))
    values, lows, highs = np.transpose([each.headline for each in result.each])
    places = np.arange(len(values))
    ax.hlines(places, lows, highs)
    ax.plot(values, places, "o")
    ax.set_yticks(places, map(printable, result.models))
    ax.set(ylim=(len(values) - 0.5, -0.5), xlabel=result.headline_name)
    if isinstance(result, ClassEvaluation):
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _subjects(result: Evaluation) -> Figure:
    figure, ax = _axes(_WIDTH * 0.7, 2.6)
    for number, each in enumerate(result.each):  # later models are smaller, so that they hide none
        values = np.sort(list(each.by_subject.values()))
        ax.plot(np.arange(len(values)) + 1, values, "o", markersize=max(7 - 2.5 * number, 2))
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    if isinstance(result, LandmarkEvaluation):
        ax.set(xlabel="subjects", ylabel=result.headline_name, ylim=0)
    else:
        ax.set(xlabel="subjects", ylabel="right answers", ylim=(-0.03, 1.03))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    _legend(ax, result.models)
    return figure


def _confusion(result: ClassEvaluation) -> Figure:
    counts, names = result.confusion, [printable(str(name)) for name in result.classes]
    side = 1.8 + 0.42 * len(names)
    figure, ax = _axes(side, side, grid=False)
    shares, places = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), np.arange(len(names))
    ax.pcolormesh(places, places, np.sqrt(shares), cmap="Blues", vmin=0, vmax=1.1)
    for row, column in np.argwhere(counts):
        color = "white" if shares[row, column] > 0.4 else "black"
        ax.text(column, row, str(counts[row, column]), ha="center", va="center", color=color)
    ax.set_xticks(places, names, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(places, names)
    ax.set(xlabel="predicted class", ylabel="true class", aspect="equal", ylim=(len(names) - 0.5, -0.5))
    return figure


def _mean_shapes(result: ClassEvaluation) -> Figure:
    faces = [result.trial.found[row] for row in result.rows]
    aligned = np.asarray(ProcrustesAligner(mirrored="keep").fit_transform(faces)).reshape(len(faces), -1, 2)
    numbers, overall = np.unique(result.true), aligned.mean(axis=0)
    figure, panels = _panels(len(numbers), 1.7, per_row=4 if len(numbers) <= 8 else _PANELS_A_ROW)
    for number, ax in zip(numbers, panels, strict=True):
        draw_shape(ax, overall, "0.75", 1.5)
        draw_shape(ax, aligned[result.true == number].mean(axis=0), "tab:blue", 2, like=overall)
        as_picture(ax).set_title(f"{printable(str(result.classes[number]))} ({result.counts[number]})", fontsize=9)
    return figure


def _reliance(result: Classification) -> Figure:
    figure, ax = _axes(5.0, 3.8, grid=False)
    faces = [result.trial.found[row] for row in result.rows.tolist() if row in result.trial.found]
    plot.reliance(result.trial.example, faces, ax=ax)
    return figure


def _roc_curves(result: UnitEvaluation) -> Figure:
    units = [unit for unit, area in enumerate(result.auc.values()) if not np.isnan(area)]
    figure, panels = _panels(len(units), _WIDTH / _PANELS_A_ROW, _PANELS_A_ROW)
    for unit, ax in zip(units, panels, strict=True):
        for each in result.each:
            if 0 < each.true[:, unit].mean() < 1:
                ranks = np.unique([each.trial.scores[row][unit] for row in each.rows], return_inverse=True)[1]
                ax.plot(*roc_curve(each.true[:, unit], ranks)[:2], linewidth=1, clip_on=False)
        name = result.classes[unit]
        ax.set(xlim=(0, 1), ylim=(0, 1), xticks=(0, 1), yticks=(0, 1), aspect="equal")
        ax.set_title(f"{printable(str(name))}: {result.auc[name]:.2f}", fontsize=9)
    figure.supxlabel("false positive rate", fontsize=9)
    figure.supylabel("true positive rate", fontsize=9)
    if len(result.trials) > 1 and panels:
        figure.legend(panels[0].lines, map(printable, result.models), loc="outside upper center", ncols=3)
    return figure


def _searches(result: Classification) -> Figure:
    searches = dict(sorted(searches_of(result).items(), key=lambda item: not len(item[1].errors)))
    errors = {printable(name): each.errors for name, each in searches.items() if len(each.errors)}
    figure = Figure(figsize=(_WIDTH if errors else _WIDTH / 2, 3), layout="constrained")
    *others, ax = figure.subplots(1, 1 + bool(errors), squeeze=False)[0]
    for each in searches.values():
        ax.ecdf(each.confidences)
    ax.set(xlabel="confidence of the fit", ylabel="faces at or below it", xlim=(0, 1.01), ylim=(0, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(alpha=0.3)
    _legend(ax, list(searches), "upper left")
    if errors:
        plot.error_curves(errors, ax=others[0])
    return figure


def _points(result: LandmarkEvaluation) -> Figure:
    figure = Figure(figsize=(_WIDTH, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    mean = reference_shape(np.array([result.trial.found[row].landmarks for row in result.rows]))
    dots = left.scatter(*mean.T, c=result.point_errors, cmap="viridis", vmin=0, s=36 if len(mean) < 100 else 9)
    for name, point in zip(result.point_names, mean, strict=True) if len(mean) <= _MOST_NAMED_POINTS else ():
        left.annotate(printable(name), point, (4, 3), textcoords="offset points", fontsize=8)
    figure.colorbar(dots, ax=as_picture(left), label=result.headline_name, shrink=0.7, location="bottom")
    reach = max(np.percentile(result.distances[np.isfinite(result.distances)], 98), *result.tolerances, 1e-9) * 1.1
    steps = np.linspace(0, reach, 200)
    for each in result.each:
        right.plot(steps, [each.share_within(step) for step in steps])
    _legend(right, result.models)
    for tolerance in result.tolerances:
        right.axvline(tolerance, color="0.4", linestyle=":")
    right.set(xlabel=f"error, {result.unit}", ylabel="points within it", xlim=(0, reach), ylim=(0, 1.02))
    right.yaxis.set_major_formatter(PercentFormatter(1))
    right.grid(alpha=0.3)
    return figure


def _uncertainty(result: LandmarkEvaluation) -> Figure:
    figure, ax = _axes(4.2, 3.4)
    models = [each for each in result.each if each.uncertainties is not None]
    for each in models:
        pairs = np.c_[np.ravel(each.uncertainties), each.distances.ravel()]  # type: ignore[arg-type]
        pairs = pairs[np.isfinite(pairs).all(axis=1)]
        groups = np.array_split(pairs[pairs[:, 0].argsort()], min(_N_BINS, len(pairs)))
        ax.plot(*np.transpose([group.mean(axis=0) for group in groups]), "o-")
    _legend(ax, [each.trial.name for each in models])
    ax.axline((0, 0), slope=1, color="0.5", linestyle=":")
    ax.set(xlabel=f"expected error, {result.unit}", ylabel=result.headline_name, xlim=0, ylim=0)
    return figure


def _axes(width: float, height: float, grid: bool = True) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height), layout="constrained")
    ax = figure.add_subplot()
    if grid:
        ax.grid(alpha=0.3)
    return figure, ax


def _panels(count: int, side: float, per_row: int) -> tuple[Figure, list[Axes]]:
    n_columns, n_rows = max(min(count, per_row), 1), max(-(-count // per_row), 1)
    figure = Figure(figsize=(side * n_columns + 0.3, (side + 0.2) * n_rows + 0.3), layout="constrained")
    return figure, [figure.add_subplot(n_rows, n_columns, place + 1) for place in range(count)]


def _legend(ax: Axes, names: list[str], place: Any = "lower right") -> None:
    if len(names) > 1:
        ax.legend(ax.lines[: len(names)], [printable(name) for name in names], loc=place)


def _as_svg(figure: Figure) -> bytes:
    for mesh in figure.findobj(QuadMesh):  # colour bars are bitmaps otherwise, and cells show seams
        mesh.set(rasterized=False, edgecolor="face", linewidth=0.8)
    buffer = BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
