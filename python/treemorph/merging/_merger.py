"""The estimator."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .. import _core, _validate
from .._validate import Seed, seed
from ..tree import Tree
from ._learned import Networks, fit_to_masks, fit_to_segments, pretrained_networks
from ._lessons import Lessons, is_one_image
from ._picture import Picture, Simplified, Source
from ._stream import stream

MAX_BIAS = 100.0
OTHER_UNITS = 16
"""Images of two dtypes whose values differ by this factor are taken to be on different scales."""


class RegionMerger(BaseEstimator):
    """A connected operator that learns which adjacent regions belong together.

    Starting from a fine partition, it merges the pair with the highest posterior odds while
    any exceed 1, and sieves out small regions. It never splits a flat zone or makes a new edge, and
    each region is 4-connected.

    Parameters
    ----------
    method : {"learned", "paper"}
        Where the odds come from. "learned" weighs colour, texture, contour and size with small
        networks, whatever the image's dtype, gain and offset. "paper" compares two mixtures of
        Gaussians over the difference of colours, in the units of the training images.
    min_area : int, optional
        The fewest pixels in a region; by default a thousandth of the image.
    bias : float
        Added to every log-odds. Above 0 gives fewer regions and below 0 more; try steps of 0.5.
    region_model : {"mean", "median"}
        The colour that a region is painted in and, with "paper", compared by.
    prior : {"uniform", "learned"}
        With "paper", whether merging is a priori as likely as not, or as common as in training.
    window : float
        With "paper", training pairs lie in a window whose side is this share of the image's.
    channel_axis : int, optional
        The axis of the channels. By default it is the last of three, and up to 4 long.
    n_jobs : int, optional
        The number of threads; all cores by default. It never changes a result.
    random_state : int, Generator or None
        The seed of the fit.

    Attributes
    ----------
    method_ : str
        The method that was fitted.
    local_network_, early_network_, committee_, late_network_ : ndarray
        With "learned", the weights of the networks that judge pairs of regions.
    object_network_ : ndarray or None
        With "learned", those of the network that knows the object in a mask.
    same_weights_, same_means_, same_covariances_ : ndarray
        With "paper", the mixture for regions of one segment.
    different_weights_, different_means_, different_covariances_ : ndarray
        The mixture for regions of two. Its last, wide part stands for colours not seen in training.
    share_same_ : float
        With "paper", the share of training pairs that lie in one segment.

    Examples
    --------
    >>> import numpy as np
    >>> import treemorph as tm
    >>> image = np.random.default_rng(0).normal(100, 5, (80, 120, 3))
    >>> image[20:60, 40:90] += [80, -20, -40]
    >>> labels = tm.RegionMerger.pretrained().predict(image)
    >>> np.bincount(labels.ravel()).tolist()
    [7600, 2000]
    >>> merger = tm.RegionMerger().fit(image, labels == 1)
    >>> merger.transform(image[::-1])[40, 60].round().tolist()
    [180.0, 80.0, 60.0]
    """

    def __init__(
        self,
        method: Literal["learned", "paper"] = "learned",
        *,
        min_area: int | None = None,
        bias: float = 0.0,
        region_model: Literal["mean", "median"] = "mean",
        prior: Literal["uniform", "learned"] = "uniform",
        window: float = 0.5,
        channel_axis: int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.method = method
        self.min_area = min_area
        self.bias = bias
        self.region_model = region_model
        self.prior = prior
        self.window = window
        self.channel_axis = channel_axis
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def pretrained(cls, **params: Any) -> Self:
        """Return an operator for photographs, which takes the constructor's parameters.

        It was fitted on training images of the Berkeley Segmentation Data Set, as segmented by its
        annotators (Martin et al., ICCV 2001; Arbelaez et al., IEEE TPAMI 33(5), 2011).
        """
        merger = cls(**params)
        if merger.method != "learned":
            raise ValueError("`method` must be 'learned': no other has pretrained numbers")
        merger._store(pretrained_networks())
        return merger

    def fit(self, images: Any, annotations: Any, valid: Any = None) -> Self:
        """Learn from one annotated image, or from many.

        Parameters
        ----------
        images : array_like, path, or an iterable of them
            Grey or colour images.
        annotations : array_like, path, or an iterable of them
            For each image, a mask, a label image, or several annotators' label images. A mask has 0
            for the background and one other value for the object, which must look alike in all
            images. In a label image only equality counts, and negative labels mean "unknown".
        valid : array_like of bool, or an iterable of them, optional
            For each image, true where a pixel counts.

        Returns
        -------
        self

        Notes
        -----
        "learned" starts from the `pretrained` operator, so one image can be enough. Masks add the
        object's look to it, and label images correct all its networks.
        """
        method = _validate.choice(self.method, "method", ("learned", "paper"))
        min_area, median, _, _ = self._settings()
        window, start = _validate.number(self.window, "window", minimum=0), seed(self.random_state)
        threads = _validate.threads(self.n_jobs)
        lessons = Lessons(images, annotations, valid, self.channel_axis, threads)
        if method == "learned":
            fit = fit_to_masks if lessons.are_masks else fit_to_segments
            self._store(fit(lessons, min_area, start, pretrained_networks()))
            return self

        from ._paper import fit_densities

        found = fit_densities(lessons, window, median, min_area, start)
        self._forget()
        self.method_ = "paper"
        self.same_weights_, self.same_means_, self.same_covariances_ = found.same
        self.different_weights_, self.different_means_, self.different_covariances_ = (
            found.different
        )
        self.share_same_, self.magnitude_, self.dtype_ = found[2:]
        return self

    def predict(
        self, image: Source, valid: ArrayLike | None = None, *, n_regions: int | None = None
    ) -> NDArray[np.int32]:
        """Return each pixel's region, counted from 0, or -1 if the pixel is invalid.

        Parameters
        ----------
        image : array_like or path
            A grey or colour image.
        valid : array_like of bool, optional
            True where a pixel counts. One that is NaN or masked in any channel never does.
        n_regions : int, optional
            Cut the `tree` at this many regions, instead of where the odds fall to 1.
        """
        picture = Picture.flat(image, valid, self.channel_axis)
        return self._operator(n_regions, False, _validate.threads(self.n_jobs))(picture).labels

    def transform(
        self, image: Source, valid: ArrayLike | None = None, *, n_regions: int | None = None
    ) -> NDArray[Any]:
        """Return the image, in its own dtype, with one colour for each region of `predict`."""
        return self.simplify(image, valid, n_regions=n_regions).painted

    def simplify(
        self, image: Source, valid: ArrayLike | None = None, *, n_regions: int | None = None
    ) -> Simplified:
        """Do `predict` and `transform` at once: the result has labels, painted and outlines."""
        picture = Picture.flat(image, valid, self.channel_axis)
        return self._operator(n_regions, True, _validate.threads(self.n_jobs))(picture)

    def iter_predict(
        self, images: Iterable[Source], *, n_regions: int | None = None
    ) -> Iterator[NDArray[np.int32]]:
        """Yield `predict` of each image, frame or path, in parallel and in constant memory."""
        return (result.labels for result in self._stream(images, n_regions, paint=False))

    def iter_simplify(
        self, images: Iterable[Source], *, n_regions: int | None = None
    ) -> Iterator[Simplified]:
        """Yield `simplify` of each image, frame or path, in parallel and in constant memory."""
        return self._stream(images, n_regions, paint=True)

    def tree(self, image: Source, valid: ArrayLike | None = None) -> Tree:
        """Return the merges, carried on to a single region, as a binary partition tree.

        Its leaves are the fine partition. A node's level is the highest probability, in its branch,
        that two merged regions were different things. `predict` is the cut at 0.5.
        """
        merger, picture = self._to_core(), Picture.flat(image, valid, self.channel_axis)
        self._check_units(picture)
        built = merger.tree(picture.input(_validate.threads(self.n_jobs)))
        return Tree(*built, "merge", picture.pixels, n_jobs=self.n_jobs)

    def _stream(
        self, images: Iterable[Source], n_regions: int | None, *, paint: bool
    ) -> Iterator[Simplified]:
        operator, threads = self._operator(n_regions, paint, 1), _validate.threads(self.n_jobs)
        if is_one_image(images, self.channel_axis):
            raise TypeError("`images` must hold several images or paths; for one, use predict")

        def work(image: Source) -> Simplified:
            return operator(Picture.flat(image, None, self.channel_axis))

        # A camera or a decoder may reuse its buffer for the next frame.
        own = (image.copy() if isinstance(image, np.ndarray) else image for image in images)
        return stream(work, own, threads)

    def _operator(
        self, n_regions: int | None, paint: bool, threads: int
    ) -> Callable[[Picture], Simplified]:
        merger, median = self._to_core(), self._settings()[1]
        count = _count(n_regions, "n_regions")

        def apply(picture: Picture) -> Simplified:
            self._check_units(picture)
            return picture.result(*merger.simplify(picture.input(threads), count, paint, median))

        return apply

    def _settings(self) -> tuple[int | None, bool, float, bool]:
        """Check the parameters that may change after the fit."""
        bias = _validate.number(self.bias, "bias", minimum=-MAX_BIAS)
        if bias > MAX_BIAS:
            raise ValueError(f"`bias` must be at most {MAX_BIAS:g}, got {bias}")
        model = _validate.choice(self.region_model, "region_model", ("mean", "median"))
        prior = _validate.choice(self.prior, "prior", ("uniform", "learned"))
        return _count(self.min_area, "min_area"), model == "median", bias, prior == "learned"

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Arrays that came over a network may be unaligned, and their copies are not.
        super().__setstate__(copy.deepcopy(state))

    def _to_core(self) -> _core.Merger:
        if not hasattr(self, "method_"):
            raise NotFittedError(
                "this RegionMerger is not fitted; call fit, or use RegionMerger.pretrained()"
            )
        min_area, median, bias, learned_prior = self._settings()
        if self.method_ == "learned":
            pairs = self.local_network_, self.early_network_, self.committee_, self.late_network_
            return Networks(*pairs, self.object_network_).to_core(min_area, bias)
        if learned_prior:
            bias += math.log(self.share_same_ / (1 - self.share_same_))
        same = self.same_weights_, self.same_means_, self.same_covariances_
        different = self.different_weights_, self.different_means_, self.different_covariances_
        return _core.Merger.paper(same, different, bias, median, min_area)

    def _check_units(self, picture: Picture) -> None:
        if self.method_ != "paper" or picture.pixels.dtype.name == self.dtype_:
            return
        values = picture.pixels[picture.counted()]
        magnitude = max(abs(float(values.min(initial=0))), float(values.max(initial=0)))
        if magnitude > 0 and not 1 / OTHER_UNITS < magnitude / self.magnitude_ < OTHER_UNITS:
            raise ValueError(
                f"`image` is {values.dtype} up to {magnitude:g}, but the model was fitted on "
                f"{self.dtype_} up to {self.magnitude_:g}; bring it to the same scale"
            )

    def _store(self, networks: Networks) -> None:
        self._forget()
        self.method_ = "learned"
        self.local_network_, self.early_network_, self.committee_, self.late_network_ = networks[:4]
        self.object_network_ = networks.object

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)


def _count(value: int | None, name: str) -> int | None:
    if value is None:
        return None
    return min(_validate.integer(value, name, minimum=1), _core.MAX_PIXELS)
