"""The base classes of the three estimators."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import validate_data

from corrloss._base.pickling import VersionedEstimator
from corrloss._base.targets import (
    ClassFactors,
    encode_classes,
    validate_sample_weight,
    validate_targets,
)
from corrloss._validation import ArrayLike, check_same_index, densify, validate_per_row
from corrloss.losses import Loss, LossLike, resolve_loss
from corrloss.similarity import GammaF, Similarity, SimilarityLike, resolve_similarity

type Seed = int | np.random.RandomState | None
_X_FORMAT: dict = {"accept_sparse": "csr", "dtype": np.float64}
# Turns a class's annotated attributes into the keyword parameters of its constructor.
define_parameters = dataclass(kw_only=True, eq=False, repr=False)


class FitInputs(NamedTuple):
    """The validated arguments of `fit`, for the n rows that have a positive weight."""

    X: np.ndarray  # (n, d)
    y: np.ndarray  # (n,): class indices, or the regression target
    weight: np.ndarray | None  # (n,)
    side_info: ArrayLike  # n rows, or None
    row_indices: np.ndarray  # (n,): each row's index in the user's X

    def compute_weight(self, class_factors: ClassFactors) -> np.ndarray | None:
        """Each row's weight, times that of its class; None if neither was given."""
        if class_factors is None:
            return self.weight
        return np.take(class_factors, self.y) * (1.0 if self.weight is None else self.weight)


@define_parameters
class CorrelatedEstimator(VersionedEstimator):
    """The parameters and the input validation that all estimators share.

    Targets are continuous here. `CorrelatedClassifier` overrides the methods that assume so.
    """

    loss: LossLike = "coupled"
    similarity: SimilarityLike = "gaussian"
    gamma_f: GammaF = "auto"
    neighbor_mass: float = 2.0
    requires_side_info: bool = False
    random_state: Seed = None

    # With metadata routing on, a pipeline or a search passes side_info without a request.
    __metadata_request__fit: ClassVar = {"side_info": True}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def make_variants(self, candidates: Sequence[dict], row_count: int) -> list[Self]:
        """A copy with each candidate's parameters, checked for a fit to `row_count` rows."""
        known_names = self.get_params(deep=False).keys()
        if unknown_names := set().union(*candidates) - known_names:
            raise ValueError(f"Invalid parameters {sorted(unknown_names)}. Use {[*known_names]}.")
        variants = []
        for candidate in candidates:
            variant = object.__new__(type(self))  # far faster than clone
            variant.__dict__ = self.__dict__ | candidate
            variant._check_parameters(row_count)
            variants.append(variant)
        return variants

    def _resolve_loss(self) -> Loss:
        return resolve_loss(self.loss, classes=False)

    def _resolve_similarity(self) -> Similarity | None:
        """The specification of F; None for the standard loss, which does not use F."""
        if self._resolve_loss().is_standard:
            return None
        return resolve_similarity(self.similarity, self.gamma_f, self.neighbor_mass)

    def _check_parameters(self, row_count: int) -> None:
        """Raise if a parameter is invalid, or if a fit to `row_count` rows is past a limit."""
        if similarity := self._resolve_similarity():
            similarity.check_row_count(row_count)

    @contextmanager
    def _restore_state_on_error(self) -> Iterator[None]:
        """A fit that fails must not leave the old model with new labels or column names."""
        previous_state = self.__dict__.copy()
        try:
            yield
        except BaseException:
            self.__dict__ = previous_state
            raise

    def _validate_fit_inputs(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        side_info: ArrayLike = None,
    ) -> FitInputs:
        """Validate the arguments of `fit`, record X's columns, and drop rows of weight 0."""
        check_same_index(X=X, y=y, sample_weight=sample_weight, side_info=side_info)
        if side_info is not None:
            side_info = validate_per_row("side_info", side_info, X)
        elif self.requires_side_info:
            raise ValueError(
                "This model needs side_info, since requires_side_info=True: its parameters were "
                "tuned for an F from side_info. Pass side_info to fit."
            )
        X, y = validate_data(self, X, None if y is None else validate_targets(y), **_X_FORMAT)
        weight = validate_sample_weight(sample_weight, len(y))
        y = self._encode_targets(y, weight)
        inputs = FitInputs(
            self._validate_training_matrix(X), y, weight, side_info, np.arange(len(y))
        )
        return inputs if weight is None else self._select_rows(inputs, np.flatnonzero(weight))

    def _validate_training_matrix(self, X: ArrayLike) -> np.ndarray:
        return densify(X)

    def _validate_test_matrix(self, X: ArrayLike) -> np.ndarray:
        return densify(validate_data(self, X, reset=False, **_X_FORMAT))

    def _encode_targets(self, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """The `y` of FitInputs, of shape (n,). A classifier also sets `classes_` here."""
        target = y.astype(float)
        if not np.isfinite(target).all():
            raise ValueError("y contains NaN or infinity. Drop those rows.")
        return target

    def _select_rows(self, inputs: FitInputs, rows: np.ndarray) -> FitInputs:
        """`inputs` at these increasing row indices; the same object if they are all its rows."""
        if len(rows) == len(inputs.y):
            return inputs
        return FitInputs._make(
            field if field is None else np.take(field, rows, axis=0) for field in inputs
        )


class CorrelatedClassifier(ClassifierMixin, CorrelatedEstimator):
    """An estimator whose targets are class labels. A subclass defines `decision_function`."""

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row of X, of shape (n,)."""
        decision = self.decision_function(X)
        class_indices = decision.argmax(axis=1) if decision.ndim == 2 else 1 * (decision > 0)
        return self.classes_[class_indices]

    def _resolve_loss(self) -> Loss:
        return resolve_loss(self.loss, classes=True)

    def _encode_targets(self, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        self.classes_, class_indices = encode_classes(y, weight)
        return class_indices


def make_generator(random_state: Seed) -> np.random.Generator:
    """A new generator, which leaves NumPy's global one, and the user's own, unchanged."""
    if random_state is not None and not isinstance(random_state, Integral):
        random_state = copy.deepcopy(check_random_state(random_state)).randint(2**31)
    return np.random.default_rng(random_state)
