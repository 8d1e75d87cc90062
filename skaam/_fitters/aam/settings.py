"""The AAM's tuning."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """One level of the search."""

    size: float
    """The object's size in the level's frame, in pixels."""
    n_sites: int
    """The most points that carry the mesh."""
    spread: float
    """The size of the displacements that the level learns to undo; 1 is about a start's error."""
    n_iterations: int
    """The most Gauss–Newton steps."""


@dataclass(frozen=True)
class AAMSettings:
    """How an AAM is trained. A trained one holds all that its search needs. The symbols are those of docs/aam.md."""

    gradient_plans: tuple[Plan, ...] = (
        Plan(32, 20, 1.0, 4),
        Plan(48, 32, 0.6, 4),
        Plan(72, 44, 0.35, 3),
        Plan(105, 68, 0.2, 3),
        Plan(150, 68, 0.12, 2),
    )
    """The levels for `features="gradient"`, from coarse to fine."""
    intensity_plans: tuple[Plan, ...] = (
        Plan(20, 20, 1.0, 8),
        Plan(30, 32, 0.6, 8),
        Plan(44, 44, 0.35, 6),
        Plan(60, 68, 0.2, 5),
        Plan(80, 68, 0.12, 4),
    )
    """The levels for `features="intensity"`."""
    hypotheses: tuple[float, ...] = (0.0, -1.5, 1.5)
    """The coarsest level's starts, in standard deviations of the first shape mode, which in faces turns the head."""
    most_shape_modes: int = 60
    """The limit on the shape modes that `f_v` keeps."""
    most_appearance_modes: int = 200
    """The limit on each level's appearance modes."""
    samples_per_view: int = 4
    """Displaced shapes for each training view, within `sample_limits`."""
    sample_limits: tuple[int, int] = (500, 2000)
    """The fewest and the most samples a level."""
    pose_spread: tuple[float, float, float, float] = (0.04, 0.04, 0.02, 0.02)
    """The standard deviations of a displacement's growth, turn, and shifts in object sizes, at a spread of 1."""
    least_spread: float = 0.05
    """The least displacement along any mode, in pixels a point, so that the faintest can be measured."""
    local_motions: int = 12
    """The most ways of moving that one site's features respond to in J."""
    coupled_modes: int = 10
    """The leading shape modes on which the appearance depends through M."""
    coupling_penalty: float = 300.0
    """M's ridge penalty, in views: with this many training views, the coupling is shrunk by half."""
    coupling_floor: float = 0.03
    """Added to each mode's variance in that penalty, as a share of the first's, so faint modes are shrunk more."""
    noise: float = 3.0
    """σ², in mean variances of a feature. It is large because the errors of neighbouring features are correlated."""
    prior: float = 1.5
    """τ, the weight of the shape prior."""
    grey_size: float = 80.0
    """The object's size, in pixels, in the grey-level model that draws reconstructions."""
    grey_sites: int = 100
    """The most points that carry that model's mesh."""
    grey_modes: int = 80
    """The most modes that it keeps."""
    faces_per_grey_mode: int = 4
    """With gradient features it keeps at most one mode for this many faces, so that it cannot redraw any one."""
    grey_views: int = 600
    """The most training views that it learns from."""
