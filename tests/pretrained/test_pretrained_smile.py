import numpy as np
import pytest
from skimage.data import astronaut

from skaam import load_pretrained, make_expression_pipeline
from skaam.datasets import load_imm


def test_the_astronaut_smiles():
    model = load_pretrained("smile")
    assert model.classes_.tolist() == ["neutral", "smiling"]
    assert model.predict_proba([astronaut()])[0, 1] > 0.9


def test_it_is_the_default_pipeline_and_takes_the_fitters_parameters():
    model = load_pretrained("smile", n_jobs=2)
    recipe = make_expression_pipeline(model["fitter"], n_jobs=2)
    assert model["fitter"].n_jobs == 2
    assert type(model) is type(recipe)
    assert model.get_params().keys() == recipe.get_params().keys()


def test_it_reads_photos_from_another_studio(data):
    imm = load_imm(data / "imm")
    rows = np.flatnonzero(imm.target < 2)
    predicted = load_pretrained("smile").predict([imm.data[row].image for row in rows])
    assert np.mean((predicted == "smiling") == imm.target[rows]) >= 0.9


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match=r"'landmarks', 'landmarks68', 'smile'.* but is 'frown'"):
        load_pretrained("frown")
