"""The one piecewise-affine warp. Warping a photo to the mean shape and drawing a texture on a shape are both this."""

from typing import Annotated, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Delaunay, QhullError

from ..geometry.procrustes import find_pose
from ..jit import Floats, Floats2, Grey, Ints, Ints2, Singles, inlined, kernel, reads
from .sampling import Pyramid, build_pyramid, clamp, locate, sample_points

Owners: TypeAlias = Annotated[NDArray[np.int32], reads(np.int32, 2)]

_ON_THE_EDGE = 1e-9  # in barycentric weights: rounding must leave no gap between two triangles
_LEAST_AREA = 1e-9  # squared pixels


class Mesh(TypedDict):
    """Triangles laid over a frame of pixels."""

    vertices: Floats  # (k, 2), in the frame's pixels
    triangles: Ints  # (t, 3)
    owners: Owners  # (height, width): each pixel's triangle, or -1


def triangulate(points: Floats) -> Ints:
    """Give the Delaunay triangles of `(k, 2)` points. Of points that coincide, one is used."""
    try:
        return Delaunay(points).simplices.astype(np.int64)
    except QhullError:
        raise ValueError("The mean shape's points lie on one line, so they enclose no texture.") from None


def lay_mesh(vertices: Floats, triangles: Ints, height: int, width: int) -> Mesh:
    """Find the triangle of each pixel of a frame."""
    return Mesh(vertices=vertices, triangles=triangles, owners=_rasterize(vertices, triangles, height, width))


def mesh_around(points: Floats) -> Mesh:
    """Triangulate points, given in pixels, in the smallest frame that holds them."""
    vertices = points - points.min(axis=0)
    width, height = np.floor(vertices.max(axis=0) + _ON_THE_EDGE).astype(int) + 1
    return lay_mesh(vertices, triangulate(vertices), height, width)


@inlined
def _cross(first: complex, second: complex) -> float:
    return first.real * second.imag - first.imag * second.real


@inlined
def _corners(points: Floats, triangles: Ints, t: int) -> tuple[complex, complex, complex]:
    a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
    return complex(points[a, 0], points[a, 1]), complex(points[b, 0], points[b, 1]), complex(points[c, 0], points[c, 1])


@kernel
def _rasterize(vertices: Floats2, triangles: Ints2, height: int, width: int) -> Owners:
    """A collapsed triangle gets no pixel, and a folded one only those that no other has."""
    owners = np.empty((height, width), np.int32)
    owners[:] = -1
    for t in range(len(triangles)):
        a, b, c = _corners(vertices, triangles, t)
        area = _cross(b - a, c - a)  # above 0 as `triangulate` orders the corners
        if not abs(area) > _LEAST_AREA:
            continue
        left = int(clamp(min(a.real, b.real, c.real), 0.0, float(width)))
        right = int(clamp(max(a.real, b.real, c.real) + 2, 0.0, float(width)))
        top = int(clamp(min(a.imag, b.imag, c.imag), 0.0, float(height)))
        bottom = int(clamp(max(a.imag, b.imag, c.imag) + 2, 0.0, float(height)))
        for y in range(top, bottom):
            for x in range(left, right):
                u, v = _cross(complex(x, y) - a, c - a) / area, _cross(b - a, complex(x, y) - a) / area
                if min(u, v, 1 - u - v) >= -_ON_THE_EDGE and (area > 0 or owners[y, x] < 0):
                    owners[y, x] = t
    return owners


@kernel
def map_pixels(points: Floats2, vertices: Floats2, triangles: Ints2, owners: Owners) -> Floats:
    """Give W(pixel; points), `(height × width, 2)`: where each pixel lies when the mesh's vertices lie at `points`.

    It is linear in `points`, so a movement of the vertices gives its derivative. Pixels outside the mesh get 0.
    """
    affines = np.empty((len(triangles) + 1, 3), np.complex128)  # across, down and origin, as `locate` takes them
    affines[0, 0] = affines[0, 1] = affines[0, 2] = 0j
    for t in range(len(triangles)):
        a, b, c = _corners(vertices, triangles, t)
        p, q, r = _corners(points, triangles, t)
        inverse_area = 1 / _cross(b - a, c - a)
        across = ((q - p) * (c - a).imag - (r - p) * (b - a).imag) * inverse_area
        down = ((r - p) * (b - a).real - (q - p) * (c - a).real) * inverse_area
        affines[t + 1, 0], affines[t + 1, 1], affines[t + 1, 2] = across, down, p - across * a.real - down * a.imag
    height, width = owners.shape
    places = np.empty((height, width, 2))
    for y in range(height):
        for x in range(width):
            row = np.uint32(owners[y, x] + 1)
            place = locate((affines[row, 0], affines[row, 1], affines[row, 2]), complex(x, y))
            places[y, x, 0], places[y, x, 1] = place.real, place.imag
    return places.reshape(-1, 2)


@kernel
def warp_frame(pyramid: Pyramid, points: Floats2, vertices: Floats2, triangles: Ints2, owners: Owners) -> Singles:
    """Fill a mesh's frame from the image in which its vertices lie at `points`. Pixels outside the mesh are 0."""
    step = abs(find_pose(vertices, points)[0])
    frame = sample_points(pyramid, map_pixels(points, vertices, triangles, owners), step).reshape(owners.shape)
    for y in range(owners.shape[0]):
        for x in range(owners.shape[1]):
            frame[y, x] = frame[y, x] if owners[y, x] >= 0 else 0
    return frame


def warp_image(image: Grey, points: Floats, mesh: Mesh) -> Singles:
    """Fill the mesh's frame from an image, smoothing it first if it shrinks. Beyond the image, its edge continues."""
    step = abs(find_pose(mesh["vertices"], points)[0])
    low, high = points.min(axis=0), points.max(axis=0)
    pyramid = build_pyramid(image, complex(*(low + high)) / 2, (high - low).max() / 2 + 2 * step + 2, step)
    return warp_frame(pyramid, points, mesh["vertices"], mesh["triangles"], mesh["owners"])
