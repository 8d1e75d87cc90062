"""Measurements of skaam beside its peers. Run each as `python -m benchmarks.NAME`."""
