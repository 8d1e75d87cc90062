from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import with_few_points
from PIL import Image
from sklearn.dummy import DummyClassifier
from sklearn.utils import Bunch

import skaam
from skaam import ASMFitter, GivenLandmarks, evaluate, load_pretrained, make_expression_pipeline
from skaam.datasets import make_faces
from skaam.metrics import landmark_error

MARKUP = '"><i>$body$ &amp; 笑'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.files, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for link in [value for name, value in attributes if name in ("src", "href")]:
            kind, content = link.removeprefix("data:").split(";base64,")  # it refers to nothing outside
            self.files.append((kind, b64decode(content)))

    def handle_data(self, text):
        self.texts.append(text)

    def of_kind(self, kind):
        return [content for own, content in self.files if own == kind]


@pytest.mark.filterwarnings("error")
def test_the_page_holds_every_part_and_names_stay_text(tmp_path):
    faces = make_faces(2)
    for row, face in enumerate(faces.data):
        faces.data[row] = replace(face, image=tmp_path / f"{MARKUP}{row}.png")
        if row:
            Image.fromarray(face.image).save(faces.data[row].image)
    faces.target_names[2], faces.labels = MARKUP, None
    fitters = {MARKUP: ASMFitter(), "ready": load_pretrained("landmarks")}
    result = evaluate({name: make_expression_pipeline(each, features="shape") for name, each in fitters.items()}, faces)
    result.write_report(tmp_path / "page.html", title=MARKUP, settings={"command": f"skaam {MARKUP}"})
    result.write_predictions(tmp_path / "predictions.csv")
    page, figures = Page(tmp_path / "page.html"), result.write_figures(tmp_path / "figures")

    assert "i" not in page.tags
    median = np.median(landmark_error(faces.data[1:], result.found[1:]))
    parts = [MARKUP, f"skaam {MARKUP}", faces.data[0].image, skaam.__version__, result.intervals["accuracy"]]
    assert {*map(str, parts), f"{median:.2%}", "Paired tests", "Results by subject", "precision", "F1"} <= {*page.texts}
    assert "What the classifier relies on" in page.texts
    assert any("'ready' finds, so it has no error curve" in text for text in page.texts)
    assert page.of_kind("text/csv") == [(tmp_path / "predictions.csv").read_bytes()]
    assert set(page.of_kind("image/svg+xml")) == {path.read_bytes() for path in figures}
    assert MARKUP in ElementTree.parse(tmp_path / "figures/skaam-confusion-1.svg").getroot().itertext()
    assert [Image.open(BytesIO(photo)).size for photo in page.of_kind("image/jpeg")] == [(240, 240)] * 12

    result.write_report(tmp_path / "page.html", photos=False)
    page = Page(tmp_path / "page.html")
    assert {kind for kind, _ in page.files} == {"image/svg+xml", "text/csv"}
    assert not any(b"<image" in svg for svg in page.of_kind("image/svg+xml"))
    with pytest.raises(ValueError, match="would be overwritten"):
        result.write_report(faces.data[1].image)


def test_bare_shapes_action_units_and_models_without_a_fitter_get_a_report(faces, tmp_path):
    bare = [replace(face, image=None, subject=None) for face in faces.data]
    units = np.c_[faces.target < 3, faces.target % 2, np.zeros(42)].astype(int)
    for model, target, words in (
        (None, faces.labels, "given, shape"),
        (None, units, "AUC (95% CI)"),
        (DummyClassifier(), faces.labels, "Worst cases"),
    ):
        evaluate(model, Bunch(data=bare, target=target), cv=2).write_report(tmp_path / "page.html")
        texts = Page(tmp_path / "page.html").texts
        assert words in texts
        assert any("may be inflated" in text for text in texts)


def test_a_fitters_report_shows_the_expected_errors(faces, tmp_path):
    class Doubtful(GivenLandmarks):
        def transform(self, X):
            found, expected = super().transform(X), np.arange(1.0, 10)
            return [
                replace(f, landmarks=f.landmarks + np.c_[expected, 0 * expected], uncertainty=expected) for f in found
            ]

    result = evaluate(Doubtful(), Bunch(data=with_few_points(faces.data[:14]))).with_tolerance(3.5)
    result.write_report(tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert result.point_table()[3] == ["2", "3.00", "0", "3.00", "3.00", "100.0%", "3.00"]
    assert {"Expected errors", "Within 3.5", "33.3%", f"{result.variance_kept:.1%}"} <= set(page.texts)
    assert len(page.of_kind("image/jpeg")) == 12
    assert len(page.of_kind("text/csv")[0].splitlines()) == 1 + 14 * 9
