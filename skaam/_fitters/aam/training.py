"""Learning an AAM's levels: the model f = μ + M b + J δ + e, from faces warped at shapes that are δ off the truth."""

from typing import TypedDict

import numpy as np

from ..._core.geometry.pdm import decompose
from ..._core.image.texture import fit_texture_model, remove_lighting
from ..._core.jit import Floats, Ints, Singles
from ..._core.learning.subspace import Subspace, fit_subspace
from ..._core.search.descent import MODE_UNIT, N_POSE, AppearanceLevel, step_motions, take_step
from ..._core.search.template import Template, make_template, observe, pack, read_levels, site_regions, warp_derivatives
from ..._locate.training import TrainingSet
from .settings import AAMSettings, Plan


class GreyModel(TypedDict):
    """The grey-level model that draws reconstructions."""

    template: Template
    textures: Subspace


def learn_level(
    training: TrainingSet, shape_model: Subspace, plan: Plan, gradients: bool, f_v: float, settings: AAMSettings
) -> AppearanceLevel:
    """Learn one level's appearance model and Jacobian."""
    template = make_template(training.reference, plan.size, plan.n_sites, gradients)
    views = training.draw_views(training.sample_count(settings.samples_per_view, settings.sample_limits))
    distinct, rows = np.unique(views, return_inverse=True)
    if not gradients:
        _learn_mean_texture(training, template, distinct)
    motions = step_motions(shape_model)
    spreads = plan.spread * np.r_[settings.pose_spread, np.sqrt(shape_model["variances"])]
    spreads = np.hypot(spreads, settings.least_spread / plan.size / np.sqrt((motions**2).sum(axis=2).mean(axis=1)))
    draws = training.rng.standard_normal((len(views), len(spreads)))
    features = _observe_displaced(training, shape_model, template, views, draws * spreads)
    at_rest = _observe_displaced(training, shape_model, template, distinct, np.zeros((len(distinct), len(spreads))))

    regions, known = site_regions(template), training.known[views][:, template["sites"]]
    derivatives = warp_derivatives(template, motions * spreads[:, None, None])
    jacobian = _fit_jacobian(derivatives, regions, known, draws, features - at_rest[rows], settings.local_motions)
    features -= draws.astype(np.float32) @ jacobian
    jacobian /= spreads[:, None].astype(np.float32)  # from standard deviations to a step's own units
    _forget_unknown(features, regions, known)

    b = np.array([decompose(shape_model["mean"], shape_model["modes"], training.shapes[view])[2] for view in distinct])
    b = b[rows, : settings.coupled_modes]
    coupling = _fit_coupling(b, features, len(training), settings)
    features -= b.astype(np.float32) @ coupling
    jacobian[N_POSE : N_POSE + len(coupling)] -= coupling  # a search knows the displaced b only, not the true one
    appearance = fit_subspace(features, f_v, settings.most_appearance_modes)
    return _solved_level(template, plan, shape_model["variances"], appearance, coupling, jacobian, settings)


def _solved_level(
    template: Template,
    plan: Plan,
    variances: Floats,
    appearance: Subspace,
    coupling: Singles,
    jacobian: Singles,
    settings: AAMSettings,
) -> AppearanceLevel:
    """Do the part of a Gauss–Newton step that no image changes."""
    noise = max(settings.noise * appearance["total_variance"] / len(appearance["mean"]), 1e-12)
    modes, shares = appearance["modes"], appearance["variances"] / (appearance["variances"] + noise)
    directions = ((jacobian - (jacobian @ modes.T * shares).astype(np.float32) @ modes) / noise).astype(np.float32)
    stiffness = settings.prior / np.maximum(variances, 1e-12)
    damping = np.ones(N_POSE)  # flat training images say nothing about the pose
    hessian = directions @ jacobian.T + np.diag(np.r_[damping, stiffness])
    return AppearanceLevel(
        template=template,
        n_iterations=plan.n_iterations,
        mean=appearance["mean"],
        coupling=coupling,
        modes=np.rint(modes / MODE_UNIT).astype(np.int16),
        shares=shares,
        noise=noise,
        stiffness=stiffness,
        directions=directions,
        inverse_hessian=np.linalg.inv(hessian),
    )


def _observe_displaced(
    training: TrainingSet, shape_model: Subspace, template: Template, views: Ints, steps: Floats
) -> Singles:
    packed = pack(template)

    def features(row: int) -> Singles:
        points = take_step(shape_model["mean"], shape_model["modes"], training.shapes[views[row]], steps[row])
        return observe(training.pyramids[views[row]], packed, points)

    return np.array(training.map(features, range(len(views)), "Learning the appearance"))


def _fit_jacobian(
    derivatives: Floats,
    regions: list[tuple[Ints, Ints]],
    known: np.ndarray,
    steps: Floats,
    changes: Singles,
    n_motions: int,
) -> Singles:
    """Regress each site's features on the few ways in which ∂W/∂p moves its own pixels.

    Regressing on the whole step would let noise tie an eye's features to the chin.
    """
    jacobian = np.zeros((steps.shape[1], changes.shape[1]), np.float32)
    for site, (features, pixels) in enumerate(regions):
        local = derivatives[:, pixels].reshape(len(derivatives), -1)
        strengths, ways = np.linalg.eigh(local @ local.T)
        ways = ways[:, strengths > 1e-6 * strengths[-1]][:, -n_motions:]
        moved = steps @ ways * known[:, site, None]
        solver = np.linalg.pinv(moved.T @ moved) @ moved.T
        jacobian[:, features] = ways @ (solver.astype(np.float32) @ changes.take(features, axis=1))
    return jacobian


def _forget_unknown(features: Singles, regions: list[tuple[Ints, Ints]], known: np.ndarray) -> None:
    """Where a site's point was not annotated, replace its features by their mean, which teaches nothing."""
    for (own, _), seen in zip(regions, known.T, strict=True):
        if not seen.all():
            features[np.ix_(~seen, own)] = features[np.ix_(seen, own)].sum(axis=0) / max(seen.sum(), 1)


def _fit_coupling(b: Floats, features: Singles, n_views: int, settings: AAMSettings) -> Singles:
    """Learn how appearance goes with shape: an open mouth shows teeth, and a turned head shows a cheek."""
    b = b - b.mean(axis=0)
    variances = b.var(axis=0)
    penalty = (variances + settings.coupling_floor * variances[0]) * settings.coupling_penalty / n_views + 1e-12
    solver = np.linalg.solve(b.T @ b + len(b) * np.diag(penalty), b.T)
    return solver.astype(np.float32) @ features


def _learn_mean_texture(training: TrainingSet, template: Template, views: Ints) -> Singles:
    """Give the template its ḡ, and return the views' grey levels."""
    packed = pack(template)

    def read(view: int) -> Singles:
        return read_levels(training.pyramids[view], packed, training.shapes[view])

    levels = np.array(training.map(read, views.tolist(), "Learning the mean texture"))
    template["mean_texture"] = fit_texture_model(levels, template["mesh"])["mean"]
    return levels


def learn_grey_model(training: TrainingSet, gradients: bool, f_v: float, settings: AAMSettings) -> GreyModel:
    """Learn the principal modes of the training faces' grey levels."""
    template = make_template(training.reference, settings.grey_size, settings.grey_sites, gradients=False)
    views = training.draw_views(max(training.sample_count(1, (2, settings.grey_views)), 2))
    levels = _learn_mean_texture(training, template, views)
    textures = np.array([remove_lighting(row, template["mean_texture"]) for row in levels])
    _forget_unknown(textures, site_regions(template), training.known[views][:, template["sites"]])
    n_modes = settings.grey_modes
    if gradients:  # the levels of a grey-level search hold every mode anyway
        n_modes = min(n_modes, max(len(training.faces) // settings.faces_per_grey_mode, 1))
    return GreyModel(template=template, textures=fit_subspace(textures, f_v, n_modes))
