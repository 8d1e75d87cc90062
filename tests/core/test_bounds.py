import joblib
from helpers import FITTERS, ROOT, run_python


def test_no_kernel_leaves_its_arrays(trained, drawn, tmp_path):
    joblib.dump(([trained(name) for name in FITTERS], drawn[1]), tmp_path / "fitters.joblib")
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "1"}
    result = run_python(
        ROOT / "tests/wild_inputs.py", tmp_path / "fitters.joblib", cwd=tmp_path, check=False, **checked
    )
    assert result.returncode == 0, result.stderr
