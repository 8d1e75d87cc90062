"""Rebuild the ready landmark models. Both together take about half an hour on one core, and 8 GB.

The composed training faces are saved in --state, and a second run reads them from there.
"""

import pickle
from dataclasses import replace
from pathlib import Path

from landmark_faces import training_faces
from photos import faceless, parser_for

from skaam import CascadeFitter
from skaam._fitters.cascade.settings import Plan
from skaam._pretrained import FOLDER, READY_FITTERS
from skaam._stored import coarsened, save_arrays

POINTS = {76: slice(0, 76), 68: slice(76, None)}  # of a training face's
CASCADES = {
    # The 76 points serve expressions and video, where time counts most.
    76: {
        "plans": (Plan(44, (5, 4), 28), Plan(84, (5.5, 3.5), 48), Plan(128, (4.5, 3), 44, with_jaw=False)),
        "sample_limits": (1, 140_000),
        "error_floors": (0.3, 0.2),
    },
    68: {
        "plans": (Plan(44, (5, 4), 28), Plan(84, (5.5, 4.5, 3.5), 50), Plan(144, (5.5, 4, 3), 60)),
        "n_units": 32,
        "sample_limits": (1, 130_000),
        "error_floors": (0.3, 0.2),
    },
}


def train(faces, n_points, scenes, n_jobs):
    """Train a larger cascade than the default one, with a start that copes with any detector's box."""
    CascadeFitter.settings = replace(
        CascadeFitter.settings,
        finer_plans=(),
        dropout=0.1,
        swapped_shares=(0.15, 0.15),
        start_noise=(0.015, 0.03, 0.04),
        **CASCADES[n_points],
    )
    CascadeFitter.start_settings = replace(
        CascadeFitter.start_settings,
        sizes=(18.0, 22.0, 28.0, 36.0, 44.0),
        grid=5,
        n_epochs=3,
        sample_limits=(1, 130_000),
        box_noise=(0.07, 0.1, 0.3),
        stage_noise=(0.01, 0.02, 0.03),
    )
    CascadeFitter.confidence_settings = replace(
        CascadeFitter.confidence_settings,
        n_points=28,
        n_epochs=3,
        dropout=0.15,
        made_up_limits=(1, 60_000),
        far_share=0.45,
        turned_share=0.15,
        searched_share=0.6,
        clutter_share=0.3,
        backgrounds=tuple(scenes),
        failure=0.055,
        held_out=10,
    )
    CascadeFitter.uncertainty_settings = replace(CascadeFitter.uncertainty_settings, effort=0.1, most_held_out=600)
    chosen = [replace(face, landmarks=face.landmarks[POINTS[n_points]]) for face in faces]
    scheme = {76: "muct76", 68: "ibug68"}[n_points]
    fitter = CascadeFitter(scheme=scheme, detector="face", on_bad_annotation="keep", n_jobs=n_jobs).fit(chosen)
    fitter.placement_["box_slack"] = 0.0  # users bring boxes of every kind, so each fit from one is checked
    return fitter.set_params(n_jobs=None, on_bad_annotation="raise")


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--points", type=int, nargs="+", choices=POINTS, default=list(POINTS))
    parser.add_argument("--state", type=Path, default=Path("build/landmark-faces.pickle"))
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    if not options.state.exists():
        options.state.parent.mkdir(parents=True, exist_ok=True)
        options.state.write_bytes(pickle.dumps(list(training_faces(options))))
    with options.state.open("rb") as file:
        faces = pickle.load(file)
    for n_points in options.points:
        fitter = train(faces, n_points, faceless(options.data), options.jobs)
        save_arrays(coarsened(fitter), FOLDER / f"{READY_FITTERS[n_points]}.npz")


if __name__ == "__main__":
    main()
