"""The cascade's tuning."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """One level of a cascade: a frame, and the stages that share it."""

    size: float
    """The object's size in the frame, in pixels."""
    spacings: tuple[float, ...]
    """For each stage, the distance between a descriptor's cells, in the frame's pixels."""
    most_points: int
    """How many well-spread points are described. Every stage moves all the points."""
    with_jaw: bool = True
    """Whether the scheme's jaw points may be among them."""


@dataclass(frozen=True)
class CascadeSettings:
    """How a cascade is trained. A trained one holds all that its search needs, and reads none of this."""

    plans: tuple[Plan, ...] = (Plan(48, (5, 3.5), 24), Plan(104, (5.5, 3.5), 44), Plan(160, (4,), 44, with_jaw=False))
    """The levels that every cascade has, from coarse to fine."""
    finer_plans: tuple[Plan, ...] = (Plan(256, (4.5, 3), 96, with_jaw=False), Plan(400, (4,), 96, with_jaw=False))
    """Further levels. Each is kept if it lowers the rehearsal's error by `least_gain`, as those before it did."""
    least_gain: float = 0.005
    """As a share of the error."""
    most_enlargement: float = 1.4
    """A finer level is tried only if it enlarges the median training object by at most this factor."""
    most_pixels: float = 1e8
    """The limit on the faces times its size squared, which bounds the memory: each takes about 7 bytes."""
    n_units: int = 16
    """Hidden units for each described point, in multiples of 16."""
    n_epochs: float = 3
    """Passes over the samples in each stage."""
    n_steps: int = 200
    """The batches shrink, within `batch_limits`, so that a stage of a small set still takes this many steps."""
    batch_limits: tuple[int, int] = (48, 128)
    """The fewest and the most samples in a batch."""
    smoothing: float = 0.1
    """The loss is the distance to the true point, rounded off within this many standard deviations of the moves."""
    dropout: float = 0.25
    """The share of points that each training step hides, so that the others learn to make up for them."""
    samples_per_view: int = 16
    """Perturbed starts for each training view, within `sample_limits`."""
    sparse_samples_per_view: int = 32
    """The same for shapes of up to `few_points` points, whose samples each teach less and cost less."""
    few_points: int = 24
    """Up to this many points, a shape is sparse."""
    sample_limits: tuple[int, int] = (1500, 24000)
    """The fewest and the most samples, before `effort` scales their number."""
    stretch: tuple[float, float] = (0.05, 0.02)
    """Each sample's image is stretched and sheared by an affine map with these standard deviations."""
    small_set_stretch: tuple[float, float] = (0.1, 0.06)
    """The same for a small set, which has less variety of its own."""
    occluded_share: float = 0.35
    """The share of samples in which a disc of points sees other places' descriptors, as if something covered it."""
    small_set_occluded_share: float = 0.8
    """The same for a small set."""
    occluder_radii: tuple[float, float] = (0.05, 0.25)
    """The range of that disc's radius, in object sizes."""
    start_noise: tuple[float, float, float] = (0.015, 0.03, 0.035)
    """The standard deviations of a start's shift (in object sizes), log size and angle."""
    start_noise_tail: float = 0.5
    """Each sample scales `start_noise` by a log-normal factor with this sigma, as a few starts are far worse."""
    error_floors: tuple[float, ...] = (0.5, 0.4, 0.33, 0.27, 0.24, 0.2, 0.17)
    """The least mean residual on entering each later stage, as a share of the start's. The last value repeats.

    A stage fits its training images better than new ones, so smaller residuals are scaled up to this.
    """
    swapped_shares: tuple[float, float] = (0.35, 0.7)
    """The share of samples that swap residuals between stages: in a very large set, and in a small one."""
    few_views: int = 300
    """Up to this many training views a set is small, and a stage overfits it more. Larger sets lie between the two."""
    views_for_shape_input: int = 500
    """From this many training views on, a stage also sees the shape. With fewer, it would memorise their shapes."""
