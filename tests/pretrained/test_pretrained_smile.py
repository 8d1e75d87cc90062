import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

from skaam import Face, load_pretrained, make_expression_pipeline
from skaam.datasets import load_imm


def test_the_astronaut_smiles():
    model = load_pretrained("smile")
    assert model.classes_.tolist() == ["neutral", "smiling"]
    assert model.predict_proba([astronaut()])[0, 1] > 0.9


def test_it_has_the_recipes_steps_and_takes_the_fitters_parameters():
    model = load_pretrained("smile", n_jobs=2)
    recipe = make_expression_pipeline(model["fitter"], n_jobs=2)
    assert model["fitter"].n_jobs == model["features"].n_jobs == 2
    assert type(model) is type(recipe)
    assert list(model.named_steps) == list(recipe.named_steps)


@pytest.mark.parametrize("grey", [30, 130, 230])
def test_a_hidden_mouth_gets_no_confident_answer(grey):
    model, photo = load_pretrained("smile"), np.array(Image.fromarray(astronaut()).convert("L"))
    points = model["fitter"].predict([photo])[0]
    (left, top), (right, bottom) = points[48:67].min(axis=0).astype(int), points[48:67].max(axis=0).astype(int)
    photo[top - 10 : bottom + 18, left - 14 : right + 14] = grey
    assert 0.25 < model.predict_proba([Face(photo, box=(*points.min(axis=0), *points.max(axis=0)))])[0, 1] < 0.75


def test_a_face_of_thirty_pixels_still_smiles():
    assert load_pretrained("smile").predict([Image.fromarray(astronaut()).reduce(3)]).tolist() == ["smiling"]


def test_it_reads_photos_from_another_studio(data):
    imm = load_imm(data / "imm")
    rows = np.flatnonzero(imm.target < 2)
    predicted = load_pretrained("smile").predict([imm.data[row].image for row in rows])
    assert np.mean((predicted == "smiling") == imm.target[rows]) >= 0.925


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match="'smile', 'actions'"):
        load_pretrained("frown")
