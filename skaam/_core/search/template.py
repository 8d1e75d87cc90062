"""What an AAM sees: the image warped to the mean shape and a border around it, as gradients or as grey levels."""

from typing import Annotated, TypeAlias, TypedDict

import numpy as np
from numba import types
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from ..geometry.procrustes import as_complex
from ..geometry.schemes import spread_points
from ..image.gradients import N_ORIENTATIONS, describe_points, orientation_maps
from ..image.sampling import Pyramid
from ..image.texture import find_lighting
from ..image.warp import Mesh, map_pixels, mesh_around, warp_frame
from ..jit import Floats, Floats2, Ints, Singles, kernel, reads

_CELLS, _SPACING, _SIGMA = 3, 4.0, 2.0  # of a site's gradient descriptor, in the frame's pixels
_GREY_BORDER = 0.03  # object sizes: enough to see the outline, and little of the background
_LEAST_BORDER = 1.5  # pixels
_NEAR = 0.05  # object sizes within which all sites pull alike on a vertex of the border


class Template(TypedDict):
    """A mesh whose vertices are some of the points, the sites, and then a border that follows them."""

    mesh: Mesh
    sites: Ints
    followers: np.ndarray  # (vertices, sites), complex: the vertices as a linear function of the sites
    mean_texture: Singles  # ḡ for grey levels; empty for gradients


Packed: TypeAlias = Annotated[
    tuple,
    types.Tuple(
        (
            *(reads(np.float64, 2), reads(np.int64, 2), reads(np.int32, 2)),
            *(reads(np.int64, 1), reads(np.complex128, 2), reads(np.float32, 1)),
        )
    ),
]


def pack(template: Template) -> Packed:
    """Give a template as kernels take it."""
    mesh = template["mesh"]
    rest = template["sites"], template["followers"], template["mean_texture"]
    return mesh["vertices"], mesh["triangles"], mesh["owners"], *rest


def make_template(reference: Floats, size: float, n_sites: int, gradients: bool) -> Template:
    """Lay a mesh on the reference shape at `size` pixels. For grey levels, ḡ starts as zeros."""
    sites = spread_points(reference, n_sites)
    margin = _SPACING * (_CELLS - 1) / 2 + _SIGMA + 3 if gradients else max(_GREY_BORDER * size, _LEAST_BORDER)
    corners = (reference[sites, None] + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * margin / size).reshape(-1, 2)
    border = corners[ConvexHull(corners).vertices]
    mesh = mesh_around(np.r_[reference[sites], border] * size)
    followers = np.r_[np.eye(len(sites)), _local_similarities(reference[sites], border)]
    mean_texture = np.zeros(0 if gradients else (mesh["owners"] >= 0).sum(), np.float32)
    return Template(mesh=mesh, sites=sites, followers=followers, mean_texture=mean_texture)


def _local_similarities(sites: Floats, places: Floats) -> np.ndarray:
    """Move each place by the similarity that best fits the sites near it: moving least squares, as a matrix."""
    weights = 1 / (cdist(places, sites, "sqeuclidean") + _NEAR**2)
    weights /= weights.sum(axis=1, keepdims=True)
    centres = weights @ as_complex(sites)
    spokes = as_complex(sites) - centres[:, None]
    spread = (weights * np.abs(spokes) ** 2).sum(axis=1, keepdims=True)
    return weights * (1 + (as_complex(places) - centres)[:, None] * spokes.conj() / spread)


@kernel
def place_vertices(template: Packed, points: Floats2) -> Floats:
    """Give the mesh's vertices for the shape `points`."""
    sites, followers = template[3:5]
    vertices = np.empty((len(followers), 2))
    for vertex in range(len(followers)):
        place = 0j
        for i in range(len(sites)):
            place += followers[vertex, i] * complex(points[sites[i], 0], points[sites[i], 1])
        vertices[vertex, 0], vertices[vertex, 1] = place.real, place.imag
    return vertices


@kernel
def read_levels(pyramid: Pyramid, template: Packed, points: Floats2) -> Singles:
    """Give the grey levels under the mesh's pixels, row by row."""
    vertices, triangles, owners = template[:3]
    levels = warp_frame(pyramid, place_vertices(template, points), vertices, triangles, owners).reshape(-1)
    count = 0
    for pixel, owner in enumerate(owners.reshape(-1)):
        levels[count] = levels[pixel]
        count += owner >= 0
    return levels[:count]


@kernel
def observe(pyramid: Pyramid, template: Packed, points: Floats2) -> Singles:
    """Warp the shape `points` to the template, and give its gradient descriptors or its normalised grey levels."""
    vertices, triangles, owners, sites, _, mean_texture = template
    if len(mean_texture):
        levels = read_levels(pyramid, template, points)
        gain, offset = find_lighting(levels, mean_texture)
        for i in range(len(levels)):
            levels[i] = (levels[i] - offset) / gain
        return levels
    maps = orientation_maps(warp_frame(pyramid, place_vertices(template, points), vertices, triangles, owners), _SIGMA)
    descriptors = np.empty((len(sites), _CELLS**2 * N_ORIENTATIONS), np.float32)
    describe_points(maps, vertices[: len(sites)], _CELLS, _SPACING, descriptors)
    return descriptors.reshape(-1)


def warp_derivatives(template: Template, motions: Floats) -> Floats:
    """Give ∂W/∂p, `(parameters, height × width, 2)`, for parameters that move the points by `(parameters, k, 2)`."""
    packed = pack(template)
    return np.array([map_pixels(place_vertices(packed, motion), *packed[:3]) for motion in motions])


def site_regions(template: Template) -> list[tuple[Ints, Ints]]:
    """For each site, give the features that belong to it, and the frame's flat pixels that they are made from."""
    owners, sites = template["mesh"]["owners"], template["mesh"]["vertices"][: len(template["sites"])]
    inside = np.flatnonzero(owners >= 0)
    pixels = np.c_[inside % owners.shape[1], inside // owners.shape[1]]
    if len(template["mean_texture"]):
        nearest = cdist(pixels, sites).argmin(axis=1)
        return [(np.flatnonzero(nearest == site), inside[nearest == site]) for site in range(len(sites))]
    features = np.arange(len(sites) * _CELLS**2 * N_ORIENTATIONS).reshape(len(sites), -1)
    covered = cdist(sites, pixels, "chebyshev") <= _SPACING * (_CELLS - 1) / 2 + 1
    return [(own, inside[near]) for own, near in zip(features, covered, strict=True)]
