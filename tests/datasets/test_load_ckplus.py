import shutil

import pytest

from skaam.datasets import load_ckplus, load_dataset

pytestmark = pytest.mark.filterwarnings("error")
NAMES = ["anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise"]
FOLDERS = ["Angry", "contempt", "3_disgust", "FEAR", "happy", "sad", "Surprised"]
# Subject, sequence, number of frames and emotion code.
SEQUENCES = [(f"S{5 + code // 2:03}", f"{code:03}", 3 + code, code) for code in range(1, 8)]
PEAKS = [f"{subject}_{sequence}_{length:08}" for subject, sequence, length, _ in SEQUENCES]


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def original(tmp_path):
    for subject, sequence, length, code in [*SEQUENCES, ("S005", "009", 4, None)]:
        place = f"{subject}/{sequence}"
        for frame in range(length + 1):  # frame 0 is a landmark file with no image
            stem = f"{subject}_{sequence}_{frame:08}"
            write(tmp_path / "Landmarks" / place / f"{stem}_landmarks.txt", f"   {frame:e}   {int(sequence):e}\n" * 68)
            if frame:
                write(tmp_path / "cohn-kanade-images" / place / f"{stem}.png")
        write(tmp_path / "FACS" / place / f"{stem}_facs.txt", "   9.0000000e+00   4.0000000e+00\n")
        write(tmp_path / "cohn-kanade-images" / place / ".DS_Store")
        write(tmp_path / "cohn-kanade-images" / place / f"._{stem}.png")
        (tmp_path / "Emotion" / place).mkdir(parents=True)
        if code:
            write(tmp_path / "Emotion" / place / f"{stem}_emotion.txt", f"   {code:.7e}\n")
    return tmp_path


@pytest.fixture
def by_class(tmp_path):
    for subject, sequence, length, code in SEQUENCES:
        for frame in range(length - 2, length + 1):
            write(tmp_path / "CK+48" / FOLDERS[code - 1] / f"{subject}_{sequence}_{frame:08}.png")
    return tmp_path


@pytest.mark.parametrize(("tree", "layout"), [("original", "ckplus"), ("by_class", "ckplus-classes")])
def test_both_layouts_give_the_peaks_with_their_labels_and_subjects(request, tree, layout):
    root = request.getfixturevalue(tree)
    ck = load_dataset(root)
    assert [face.image.stem for face in ck.data] == PEAKS
    assert (ck.layout, ck.target.tolist(), ck.target_names) == (layout, list(range(7)), NAMES)
    assert ck.groups.tolist() == [stem[:4] for stem in PEAKS]
    six = load_dataset(root, include_contempt=False, n_frames=2)
    assert [six.target_names[number] for number in six.target[::2]] == NAMES[:1] + NAMES[2:]
    assert [face.image.stem for face in six.data[:2]] == ["S005_001_00000003", "S005_001_00000004"]


def test_landmarks_and_neutral_frames_are_joined_by_stem_under_any_folder_names(original):
    for old, new in (("cohn-kanade-images", "frames"), ("Emotion", "Emotion_labels"), ("Landmarks", "points")):
        (original / old).rename(original / new)
    for face, (_, _, length, code) in zip(load_ckplus(original).data, SEQUENCES, strict=True):
        assert (face.landmarks[0].tolist(), face.neutral.landmarks[0].tolist()) == ([length, code], [1, code])


def test_landmarks_are_optional(original):
    assert all(face.landmarks is None for face in load_ckplus(original, landmarks=False).data)
    shutil.rmtree(original / "Landmarks")
    assert [face.landmarks for face in load_ckplus(original).data] == [None] * 7


def test_the_neutral_class_is_first_frames_and_never_an_unlabelled_peak(original):
    ck = load_ckplus(original, include_neutral=True, n_frames=99)
    assert ck.target_names == [*NAMES, "neutral"]
    assert [face.image.stem.endswith("00000001") for face in ck.data] == (ck.target == 7).tolist()
    assert (ck.target == 7).sum() == 7
    assert all(face.image != face.neutral.image and face.subject == face.neutral.subject for face in ck.data)


def test_a_copy_has_neutral_frames_only_if_it_has_their_folder(by_class):
    assert [face.neutral for face in load_ckplus(by_class).data] == [None] * 7
    with pytest.raises(ValueError, match="no neutral frames"):
        load_ckplus(by_class, include_neutral=True)
    write(by_class / "CK+48" / "Neutral" / "S005_001_00000001.png")
    ck = load_ckplus(by_class, include_neutral=True)
    assert (ck.target.tolist(), ck.data[0].neutral.image) == (list(range(8)), ck.data[7].image)


def test_a_label_whose_peak_is_gone_is_not_given_to_an_earlier_frame(original):
    next(original.rglob(f"{PEAKS[0]}.png")).unlink()
    with pytest.warns(UserWarning, match=PEAKS[0]):
        assert [face.image.stem for face in load_ckplus(original).data] == PEAKS[1:]


@pytest.mark.parametrize(
    ("ending", "text", "message"),
    [("emotion", "3.5", "emotion code"), ("emotion", "", "emotion code"), ("landmarks", "1 2\n" * 66, "66 points")],
)
def test_a_faulty_file_is_named(original, ending, text, message):
    next(original.rglob(f"{PEAKS[0]}_{ending}.txt")).write_text(text)
    with pytest.raises(ValueError, match=f"{PEAKS[0]}_{ending}.*{message}"):
        load_ckplus(original)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("sad/S005_001_00000001.png", "different classes"),
        ("sad/S005_001_00000004.png", "same frame"),
        ("bored/S099_001_00000004.png", "has no label"),
    ],
)
def test_a_muddled_copy_is_refused(by_class, extra, message):
    write(by_class / "CK+48" / extra)
    with pytest.raises(ValueError, match=message):
        load_ckplus(by_class)


def test_ckplus_frames_in_other_classes_still_have_their_subjects(by_class):
    (by_class / "CK+48" / "sad").rename(by_class / "CK+48" / "bored")
    faces = load_dataset(by_class)
    assert (faces.layout, sorted(set(faces.groups))) == ("folder", ["S005", "S006", "S007", "S008"])
    with pytest.raises(ValueError, match="n_frames does not apply"):
        load_dataset(by_class, n_frames=2)
