"""The table of a morphometric study: each specimen's aligned shape, size and principal component scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .._core.jit import Floats
from .._faces import Face
from .._features.shape import ProcrustesAligner
from .._features.shape_pca import ShapePCA
from .._files import csv_line, whole_file
from .._fitters.given import GivenLandmarks
from ..io import write_landmarks
from ..metrics import centroid_size, procrustes_distances
from .text import aligned

_N_COMPONENTS_PRINTED = 10


@dataclass(frozen=True)
class ShapeTable:
    specimens: list[Face]  # aligned, bare and named
    columns: Mapping[str, Sequence[object]]  # the measurements, and whatever else is known of the specimens
    variance_ratios: Floats

    def write(self, path: Path) -> None:
        """Write everything as CSV, or the aligned shapes alone in a landmark format."""
        if path.suffix.lower() != ".csv":
            write_landmarks(path, self.specimens)
            return
        with whole_file(path) as file:
            file.writelines(self._csv_lines())

    def _csv_lines(self) -> Iterator[str]:
        yield csv_line(self.columns)
        for row in zip(*self.columns.values(), strict=True):
            yield csv_line(None if isinstance(cell, float) and np.isnan(cell) else cell for cell in row)

    def __str__(self) -> str:
        shown = self.variance_ratios[:_N_COMPONENTS_PRINTED]
        rows = [[f"pc{n + 1}", f"{shown[n]:.1%}", f"{total:.1%}"] for n, total in enumerate(shown.cumsum())]
        extent = f"{len(self.specimens):,} specimens with {len(np.asarray(self.specimens[0].landmarks))} points"
        return f"{extent}\n\n{aligned([['Component', 'Variance', 'Cumulative'], *rows])}"


def measure_shapes(faces: Sequence[Face], labels: Sequence[str] | None, f_v: float, mirrored: str) -> ShapeTable:
    """Align annotated faces by generalised Procrustes analysis, and measure them."""
    if len(faces) < 2:
        raise ValueError(f"Comparing shapes needs at least 2 specimens with landmarks, but got {len(faces)}.")
    given = GivenLandmarks().transform(faces)
    aligner = ProcrustesAligner(mirrored=mirrored).fit(given)
    specimens = aligner.align(given)
    shapes = np.array([specimen.landmarks for specimen in specimens])
    pca = ShapePCA(f_v, limit=None).fit(shapes)
    known = {
        "name": [specimen.name for specimen in specimens],
        "subject": [None if face.subject is None else str(face.subject) for face in faces],
        "label": labels or [],
    }
    numbers = {
        "missing_points": np.array([np.isnan(face.landmarks[:, 0]).sum() for face in given]),
        "centroid_size": centroid_size(given),
        "procrustes_distance": procrustes_distances(shapes, aligner.mean_shape_)[:, 0],
        **{f"pc{number}": scores for number, scores in enumerate(pca.transform(shapes).T, 1)},
        **dict(zip(aligner.get_feature_names_out(), shapes.reshape(len(shapes), -1).T, strict=True)),
    }
    columns = {name: column for name, column in known.items() if any(column)}
    return ShapeTable(specimens, columns | {n: c.tolist() for n, c in numbers.items()}, pca.explained_variance_ratio_)
