"""Convert the networks in a fitter that skaam 0.1.0 saved."""

from typing import Any

from .._core.learning.network import from_format_1


def convert_networks(state: dict[str, Any]) -> None:
    """Replace the packed networks in a fitter's state by plain ones, which give the same outputs."""
    start, confidence = state["start_"], state["confidence_"]
    start["networks"] = [from_format_1(network, start["centres"].size) for network in start["networks"]]
    confidence["network"] = from_format_1(confidence["network"], 2)
    for level in state.get("levels_", ()):
        for stage in level.get("stages", ()):
            stage["network"] = from_format_1(stage["network"], state["mean_shape_"].size)
