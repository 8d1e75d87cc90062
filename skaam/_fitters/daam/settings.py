"""The DAAM's tuning."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DAAMSettings:
    """How a DAAM is trained. A trained one holds all that its search needs. The symbols are those of docs/daam.md."""

    learned_sizes: tuple[float, ...] = (24.0, 40.0, 64.0, 96.0)
    """The object's size in each level's base frame, in pixels, with the learned distance."""
    riemann_sizes: tuple[float, ...] = (64.0, 96.0)
    """The same with the published distance, which coarser frames lead astray."""
    learned_views: tuple[int, int] = (200, 3000)
    """The fewest and the most views that a level samples for the learned distance. A small set repeats its views."""
    riemann_views: tuple[int, int] = (200, 400)
    """The same for the published distance."""
    pose_noise: tuple[float, float] = (0.04, 0.04)
    """The standard deviations of a training frame's log size and angle, as a search never knows them exactly."""
    displaced_per_view: int = 6
    """The displaced patches from which each true one is told."""
    displacement: float = 3.0
    """Their offsets' standard deviation, in pixels."""
    most_displacement: int = 5
    """Their largest offset, in pixels."""
    shrinkage: tuple[float, float] = (0.01, 10.0)
    """(a, b): for n views, the discriminant's ridge is a + b / n times the mean variance."""
    least_spread: float = 0.1
    """The floor on σᵢ, which flat training patches would take to 0."""
    least_location_variance: float = 1e-6
    """Added to the diagonal of Σᵢ, in squared object sizes."""
    bandwidths: tuple[float, ...] = (4.0, 2.5, 1.5)
    """The mean-shift bandwidth, in pixels, in each iteration on one set of response maps."""
    sharpness: float = 6.0
    """The likelihood of an offset is exp(−sharpness × ρ² / 2σ²)."""
    points_per_prior: float = 32
    """The prior's weight is the number of points over this, and at least 1, as overlapping patches err together."""
    recent_frames: int = 8
    """The confident frames whose covariances a track remembers."""
    recent_share: float = 0.5
    """How far the temporal update goes from the trained covariance towards their mean."""
    visible_weight: float = 0.55
    """`landmark_weights` is scaled so that the median point of a new image has at least this weight."""
