"""Classification of a tree's nodes by a hidden Markov model."""

from ._estimator import HiddenMarkovTree

__all__ = ["HiddenMarkovTree"]
