import numpy as np

from skaam._core.search.windows import SCALE_FACTOR, corrected, distinct, sizes_between, wanted_answers, window_around


def test_the_wanted_answers_move_windows_on_to_their_objects():
    windows, objects = np.random.default_rng(0).normal(0, 30, (2, 20, 2, 2)) @ [1, 1j]
    answers = np.c_[np.zeros(20, "f"), wanted_answers(windows, objects)]
    np.testing.assert_allclose(corrected(windows, answers), objects, atol=1e-3)


def test_a_window_turns_and_grows_with_its_points():
    reference = np.array([[-2.0, -1], [2, -1], [2, 1], [-2, 1], [1, 0]])
    moved = 3j * (reference @ [1, 1j]) + (10 + 20j)
    np.testing.assert_allclose(window_around(reference, np.c_[moved.real, moved.imag]), (12j, 10 + 20j))


def test_the_scanned_sizes_leave_no_gap():
    sizes = np.array(sizes_between(36, 500))
    for size in np.geomspace(36, 500, 50):
        assert np.abs(np.log(sizes / size)).min() <= np.log(SCALE_FACTOR) / 2 + 1e-9


def test_a_window_near_a_better_one_is_dropped():
    windows = np.array([[100, 50 + 50j], [100, 55 + 50j], [30, 60 + 60j], [100, 250 + 50j]])
    scores, order = np.arange(4, dtype="f"), np.array([1, 0, 2, 3])
    for by_size, rows in ((True, [1, 2, 3]), (False, [1, 3])):
        kept, kept_scores = distinct(windows, scores, order, 0.25, by_size)
        assert (kept.tolist(), kept_scores.tolist()) == (windows[rows].tolist(), rows)
