"""What a fitter's author writes: how to train, how to search and how to follow."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.image.sampling import Pyramid, sample_points
from .._core.jit import Floats, Singles
from .._locate.locator import Follower
from .._locate.training import TrainingSet


class Hooks(ABC):
    """The methods of `Fitter` that a subclass overrides, and the guards through which `Fitter` calls them."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ("check_parameters", "train", "search", "follow", "make_follower"):
            override = vars(cls).get(name)
            if isinstance(override, FunctionType) and not override.__doc__:
                override.__doc__ = getattr(Hooks, name).__doc__

    @property
    def resolution(self) -> float:
        """The object's size, in pixels, in the finest detail that `search` reads."""
        return 128.0

    def check_parameters(self) -> None:  # noqa: B027 (optional)
        """Raise a `ValueError` for a bad value of the subclass's own parameters. `fit` calls this first."""

    @abstractmethod
    def train(self, training: TrainingSet) -> None:
        """Learn all that `search` needs, and store it in attributes that end in an underscore.

        Store the values of parameters that the search uses too, so that `set_params` cannot upset a trained model.
        `fit` calls this twice: first on a shallow copy, with most of the images, to measure the errors on the others.

        Parameters
        ----------
        training : object
            The checked training images. Each gives one view, or two if the scheme allows mirroring.

            pyramids : list of length n
                Each view's pixels, for `sample`.
            shapes : array of shape (n, k, 2)
                The true points, with missing ones filled in.
            known : bool array of shape (n, k)
                Which points were annotated.
            rng : numpy.random.Generator
                The source of all random numbers.
            draw_views(count), draw_starts(views) : methods
                Draw indices of views, and for these, starts such as `search` will get.
        """

    @abstractmethod
    def search(self, pyramid: Pyramid, start: Floats) -> Floats:
        """Find the points of one object. This runs on several threads at once, so it must change nothing.

        Parameters
        ----------
        pyramid : object
            The pixels around the object, for `sample`.
        start : array of shape (k, 2)
            The mean shape, aligned to the object.

        Returns
        -------
        array of shape (k, 2)
            Finite points, in the image's coordinates.
        """

    def follow(self, pyramid: Pyramid, points: Floats) -> Floats:
        """Search a frame of a video. Override this to skip coarse steps; by default it calls `search`.

        Parameters
        ----------
        pyramid : object
            The pixels around the object, for `sample`.
        points : array of shape (k, 2)
            The last frame's points, moved along with the object.

        Returns
        -------
        array of shape (k, 2)
            Finite points, in the frame's coordinates.
        """
        return self.search(pyramid, points)

    def make_follower(self) -> Follower:
        """Make the search for one track. Override this if the search adapts along a track; by default it is `follow`.

        Returns
        -------
        object
            Its `search(pyramid, points)` does what `follow` does, and its `learn()` is called after each frame
            with a confident fit. It keeps its state to itself, and never changes the fitter.
        """
        return _SteadyFollower(self.follow)

    @staticmethod
    def sample(pyramid: Pyramid, points: ArrayLike, spacing: float = 1.0) -> Singles:
        """Read grey levels from a pyramid that `train`, `search` or `follow` was given.

        Parameters
        ----------
        pyramid : object
            It reaches about one object size each way from the object's centre. Beyond that, its edge continues.
        points : array of shape (..., 2)
            Places `(x, y)` in the image's coordinates.
        spacing : float, default=1.0
            The distance between neighbouring places, in pixels. Finer detail is averaged away.

        Returns
        -------
        array of shape (...)
            Interpolated grey levels, from 0 to 255.
        """
        places = np.ascontiguousarray(points, dtype=np.float64)
        if places.shape[-1] != 2:
            raise ValueError(f"Expected points of shape (..., 2), but got {places.shape}.")
        return sample_points(pyramid, places.reshape(-1, 2), float(spacing)).reshape(places.shape[:-1])

    def _finest_resolution(self, n_faces: int) -> float:
        """Give the detail to keep of the training images. `_rehearse` may choose a `resolution_` up to this."""
        return self.resolution

    def _rehearse(self, seen: TrainingSet, unseen: TrainingSet, starts: Floats) -> Floats:
        """Train a copy on `seen`, and give what it finds in `unseen`."""
        twin = copy.copy(self)
        twin.train(seen)
        return unseen.search(twin._checked_search, starts)

    def _checked_search(self, pyramid: Pyramid, start: Floats) -> Floats:
        """Name a subclass's faulty search while it is trained, before a kernel meets its result."""
        points = _as_kernel_input(self.search(pyramid, start))
        if points.shape != start.shape or not np.isfinite(points).all():
            got = "some that are not finite" if points.shape == start.shape else f"shape {points.shape}"
            raise ValueError(
                f"{type(self).__name__}.search must give finite points of shape {start.shape}, but gave {got}."
            )
        return points

    def _untraced_search(self, pyramid: Pyramid, start: Floats) -> tuple[Floats, None]:
        return _as_kernel_input(self.search(pyramid, start)), None


@dataclass(frozen=True)
class _SteadyFollower:
    """A follower that learns nothing along its track."""

    follow: Callable[[Pyramid, Floats], Floats]

    def search(self, pyramid: Pyramid, points: Floats) -> Floats:
        return _as_kernel_input(self.follow(pyramid, points))

    def learn(self) -> None:
        pass


def _as_kernel_input(points: ArrayLike) -> Floats:
    return np.ascontiguousarray(points, dtype=np.float64)
