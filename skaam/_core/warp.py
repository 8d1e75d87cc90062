"""The one piecewise-affine warp. Warping a photo to the mean shape and drawing a texture on a shape are both this."""

from typing import Annotated, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Delaunay, QhullError

from .jit import Floats, Floats2, Grey, Ints, Ints2, Singles, inlined, kernel, reads
from .procrustes import find_pose
from .sampling import Pyramid, bilinear, build_pyramid, choose_level, clamp, locate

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
def warp_frame(pyramid: Pyramid, points: Floats2, vertices: Floats2, triangles: Ints2, owners: Owners) -> Singles:
    """Fill a mesh's frame from the image in which its vertices lie at `points`. Pixels outside the mesh are 0."""
    image, mapping = choose_level(pyramid, abs(find_pose(vertices, points)[0]))
    affines = np.empty((len(triangles), 3), np.complex128)  # a pixel lies at origin + x × across + y × down
    for t in range(len(triangles)):
        a, b, c = _corners(vertices, triangles, t)
        p, q, r = _corners(points, triangles, t)
        p, q, r = locate(mapping, p), locate(mapping, q), locate(mapping, r)
        inverse_area = 1 / _cross(b - a, c - a)
        across = ((q - p) * (c - a).imag - (r - p) * (b - a).imag) * inverse_area
        down = ((r - p) * (b - a).real - (q - p) * (c - a).real) * inverse_area
        affines[t, 0], affines[t, 1], affines[t, 2] = p - across * a.real - down * a.imag, across, down
    frame = np.empty(owners.shape, np.float32)
    for y in range(owners.shape[0]):
        for x in range(owners.shape[1]):
            if owners[y, x] < 0:
                frame[y, x] = 0
            else:
                own = np.uint32(owners[y, x])
                affine = affines[own, 1], affines[own, 2], affines[own, 0]
                frame[y, x] = bilinear(image, locate(affine, complex(x, y)))
    return frame


def warp_image(image: Grey, points: Floats, mesh: Mesh) -> Singles:
    """Fill the mesh's frame from an image, smoothing it first if it shrinks. Beyond the image, its edge continues."""
    step = abs(find_pose(mesh["vertices"], points)[0])
    low, high = points.min(axis=0), points.max(axis=0)
    pyramid = build_pyramid(image, complex(*(low + high)) / 2, (high - low).max() / 2 + 2 * step + 2, step)
    return warp_frame(pyramid, points, mesh["vertices"], mesh["triangles"], mesh["owners"])
