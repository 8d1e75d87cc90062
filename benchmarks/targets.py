"""What each fitter aims for in `benchmarks.peers`."""

# The highest figure allowed, by model and set.
CEILINGS = {
    ("asm", "lfpw"): {"mean": 5.5},
    ("asm", "imm"): {"mean": 2.6},
    ("aam", "lfpw"): {"mean": 4.2, "median": 3.39, "failures": 4.0},
    ("aam", "imm"): {"mean": 2.2},
    ("aam", "wings"): {"mean": 0.58},
    ("daam", "lfpw"): {"mean": 4.6},
    ("daam", "imm"): {"mean": 2.3},
    ("cascade", "lfpw"): {"mean": 3.15},
    ("cascade", "imm"): {"mean": 1.55},
    ("cascade", "wings"): {"mean": 0.40},
    ("cascade", "muct"): {"mean": 0.95},
}
# On LFPW, how many times lower than a peer's figure.
FACTORS = {
    ("asm", "menpofit:clm"): {"ms": 50, "training": 20, "size": 20},
    ("aam", "menpofit:holistic_dsift"): {"ms": 50, "training": 1, "peak": 4, "size": 20},
    ("daam", "menpofit:clm"): {"ms": 5, "training": 4, "size": 10},
    ("cascade", "dlib:default"): {"ms": 2, "ms_single": 1, "training": 5, "size": 10},
}


def judge(case, results):
    """Yield a table row for each target that the results can decide."""
    for model, row in results.items():
        for measure, ceiling in CEILINGS.get((model, case), {}).items():
            yield model, measure, f"≤ {ceiling}", row[measure], "met" if row[measure] <= ceiling else "MISSED"
        for peer in results if case == "lfpw" else ():
            for measure, least in FACTORS.get((model, peer), {}).items():
                factor = results[peer][measure] / row[measure]
                yield model, f"{measure}, against {peer}", f"≥ {least}×", factor, "met" if factor >= least else "MISSED"
