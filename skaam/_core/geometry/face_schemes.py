"""The fields of the built-in face schemes. Their parts are the two eyes, the nose and the mouth."""

from typing import Any


def _run(first: int, last: int) -> list[int]:
    return list(range(first, last + 1) if first <= last else range(first, last - 1, -1))


def _loop(first: int, last: int) -> list[int]:
    return [*_run(first, last), first]


def _paired(*sides: tuple[list[int], list[int]]) -> list[list[int]]:
    return sorted(sorted(pair) for left, right in sides for pair in zip(left, right, strict=True))


# fmt: off
FACE_SCHEMES: dict[str, dict[str, Any]] = {
    "ibug68": {
        "n_points": 68,
        "outlines": [
            _run(0, 16), _run(17, 21), _run(22, 26), _run(27, 30), _run(31, 35),
            _loop(36, 41), _loop(42, 47), _loop(48, 59), _loop(60, 67),
        ],
        "mirror_pairs": _paired(
            (_run(0, 7), _run(16, 9)), (_run(17, 21), _run(26, 22)), ([31, 32], [35, 34]),
            (_run(36, 41), [45, 44, 43, 42, 47, 46]),
            ([48, 49, 50, 59, 58, 60, 61, 67], [54, 53, 52, 55, 56, 64, 63, 65]),
        ),
        "parts": [_run(36, 41), _run(42, 47), _run(27, 35), _run(48, 67)],
        "jaw": _run(0, 16),
        "normalizer": [36, 45],
    },
    "imm58": {
        "n_points": 58,
        "outlines": [
            _run(0, 12), _loop(13, 20), _loop(21, 28), _run(29, 33), _run(34, 38), _loop(39, 46), _run(47, 57),
        ],
        "mirror_pairs": _paired(
            (_run(0, 5), _run(12, 7)), (_run(13, 20), _run(21, 28)), (_run(29, 33), _run(34, 38)),
            ([39, 40, 46], [43, 42, 44]), (_run(47, 51), _run(57, 53)),
        ),
        "parts": [_run(21, 28), _run(13, 20), _run(47, 57), _run(39, 46)],
        "jaw": _run(0, 12),
    },
    "muct76": {
        "n_points": 76,
        "outlines": [
            _run(0, 14), _loop(15, 20), _loop(21, 26), [27, 68, 28, 69, 29, 70, 30, 71, 27],
            [32, 72, 33, 73, 34, 74, 35, 75, 32], _run(37, 45), _loop(48, 59), [48, 60, 61, 62, 54, 63, 64, 65, 48],
        ],
        "mirror_pairs": _paired(
            (_run(0, 6), _run(14, 8)), (_run(15, 20), _run(21, 26)), (_run(27, 31), _run(32, 36)),
            ([37, 38, 39, 40, 46], [45, 44, 43, 42, 47]), ([48, 49, 50, 59, 58, 60, 65], [54, 53, 52, 55, 56, 62, 63]),
            (_run(68, 71), _run(72, 75)),
        ),
        "parts": [[*_run(27, 31), *_run(68, 71)], [*_run(32, 36), *_run(72, 75)], [*_run(37, 47), 67], _run(48, 66)],
        "jaw": _run(0, 14),
    },
}
# fmt: on
