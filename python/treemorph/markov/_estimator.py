"""Fitting a hidden Markov tree."""

import copy
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.mixture import GaussianMixture

from .. import _core, _validate
from .._validate import Seed
from . import _inputs, _start
from ._inputs import MAX_ATTRIBUTES, MAX_CLASSES, Labels, PerNode, Trees
from ._model import Inference


class HiddenMarkovTree(Inference):
    """Classify the nodes of a tree by their attributes and by their place in it.

    Each node has a hidden class, which depends on its parent's, and attributes, which depend on its
    own. EM learns the classes without supervision, or steered by a few labelled nodes. Classes are
    numbered by the mean of the first attribute. No result depends on an attribute's unit or offset.

    Parameters
    ----------
    n_classes : int or "auto"
        From 1 to 64. "auto" takes as many, up to `max_classes`, as the attributes tell apart.
    density : {"gaussian", "student", "copula"}
        The form of each class. Student's t resists outliers; the Gaussian copula fits skewed
        attributes, such as areas.
    n_attributes : int or "auto", optional
        Use only so many columns of ``X``, those that carry the classes best; "auto" also finds how
        many. By default all are used.
    coupled : bool
        False turns the Markov coupling off, which leaves a plain mixture.
    init : {"sklearn", "fast"}, GaussianMixture or HiddenMarkovTree
        The start. Both names compare several mixtures on a subsample; "sklearn" then lets one
        ``GaussianMixture`` fit finish the best, if the density is Gaussian and no node is labelled.
        Your own mixture is used as it is if fitted, and otherwise a copy is fitted on the
        subsample. A model that has parameters is refined, and its classes keep their order.
    frozen : sequence of int
        Classes of the model in `init` whose densities stay as they are.
    max_classes : int
        The most classes that ``n_classes="auto"`` tries.
    max_iter : int
        The most EM iterations.
    tol : float
        Stop when an iteration gains less log-likelihood than this per observed node. 0 is off.
    label_tol : float
        Stop when an iteration changes the class of less than this share of the nodes. 0 is off;
        the paper has 0.03.
    min_variance : float
        The least variance of a class in any direction, as a share of the attributes' variances.
    label_weight : float, optional
        How many nodes a labelled one counts for. By default up to half their number, as long as
        together they weigh no more than a tenth of the others.
    n_jobs : int, optional
        Threads, which share the trees and the candidates for the start. By default all cores.
    random_state : int, Generator or None
        Seeds the start and `sample`.

    Attributes
    ----------
    means_ : ndarray of shape (n_classes, n_attributes)
        Each class's centre: for a copula, the medians.
    covariances_ : ndarray of shape (n_classes, n_attributes, n_attributes)
        For the densities that are not Gaussian, the scatter near the centre.
    shapes_ : ndarray of shape (n_classes, n_shapes)
        Student's degrees of freedom, or the origin and width of each of a copula's margins.
    transition_ : ndarray of shape (n_classes, n_classes)
        ``transition_[j, k]`` is the chance of class k under a parent of class j.
    root_prior_ : ndarray of shape (n_classes,)
        The chance of each class at the root; without the coupling, at every node.
    n_classes_ : int
    class_names_ : list of str
        The names in ``labels``, and "class 2" and so on for the rest.
    attributes_ : ndarray of int
        The columns of ``X`` that the model uses.
    variance_floor_ : ndarray of shape (n_attributes,)
        `min_variance` in the attributes' units.
    history_ : ndarray
        The log-likelihood after each iteration.
    n_iter_ : int
    converged_ : bool
        False if the iterations ran out.

    Notes
    -----
    To use known parameters, call `from_parameters`, or assign to the attributes.

    References
    ----------
    B. Perret and C. Collet, "Connected image processing with multivariate attributes: an
    unsupervised Markovian classification approach", Computer Vision and Image Understanding, 2015.

    Examples
    --------
    >>> import numpy as np
    >>> import treemorph as tm
    >>> tree = tm.max_tree(np.array([0, 1, 2, 3, 20, 21, 22, 23]))
    >>> X = tree.features("level")
    >>> model = tm.HiddenMarkovTree(n_classes=2).fit(tree, X)
    >>> model.predict(tree, X).tolist()
    [0, 0, 0, 0, 1, 1, 1, 1]
    >>> model.means_.round(1).tolist()
    [[1.5], [21.5]]
    """

    def __init__(
        self,
        n_classes: int | Literal["auto"] = 2,
        *,
        density: str = "gaussian",
        n_attributes: int | Literal["auto"] | None = None,
        coupled: bool = True,
        init: "str | GaussianMixture | HiddenMarkovTree" = "sklearn",
        frozen: Sequence[int] = (),
        max_classes: int = 12,
        max_iter: int = 100,
        tol: float = 1e-3,
        label_tol: float = 0.0,
        min_variance: float = 1e-5,
        label_weight: float | None = None,
        n_jobs: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_classes = n_classes
        self.density = density
        self.n_attributes = n_attributes
        self.coupled = coupled
        self.init = init
        self.frozen = frozen
        self.max_classes = max_classes
        self.max_iter = max_iter
        self.tol = tol
        self.label_tol = label_tol
        self.min_variance = min_variance
        self.label_weight = label_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def from_parameters(
        cls,
        means: ArrayLike,
        covariances: ArrayLike,
        transition: ArrayLike,
        root_prior: ArrayLike,
        shapes: ArrayLike | None = None,
        **options: Any,
    ) -> Self:
        """Make a model from known parameters, shaped as its attributes are.

        Examples
        --------
        >>> import numpy as np
        >>> import treemorph as tm
        >>> model = tm.HiddenMarkovTree.from_parameters(
        ...     [[0], [9]], [[[1]], [[1]]], [[0.9, 0.1], [0.1, 0.9]], [0.5, 0.5]
        ... )
        >>> tree = tm.max_tree(np.arange(100))
        >>> X, truth = model.sample(tree)
        >>> bool((model.predict(tree, X) == truth).all())
        True
        """
        model = cls(**options)
        given = {"means_": means, "covariances_": covariances, "shapes_": shapes}
        given |= {"transition_": transition, "root_prior_": root_prior}
        for name, value in given.items():
            if value is not None:
                setattr(model, name, value)
        model._from_core(model._to_core())
        model.n_classes = model.n_classes_
        model._describe(model.means_.shape[1])
        return model

    def fit(
        self,
        tree: Trees,
        X: PerNode,
        *,
        observed: PerNode | None = None,
        labels: Labels | None = None,
    ) -> Self:
        """Learn the parameters by EM.

        Parameters
        ----------
        tree : Tree or list of Tree
            With a list, one model is fitted to all, and the other arguments are lists too.
        X : array of shape (n_nodes, n_attributes) or (n_nodes,)
            The nodes' attributes, in any units.
        observed : boolean array of shape (n_nodes,), optional
            False at nodes whose attributes are to be ignored; they may be NaN. Such a node still
            gets a class, from its neighbours in the tree.
        labels : dict or integer array of shape (n_nodes,), optional
            Known classes. A dict such as ``{"cell": [4, 17], "dust": mask}`` gives each name's
            nodes, and numbers the classes in its order. An array has -1 where the class is unknown.

        Returns
        -------
        self
        """
        given = self.init if isinstance(self.init, HiddenMarkovTree) else None
        weight = self.label_weight
        inputs = _inputs.gather(
            tree,
            X,
            observed,
            labels,
            class_names=getattr(given, "class_names_", ()),
            label_weight=None if weight is None else _validate.number(weight, "label_weight"),
            only=given._columns() if given else None,
        )
        threads, seed = _validate.threads(self.n_jobs), _validate.seed(self.random_state)
        data = inputs.data
        if given:
            start, columns = self._adopt(given), given._columns()
        else:
            settings = self._settings(self._most_classes(), seed)
            columns = self._select(data, settings, threads)
            data = data if columns is None else data.select(columns)
            start = self._start(data, settings, seed, bool(inputs.labelled), threads)
        n_classes = len(start.root_prior)
        if self.n_classes not in ("auto", n_classes):
            raise ValueError(f"`init` has {n_classes} classes, but `n_classes` is {self.n_classes}")
        if len(inputs.class_names) > n_classes:
            raise ValueError(f"`labels` name {inputs.class_names}, but `n_classes` is {n_classes}")

        settings = self._settings(n_classes, seed)
        self._store(start.fit(data, settings, given is not None, threads))
        self._describe(inputs.n_features, columns, inputs.class_names)
        self.variance_floor_ = np.array(data.variance_floor(settings))
        if inputs.feature_names:
            self.feature_names_in_ = np.array(inputs.feature_names, object)
        return self

    def fit_predict(
        self,
        tree: Trees,
        X: PerNode,
        *,
        observed: PerNode | None = None,
        labels: Labels | None = None,
    ) -> NDArray[np.int32] | list[NDArray[np.int32]]:
        """Call `fit`, then `predict` on the same nodes."""
        known: dict[str, Any] = {"observed": observed, "labels": labels}
        return self.fit(tree, X, **known).predict(tree, X, **known)  # type: ignore[arg-type]

    def m_step(self, statistics: ArrayLike, *, sort: bool = False) -> Self:
        """Update a fitted model from the sum of its `e_step` over some trees.

        Parameters
        ----------
        statistics : ndarray
        sort : bool
            Renumber the classes by the mean of the first attribute, as `fit` does at its end.
        """
        model = self._to_core()
        if not hasattr(self, "variance_floor_"):
            raise ValueError("m_step needs `variance_floor_`; fit a few trees first, or set it")
        sums = _validate.real_array(statistics, "statistics", float).ravel().tolist()
        floor = _validate.real_array(self.variance_floor_, "variance_floor_", float).tolist()
        model = model.maximize(sums, floor, self._frozen())
        self._from_core(model.sorted(self._frozen()) if sort else model)
        return self

    def __sklearn_clone__(self) -> Self:
        # scikit-learn would strip `init` of the parameters that it was given for.
        return super().__sklearn_clone__().set_params(init=copy.deepcopy(self.init))

    def _most_classes(self) -> int:
        if self.n_classes == "auto":
            return _count(self.max_classes, "max_classes", MAX_CLASSES)
        return _count(self.n_classes, "n_classes", MAX_CLASSES)

    def _select(
        self, data: _core.MarkovData, settings: _core.MarkovSettings, threads: int
    ) -> list[int] | None:
        if self.n_attributes is None:
            return None
        if self.n_attributes == "auto":
            return data.select_attributes(None, settings, threads)
        count = _count(self.n_attributes, "n_attributes", MAX_ATTRIBUTES)
        return data.select_attributes(count, settings, threads)

    def _start(
        self,
        data: _core.MarkovData,
        settings: _core.MarkovSettings,
        seed: int,
        has_labels: bool,
        threads: int,
    ) -> _core.MarkovModel:
        if self._frozen():
            raise ValueError("`frozen` needs a model with parameters as `init`")
        sample = data.sample(settings)
        if isinstance(self.init, GaussianMixture):
            return _start.from_mixture(self.init, sample, self.density, seed)
        if not isinstance(self.init, str) or self.init not in ("sklearn", "fast"):
            raise ValueError(
                "`init` must be 'sklearn', 'fast', a GaussianMixture or a HiddenMarkovTree, "
                f"got {self.init!r}"
            )
        start = sample.start(data, settings, threads)
        # scikit-learn would undo what labels, links or another density have shown.
        if self.init == "fast" or has_labels or start.coupled or self.density != "gaussian":
            return start
        return _start.finish(start, sample, self.min_variance)

    def _adopt(self, given: "HiddenMarkovTree") -> _core.MarkovModel:
        for name in ("density", "coupled"):
            if getattr(given, name) != getattr(self, name):
                raise ValueError(f"`{name}` must be {getattr(given, name)!r}, as it is in `init`")
        return given._to_core()

    def _frozen(self) -> list[int]:
        if np.ndim(self.frozen) != 1:
            raise TypeError(f"`frozen` must be a list of classes, got {self.frozen!r}")
        return [min(_validate.integer(k, "frozen", minimum=0), MAX_CLASSES) for k in self.frozen]

    def _settings(self, n_classes: int, seed: int) -> _core.MarkovSettings:
        if not isinstance(self.coupled, bool | np.bool_):
            raise TypeError(f"`coupled` must be True or False, got {self.coupled!r}")
        return _core.MarkovSettings(
            n_classes=n_classes,
            choose_classes=self.n_classes == "auto",
            density=str(self.density),
            coupled=bool(self.coupled),
            max_iter=min(_validate.integer(self.max_iter, "max_iter", minimum=0), 2**32),
            tol=_validate.number(self.tol, "tol", minimum=0),
            label_tol=_validate.number(self.label_tol, "label_tol", minimum=0),
            min_variance=_validate.number(self.min_variance, "min_variance"),
            seed=seed,
            frozen=self._frozen(),
        )

    def _store(self, fit: tuple[_core.MarkovModel, list[float], bool]) -> None:
        # Nothing of an earlier fit may survive, such as its column names or its recipe.
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        model, history, self.converged_ = fit
        self._from_core(model)
        self.history_ = np.array(history)
        self.n_iter_ = len(history)
        self._describe(self.means_.shape[1])

    def _describe(
        self, n_features: int, columns: Sequence[int] | None = None, names: Sequence[str] = ()
    ) -> None:
        self.n_features_in_ = n_features
        self.attributes_ = np.arange(n_features) if columns is None else np.array(columns)
        self.class_names_ = [*names, *(f"class {k}" for k in range(len(names), self.n_classes_))]


def _count(value: object, name: str, most: int) -> int:
    if isinstance(value, str):
        raise ValueError(f"`{name}` must be an integer, got {value!r}")
    count = _validate.integer(value, name, minimum=1)
    if count > most:
        raise ValueError(f"`{name}` must be at most {most}, got {count}")
    return count
