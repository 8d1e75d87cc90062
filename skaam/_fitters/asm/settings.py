"""The ASM's tuning."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ASMSettings:
    """How an ASM is trained. A trained one holds all that its search needs. Lengths are in a profile's samples."""

    levels: tuple[tuple[float, int], ...] = ((24.0, 1), (36.0, 6), (54.0, 4), (80.0, 3), (108.0, 1))
    """For each level, from coarse to fine: the object's size, and the most iterations."""
    tolerance: float = 0.25
    """A level has converged when an iteration moves the points by less than this on average.

    With `update="best"`, whose points move in steps of half a sample, `dead_zone` takes its place.
    """
    hypotheses: tuple[float, ...] = (0.0, -1.5, 1.5)
    """The coarsest level's starts, in standard deviations of the first shape mode, which in faces turns the head."""
    sample_limits: tuple[int, int] = (400, 2000)
    """The fewest and the most views whose profiles a level samples. A small set repeats its views."""
    jitter: float = 0.3
    """The standard deviation of the pose noise on those profiles."""
    displacement: int = 4
    """How far off the profiles lie that a point's own is told from."""
    n_trials: int = 200
    """Searches of training views, which measure how far off the points are on reaching each level."""
    window: float = 3.0
    """The variance of an offset's prior, over the variance seen in those trials."""
    temperature: float = 1.5
    """Divides the costs, because neighbouring derivatives are less independent than the model takes them to be."""
    least_variance: float = 0.3
    """Added to the variance of every offset, so that no line has an unlimited weight."""
    prior: float = 1.5
    """The weight of the Gaussian prior on the shape."""
    dead_zone: float = 0.5
    """With `update="best"`, the offset up to which a point stays where it is: the published δ."""
    longest_move: float = 8.0
    """With `update="best"`, the offset beyond which a point moves no further: the published d_max."""
