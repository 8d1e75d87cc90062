import ast

import pytest
from helpers import ROOT

LAYERS = [
    {"__main__"},
    {"_cli"},
    {"_demo"},
    {"_evaluation", "_analysis"},
    {"plot", "_pipeline", "_recipes", "_pretrained"},
    {"datasets"},
    {"_fitters"},
    {"_locate"},
    {"_classifiers", "_features", "classification"},
    {"metrics", "io"},
    {"_faces", "_stored", "_video"},
    {"_cache"},
    {"_estimator", "_files", "_images", "_parallel"},
    {"_core", "_process", "__version__"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
MODULES = sorted(set(ROOT.glob("skaam/**/*.py")) - {ROOT / "skaam/__init__.py"})


def imported_parts(path):
    """Yield the first part, below `skaam`, of each name that a module imports from the package."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            package = path.relative_to(ROOT).parts[: -node.level] if node.level else ()
            names = [(*package, *(node.module or "").split("."), alias.name) for alias in node.names]
            yield from ([*filter(None, name)][1] for name in names if name[0] == "skaam")


@pytest.mark.parametrize("top", sorted({path.relative_to(ROOT).with_suffix("").parts[1] for path in MODULES}))
def test_imports_point_down_the_layout(top):
    own = [path for path in MODULES if path.relative_to(ROOT).with_suffix("").parts[1] == top]
    assert not [(path.name, part) for path in own for part in imported_parts(path) if DEPTH[part] < DEPTH[top]]


def test_the_core_knows_no_estimator_and_no_file():
    for path in set(ROOT.glob("skaam/_core/**/*.py")) - {ROOT / "skaam/_core/kernel_cache.py"}:
        assert not [
            word for word in ("sklearn", "PIL", "pathlib") if f"from {word}" in path.read_text(encoding="utf-8")
        ]
