"""Bad input is named, and costs no more than its own row."""

import copy
import os
from dataclasses import replace

import joblib
import numpy as np
import pytest
from helpers import with_few_points
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image
from skimage.data import astronaut
from sklearn.pipeline import make_pipeline

from skaam import ASMFitter, CascadeFitter, Face, GivenLandmarks, ProcrustesAligner, load_pretrained
from skaam._core.geometry.pdm import reference_shape
from skaam._core.geometry.schemes import KNOWN_SCHEMES, mirror_order, scheme_of
from skaam._locate.annotations import find_bad_annotations
from skaam.datasets import load_folder, load_imm, load_muct
from skaam.metrics import landmark_error

SHUFFLE = np.random.default_rng(0).permutation(68)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda points: points[:66], "has 66 points, but 13 of the 14 shapes have 68"),
        (lambda points: 0 * points + 5, "has no extent"),
        (lambda points: points * np.nan, "has 0 known points"),
        (lambda points: points[:, ::-1], "is a mirror image"),
        (lambda points: (0, 160) + points * (1, -1), "is a mirror image"),
        (lambda points: points[mirror_order(KNOWN_SCHEMES["ibug68"], 68)], "is a mirror image"),
        (lambda points: points[SHUFFLE], "has its points out of order"),
        (lambda points: points[np.r_[:36, 45, 37:45, 36, 46:68]], "has its points out of order: point (36|45)"),
        (lambda points: 3 * points, "is 160×160 pixels.*another size"),
        (lambda points: points / 160, "is 160×160 pixels.*not in fractions"),
    ],
)
def test_fit_names_a_wrong_annotation(spoil, message, drawn):
    faces = drawn[0][:14]
    faces[5] = replace(faces[5], landmarks=spoil(faces[5].landmarks))
    with pytest.raises(ValueError, match=f"Face 5 {message}"):
        ASMFitter().fit(faces)


def test_all_offenders_are_listed_by_image_and_object(drawn, tmp_path):
    faces, path = drawn[0][:14], tmp_path / "pair.png"
    Image.fromarray(faces[0].image).save(path)
    faces[0], faces[1] = Face(path, faces[0].landmarks), Face(path, faces[0].landmarks[SHUFFLE], name="Ann")
    faces[4] = replace(faces[4], landmarks=faces[4].landmarks[:5])
    faces[9] = replace(faces[9], landmarks=3 * faces[9].landmarks)
    lines = [
        r"3 of the 14 .*",
        r".*pair\.png \(object 2 of 2, Ann\) has its points out .*",
        ".*4 has 5 .*",
        ".*9 is 160",
    ]
    with pytest.raises(ValueError, match="\n".join(lines)):
        ASMFitter().fit(faces)
    with pytest.raises(ValueError, match=r"1 of the 14 .*\n  Face 4 has 5 points"):
        ASMFitter(on_bad_annotation="keep").fit(faces)


def test_an_offender_can_be_left_out_or_overruled(drawn):
    faces = with_few_points(drawn[0][:8])
    faces[2] = replace(faces[2], landmarks=faces[2].landmarks[:, ::-1])
    with pytest.warns(UserWarning, match="leaves out 1 of the 8 .*\n  Face 2 is a mirror"):
        dropped = ASMFitter(on_bad_annotation="drop", detector=None).fit(faces)
    without = ASMFitter(detector=None).fit(faces[:2] + faces[3:])
    assert dropped.dropped_ == [2]
    assert_array_equal(dropped.predict(faces), without.predict(faces))
    kept = ASMFitter(on_bad_annotation="keep", detector=None).fit(faces)
    assert np.abs(kept.mean_shape_ - without.mean_shape_).max() > 0.01


@pytest.mark.parametrize("n_mirrored", [1, 9, 10])
def test_slender_specimens_of_the_other_side_are_found_however_many_they_are(n_mirrored):
    rng = np.random.default_rng(0)
    shapes = rng.normal(size=(10, 2)) * [50, 8] + rng.normal(0, 0.7, (20, 10, 2))
    shapes[:n_mirrored] *= [-1, 1]
    rows = [bad.row for bad in find_bad_annotations([Face(None, points) for points in shapes])]
    assert rows == [*range(n_mirrored)] or (n_mirrored == 10 and rows == [*range(10, 20)])


def test_fit_names_points_that_ignore_a_photos_exif(drawn, tmp_path):
    face, exif = drawn[0][0], Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(face.image)).save(tmp_path / "phone.jpg", exif=exif)
    unturned = Face(tmp_path / "phone.jpg", (0, 159) + face.landmarks[:, ::-1] * (1, -1))
    for faces in ([unturned, *drawn[0][:7]], [unturned] * 4):
        with pytest.raises(ValueError, match=r"phone\.jpg .*is turned by its EXIF"):
            ASMFitter().fit(faces)


@pytest.mark.parametrize(
    ("folder", "load", "scheme", "mirrored"),
    [
        ("imm", load_imm, "imm58", True),
        ("muct", load_muct, "muct76", True),
        ("lfpw/trainset", load_folder, "ibug68", True),
        ("wings", load_folder, None, False),
    ],
)
def test_real_annotations_pass_the_checks_and_show_their_scheme(folder, load, scheme, mirrored, data):
    faces = load(data / folder).data
    assert not find_bad_annotations(faces)
    found = scheme_of(reference_shape(np.array([face.landmarks for face in faces])))
    assert (found.name, bool(found.mirror_pairs)) == (scheme, mirrored)


def test_mirror_pairs_are_inferred_only_where_they_are_plain(drawn):
    mean = reference_shape(np.array([face.landmarks for face in drawn[0]]))
    assert scheme_of(mean[[0, 8, 16, 30, 36, 45]]).mirror_pairs == [[0, 2], [4, 5]]
    assert scheme_of(mean[[0, 8, 14, 30, 36, 45]]).mirror_pairs == []
    assert scheme_of(mean[[8, 36, 45]]).mirror_pairs == []
    assert scheme_of(np.random.default_rng(0).normal(size=(68, 2))).name is None


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (["a.jpg", "b.jpg"], ValueError, "none of the 2 given has usable landmarks"),
        ("a.jpg", TypeError, "Put a single face in a list"),
        (np.zeros((50, 60, 3)), TypeError, "Put a single face in a list"),
        ({"data": []}, TypeError, "Pass its `data`"),
        ([Face("a.jpg"), 7], TypeError, "Face 1 is a int"),
        ([Face("gone.jpg", [[0, 0], [9, 0], [0, 9]])] * 2, ValueError, "gone.jpg: its image cannot be read"),
        ([Face(None, [[0, 0], [9, 0], [0, 9]])] * 2, ValueError, "Face 0: it is a bare shape"),
    ],
)
def test_fit_refuses_what_it_cannot_learn_from(X, error, message):
    with pytest.raises(error, match=message):
        ASMFitter().fit(X)


@pytest.mark.parametrize(
    ("fitter", "message"),
    [
        (ASMFitter(profile_length=6, search_length=6), "search_length must exceed profile_length"),
        (ASMFitter(f_v=98), "f_v must be"),
        (ASMFitter(profile_length=2.5), "profile_length must be"),
        (ASMFitter(on_failure="skip"), "on_failure must be"),
        (ASMFitter(detector="hog"), "detector must be"),
        (CascadeFitter(effort=0), "effort must be"),
    ],
)
def test_bad_parameters_are_refused_before_any_work(fitter, message):
    with pytest.raises(ValueError, match=message):
        fitter.fit([])


@pytest.mark.parametrize(
    "fields",
    [{"box": (5, 5, 2, 9)}, {"box": (0, 0, np.nan, 1)}, {"landmarks": [1, 2, 3]}, {"landmarks": [[np.inf, 0]]}],
)
def test_a_malformed_face_is_named(fields):
    with pytest.raises(ValueError, match=r"a\.jpg has"):
        Face("a.jpg", **fields)


@pytest.fixture
def photos(tmp_path):
    Image.fromarray(astronaut()).save(tmp_path / "good.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.jpg").read_bytes()[:9000])
    (tmp_path / "empty.jpg").touch()
    Image.new("L", (90, 70), 128).save(tmp_path / "wall.jpg")
    return [tmp_path / f"{name}.jpg" for name in ("good", "cut", "empty", "gone", "wall")]


def test_a_bad_photo_raises_by_name(photos):
    for photo, cause in zip(photos[1:], ["truncated", "cannot be read", "No such file", "no face"], strict=True):
        with pytest.raises(ValueError, match=f"{photo.name}: .*{cause}"):
            load_pretrained("landmarks").predict([photos[0], photo])


def test_a_bad_photo_costs_only_its_own_row_and_gets_no_features(photos):
    found = load_pretrained("landmarks", on_failure="nan").transform(photos)
    assert_array_equal(found[0].landmarks, load_pretrained("landmarks").predict(photos[:1])[0])
    assert all(np.isnan(face.landmarks).all() and face.confidence == 0 and face.failure for face in found[1:])
    with pytest.raises(ValueError, match=r"wall\.jpg has no points, as no face was found"):
        ProcrustesAligner().fit([found[0], found[-1]])


def test_neutrals_are_searched_too_and_a_bad_one_is_only_marked(trained, drawn):
    fitter, (face, other) = trained("CascadeFitter"), drawn[1][:2]
    good, bad = fitter.transform([face, replace(other, neutral="gone.jpg")])
    assert_array_equal(good.neutral.landmarks, fitter.predict([face.neutral])[0])
    assert np.isfinite(bad.landmarks).all() and "cannot be read" in bad.neutral.failure


def test_a_callable_detector_gives_the_boxes(drawn):
    train, test = map(with_few_points, drawn)

    def padded(face, left):
        return Face(
            np.pad(face.image, ((0, 0), (left, 300 - left), (0, 0))[: face.image.ndim]),
            face.landmarks + np.array([left, 0]),
        )

    def bright_columns(image):
        columns = np.flatnonzero(image.any(axis=0))
        return [(columns[0], 0, columns[-1], 160)] if len(columns) else []

    fitter = CascadeFitter(detector=bright_columns).fit([padded(face, 7 * i) for i, face in enumerate(train)])
    assert fitter.score([padded(face, 40 * i) for i, face in enumerate(test)]) > -0.02
    with pytest.raises(ValueError, match="Face 0: no face was found"):
        fitter.predict([np.zeros((160, 460), np.uint8)])


def test_a_detector_can_be_set_after_training(trained, drawn):
    face = drawn[1][0]
    fitter = copy.copy(trained("CascadeFitter")).set_params(detector=lambda image: [face.box])
    assert_array_equal(fitter.predict([face.image]), fitter.predict([face]))


def test_all_the_faces_of_a_group_are_found_largest_first():
    fitter, head = load_pretrained("landmarks"), Image.fromarray(astronaut()[20:240, 120:330])
    group, places = Image.new("RGB", (800, 500), "grey"), [(30, 40, 1.6), (400, 10, 1.0), (620, 300, 0.6)]
    for x, y, scale in places:
        group.paste(head.resize((int(210 * scale), int(220 * scale))), (x, y))
    expected = np.array([fitter.predict([head])[0] * scale + (x, y) for x, y, scale in places])
    assert landmark_error(expected, fitter.predict(fitter.find_faces(group))).max() < 0.02
    assert landmark_error(expected[0], fitter.predict([group])) < 0.02


def test_progress_goes_to_stderr_and_only_on_request(trained, drawn, capsys):
    fitter = copy.copy(trained("CascadeFitter"))
    capsys.readouterr()
    fitter.predict(drawn[1])
    assert capsys.readouterr() == ("", "")
    fitter.set_params(verbose=True).predict(drawn[1])
    assert "Searching" in capsys.readouterr().err


def test_given_landmarks_needs_annotations(drawn):
    assert_array_equal(GivenLandmarks().predict(drawn[1]), [face.landmarks for face in drawn[1]])
    with pytest.raises(ValueError, match=r"a\.jpg has no landmarks"):
        make_pipeline(GivenLandmarks(), ProcrustesAligner()).fit([drawn[1][0], "a.jpg"])


def test_a_replaced_file_changes_a_faces_hash(tmp_path):
    face = Face(tmp_path / "a.png")
    face.image.write_bytes(b"one")
    before = joblib.hash(face)
    assert joblib.hash(Face(face.image)) == before
    os.utime(face.image, (0, 0))
    assert joblib.hash(face) != before
