import numpy as np
import pytest

from skaam import ShapePCA
from skaam._stored import load_arrays, save_arrays


def test_an_estimator_comes_back_with_the_same_results(tmp_path):
    shapes = np.random.default_rng(0).normal(size=(20, 8))
    model = ShapePCA(f_v=0.8).fit(shapes)
    save_arrays(model, tmp_path / "model.npz")
    loaded = load_arrays(tmp_path / "model.npz")
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.transform(shapes), model.transform(shapes))


def test_nested_values_keep_their_types(tmp_path):
    state = {"a": [1, 2.0, None, (True, "é")], 3: {"b": np.float32(0.5), "c": np.arange(3, dtype=np.int8)}}
    save_arrays(state, tmp_path / "state.npz")
    assert repr(load_arrays(tmp_path / "state.npz")) == repr(state)


@pytest.mark.parametrize("value", [print, np.array([None])])
def test_what_needs_a_pickle_is_refused(tmp_path, value):
    with pytest.raises(TypeError, match="must be arrays"):
        save_arrays({"value": value}, tmp_path / "state.npz")
    assert not list(tmp_path.iterdir())
