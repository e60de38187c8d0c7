"""What a hidden Markov tree can do once it has parameters."""

from collections.abc import Sequence
from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .. import _core, _validate
from .._validate import Seed
from ..tree import Tree
from . import _inputs
from ._inputs import Labels, PerNode, Trees

T = TypeVar("T")


class Inference(BaseEstimator):
    """The methods that read a model's parameters, which live in plain attributes."""

    density: str
    coupled: bool
    n_jobs: int | None
    random_state: Seed

    means_: NDArray[np.float64]
    covariances_: NDArray[np.float64]
    shapes_: NDArray[np.float64]
    transition_: NDArray[np.float64]
    root_prior_: NDArray[np.float64]

    @overload
    def predict(self, tree: Tree, X: ArrayLike, **options: Any) -> NDArray[np.int32]: ...
    @overload
    def predict(
        self, tree: Sequence[Tree], X: PerNode, **options: Any
    ) -> list[NDArray[np.int32]]: ...
    def predict(  # type: ignore[misc]
        self,
        tree: Trees,
        X: PerNode,
        *,
        observed: PerNode | None = None,
        labels: Labels | None = None,
        method: str = "marginal",
    ) -> NDArray[np.int32] | list[NDArray[np.int32]]:
        """Classify every node.

        Parameters
        ----------
        tree, X, observed, labels
            As in `fit`. The trees need not be those of the fit.
        method : {"marginal", "viterbi"}
            Each node's most probable class, which makes the fewest errors; or the labelling that
            is most probable as a whole, which never breaks a forbidden transition.

        Returns
        -------
        ndarray of shape (n_nodes,), or a list of them for a list of trees
        """
        viterbi = _validate.choice(method, "method", ("marginal", "viterbi")) == "viterbi"
        model, data = self._with_data(tree, X, observed, labels)
        found = model.predict(data, viterbi, _validate.threads(self.n_jobs))
        return _like(tree, [classes.astype(np.int32) for classes in found])

    @overload
    def predict_proba(self, tree: Tree, X: ArrayLike, **options: Any) -> NDArray[np.float64]: ...
    @overload
    def predict_proba(
        self, tree: Sequence[Tree], X: PerNode, **options: Any
    ) -> list[NDArray[np.float64]]: ...
    def predict_proba(  # type: ignore[misc]
        self,
        tree: Trees,
        X: PerNode,
        *,
        observed: PerNode | None = None,
        labels: Labels | None = None,
    ) -> NDArray[np.float64] | list[NDArray[np.float64]]:
        """Return the exact chance of each class at each node, given the whole tree.

        Returns
        -------
        ndarray of shape (n_nodes, n_classes), or a list of them for a list of trees
        """
        model, data = self._with_data(tree, X, observed, labels)
        return _like(tree, model.posteriors(data, _validate.threads(self.n_jobs)))

    def score(
        self,
        tree: Trees,
        X: PerNode,
        *,
        observed: PerNode | None = None,
        labels: Labels | None = None,
    ) -> float:
        """Return the total log-likelihood of the observations."""
        model, data = self._with_data(tree, X, observed, labels)
        return sum(model.score(data, _validate.threads(self.n_jobs)))

    def bic(self, tree: Trees, X: PerNode, *, observed: PerNode | None = None) -> float:
        """Return the Bayesian information criterion. Lower is better."""
        model, data = self._with_data(tree, X, observed, None)
        return model.bic(sum(model.score(data, _validate.threads(self.n_jobs))), data.n_observed)

    def sample(
        self, tree: Tree, random_state: Seed = None
    ) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Draw classes and attributes on a tree.

        Parameters
        ----------
        tree : Tree
            Only its topology is used.
        random_state : int or Generator, optional
            By default the model's own.

        Returns
        -------
        X : ndarray of shape (n_nodes, n_attributes)
            Columns that the model did not select are NaN.
        labels : ndarray of shape (n_nodes,)
        """
        if not isinstance(tree, Tree):
            raise TypeError(f"`tree` must be a Tree, got {type(tree).__name__}")
        seed = _validate.seed(self.random_state if random_state is None else random_state)
        values, labels = self._to_core().sample(tree._topology, seed)
        X = values.reshape(len(tree), -1)
        if (columns := self._columns()) is not None:
            X = np.full((len(tree), self.n_features_in_), np.nan)
            X[:, columns] = values.reshape(len(tree), -1)
        return X, labels.astype(np.int32)

    def marginal_density(self, column: int, values: ArrayLike) -> NDArray[np.float64]:
        """Return each class's density of one attribute, to draw over its histogram.

        Parameters
        ----------
        column : int
            A column of ``X`` that the model uses.
        values : array of shape (n_values,)

        Returns
        -------
        ndarray of shape (n_values, n_classes)
        """
        model = self._to_core()
        columns = self._columns() or list(range(np.shape(self.means_)[1]))
        if _validate.integer(column, "column") not in columns:
            raise ValueError(f"`column` must be one of {columns}, got {column}")
        points = _validate.real_array(values, "values", np.float64).ravel()
        densities = model.marginal_densities(columns.index(column), points)
        return densities.reshape(len(points), len(self.means_))

    def e_step(
        self, tree: Trees, X: PerNode, *, observed: PerNode | None = None
    ) -> NDArray[np.float64]:
        """Return the statistics that `m_step` needs, for fits whose trees don't fit in memory.

        Returns
        -------
        ndarray
            A short vector. Those of one model add up across trees. Item 0 is the log-likelihood,
            and item 1 the number of observed nodes.
        """
        model, data = self._with_data(tree, X, observed, None)
        return np.sum(model.expect(data, _validate.threads(self.n_jobs)), axis=0)

    def _columns(self) -> list[int] | None:
        """The columns of ``X`` that the model reads, unless it reads all."""
        columns = getattr(self, "attributes_", None)
        if columns is None or len(columns) == self.n_features_in_:
            return None
        return np.asarray(columns).tolist()

    def _with_data(
        self, tree: Trees, X: PerNode, observed: PerNode | None, labels: Labels | None
    ) -> tuple[_core.MarkovModel, _core.MarkovData]:
        model = self._to_core()
        names = list(getattr(self, "class_names_", ()))
        inputs = _inputs.gather(tree, X, observed, labels, class_names=names, only=self._columns())
        if unknown := inputs.class_names[len(names) :]:
            raise ValueError(f"`labels` name {unknown[0]!r}, but the classes are {names}")
        if self._columns() is not None and inputs.n_features != self.n_features_in_:
            raise ValueError(
                f"`X` has {inputs.n_features} attributes, but the fit had {self.n_features_in_}"
            )
        fitted_names = list(getattr(self, "feature_names_in_", ()))
        if fitted_names and inputs.feature_names not in (None, fitted_names):
            raise ValueError(
                f"`X` must have the columns {fitted_names}, got {inputs.feature_names}"
            )
        return model, inputs.data

    def _to_core(self) -> _core.MarkovModel:
        """Check the parameters, which a user may have set, and hand them to the core."""
        density = str(self.density)
        needed = ["means_", "covariances_", "root_prior_"]
        needed += ["transition_"] if self.coupled else []
        needed += ["shapes_"] if density != "gaussian" or hasattr(self, "shapes_") else []
        if missing := [name for name in needed if not hasattr(self, name)]:
            raise NotFittedError(f"this model has no `{missing[0]}`; call fit, or set it")
        given = {name: _validate.real_array(getattr(self, name), name, float) for name in needed}
        if given["means_"].ndim != 2:
            raise ValueError("`means_` must have shape (n_classes, n_attributes)")
        k, d = given["means_"].shape
        n_shapes = given["shapes_"].shape[-1:] if "shapes_" in given else ()
        shapes = {
            "covariances_": (k, d, d),
            "root_prior_": (k,),
            "transition_": (k, k),
            "shapes_": (k, *(n_shapes or [1])),
        }
        for name in needed[1:]:
            if given[name].shape != shapes[name]:
                raise ValueError(
                    f"`{name}` must have shape {shapes[name]}, got {given[name].shape}"
                )
        if density != "gaussian" and given["shapes_"].size == 0:
            raise ValueError(f"`shapes_` is empty, but `density` is {density!r}; fit again")
        classes = zip(
            given["means_"].tolist(),
            given["covariances_"].reshape(k, d * d).tolist(),
            given.get("shapes_", np.empty((k, 0))).tolist(),
            strict=True,
        )
        prior = given["root_prior_"].tolist()
        return _core.MarkovModel(density, list(classes), prior, given.get("transition_"))

    def _from_core(self, model: _core.MarkovModel) -> None:
        self.means_, covariances, self.shapes_ = map(np.array, zip(*model.classes, strict=True))
        k, d = self.means_.shape
        self.covariances_ = covariances.reshape(k, d, d)
        self.transition_ = np.reshape(model.transition, (k, k))
        self.root_prior_ = np.array(model.root_prior)
        self.n_classes_ = k


def _like(tree: Trees, results: list[T]) -> T | list[T]:
    return results[0] if isinstance(tree, Tree) else results
