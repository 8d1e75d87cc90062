from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from io import BytesIO

import numpy as np
from PIL import Image
from sklearn.utils import Bunch

import skaam
from skaam._evaluation.evaluation import evaluate
from skaam._evaluation.report import render_report
from skaam._parallel import Workers
from skaam.datasets import make_faces
from skaam.metrics import landmark_error

MARKUP = '"><i>$body &amp;'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def test_the_page_holds_every_part_and_names_stay_text(tmp_path):
    faces = make_faces(2)
    for row, face in enumerate(faces.data):
        path = tmp_path / f"{MARKUP}{row}.png"
        faces.data[row] = replace(face, image=path)
        if row:
            Image.fromarray(face.image).save(path)
    faces.target_names[2] = MARKUP
    evaluation = evaluate(faces, Workers(), [("asm", "shape"), ("ready", "shape")])
    page, result = Page(render_report(evaluation, MARKUP, {"folds": MARKUP})), evaluation.results[0]

    assert "i" not in page.tags
    assert {MARKUP, str(faces.data[0].image), skaam.__version__, str(evaluation.scores(result)[0])} <= set(page.texts)
    errors = landmark_error(faces.data[1:], result.found[1:])
    assert f"{np.median(errors):.2%}" in page.texts
    assert any("'ready', so it has no error curve" in text for text in page.texts)
    assert len(page.links) == 7 + 1 + 12  # mean shapes, curves and worst cases
    for link in page.links:
        Image.open(BytesIO(b64decode(link.split(";base64,")[1]))).load()


def test_bare_shapes_without_subjects_get_a_report_with_a_warning():
    faces = make_faces(2)
    bare = [replace(face, image=None) for face in faces.data]
    evaluation = evaluate(Bunch(**(faces | {"data": bare, "groups": None})), Workers())
    assert evaluation.results[0].name == "given, shape"
    assert any("may be inflated" in text for text in Page(render_report(evaluation, "shapes", {})).texts)
