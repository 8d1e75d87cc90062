from io import StringIO

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose

from skaam import plot

TIMES = [0, 0.1, 0.5, 0.6]
ROWS = [
    {"image": "a.mp4", "frame": frame, "face": face, "p_happy": frame / 4, "p_sad": 1 - frame / 4, "error": None}
    | {"time": time, "yaw": 10.0 * frame - 12}
    for frame, time in enumerate(TIMES)
    for face in (0, 3)
    if (frame, face) != (2, 3)
]


@pytest.fixture(autouse=True)
def closing_figures():
    yield
    plt.close("all")


def test_each_person_has_a_lane_that_breaks_where_they_are_away():
    table = pd.read_csv(StringIO(pd.DataFrame([*ROWS, {"image": "a.mp4", "error": "cut short"}]).to_csv()))
    for rows in (iter(ROWS), table):
        ax = plot.time_line(rows)
        happy, _, others_happy, _ = ax.lines
        assert [text.get_text() for text in (*ax.texts, *ax.get_legend().texts)] == ["face 0", "face 3", "happy", "sad"]
        assert_allclose(happy.get_xydata(), np.c_[TIMES, [0, 0.25, 0.5, 0.75]])
        assert_allclose(others_happy.get_ydata() - ax.get_yticks()[2], [0, 0.25, np.nan, 0.75])


def test_columns_and_faces_can_be_chosen():
    (line,) = plot.time_line(ROWS, "yaw", face=0).lines
    assert_allclose(line.get_ydata(), [-12, -2, 8, 18])
    assert len(plot.time_line(ROWS, ["sad"]).lines) == 2


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([], {}, "rows of a video"),
        ([*ROWS, ROWS[0] | {"image": "b.mp4"}], {}, "2 videos"),
        (ROWS, {"columns": "smile"}, "such as .*yaw"),
        (ROWS, {"face": 1}, r"\[0, 3\]"),
    ],
)
def test_what_cannot_be_drawn_is_named(rows, options, message):
    with pytest.raises(ValueError, match=message):
        plot.time_line(rows, **options)
