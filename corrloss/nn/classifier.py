"""A scikit-learn classifier on the stacked trainer."""

import copy
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields
from itertools import batched
from typing import Self

import numpy as np
import torch
from scipy.special import expit, log_softmax
from sklearn.utils.validation import check_is_fitted
from torch import nn

from corrloss._base.estimator import CorrelatedClassifier, define_parameters
from corrloss._base.targets import ClassWeight, compute_class_factors
from corrloss._cache import make_key
from corrloss._validation import ArrayLike, check_integer, check_positive, check_range
from corrloss.losses import Loss
from corrloss.nn._outliers import split_outliers
from corrloss.nn._stack_loss import ErrorFunction, Objective, compute_cross_entropy
from corrloss.nn._trainer import (
    Checkpoint,
    NetworkSpecification,
    OptimizerStep,
    StackSpecification,
    StackTrainer,
)
from corrloss.nn.stack import Stack
from corrloss.nn.training_set import BatchSimilarity, BlockFunction, TrainingSet
from corrloss.similarity import resolve_similarity

MAX_STACK_SIZE = 64  # networks; a larger stack only overflows the processor's cache


@define_parameters
class CorrelatedMLPClassifier(CorrelatedClassifier):
    """A shallow network, trained on uᵀAu / b with u the square roots of the cross-entropies.

    Each hidden layer is Linear, BatchNorm1d, ReLU and Dropout. After training, batch norm takes
    its means and variances from the training rows, with dropout off. Standardise X first.

    A feature has outliers if a minority of its training values lie over ten times as far from the
    median as all others. It then becomes two inputs with a scale each, one for the outliers and one
    for the rest. So a code such as −9999 is harmless, and a real minority stays distinct.

    Parameters
    ----------
    loss : str, Terms, callable or CustomLoss
        A built-in loss; your own ``(F, y) -> A``, which gets each batch as NumPy arrays and takes
        two classes; or a :class:`corrloss.CustomLoss`, which takes no weights.
    hidden_layer_sizes : sequence of int
    epochs : int
    batch_size : int
        An epoch's last batch is filled up with rows of the one before it.
    learning_rate, weight_decay : float
        As in `torch.optim.AdamW`, which is Adam when `weight_decay` is 0.
    dropout : float
        The probability of dropping a hidden unit.
    similarity, gamma_f, neighbor_mass
        As in :func:`corrloss.similarity_matrix`, but the mass counts within a batch. Above 2,048
        rows, a named similarity is computed for each batch, and its width from that many rows.
    class_weight : dict, "balanced" or None
    calibrate : "auto" or bool
        True starts the output at the class frequencies, and after training fits its scale and
        biases to the training rows by cross-entropy, with the class weights. False keeps the
        logits that the loss gave, which are seldom log-odds. "auto" calibrates the built-in losses
        and Terms. It does not calibrate a callable, a CustomLoss or a subclass's own
        `batch_errors`, since those may be meant to favour a class.
    device : str or torch.device
        Where the networks, their losses and the optimiser run. The CPU prepares each batch: its
        rows, dropout masks and block of F, and a callable loss's A. A step reads nothing back.
    random_state : int, RandomState or None
        Decides the initial weights, the batches and the dropout masks.

    Attributes
    ----------
    network_ : torch.nn.Sequential
        In evaluation mode. Maps float32 rows (b, d) to logits: (b, 1), those of ``classes_[1]``,
        or (b, k) with k > 2 classes. If the features have outliers, its first module splits them.
    classes_ : ndarray of shape (k,)
    gamma_f_ : float, ndarray of shape (d,) or None
        None if F has none, or is not needed.

    Notes
    -----
    A subclass with parameters of its own can override `batch_errors`, `similarity_blocks` and
    `optimizer`. Its networks still share a stack in `grid_outputs`; with its own `optimizer`, only
    those that agree in the subclass's parameters do.
    """

    hidden_layer_sizes: Sequence[int] = (32, 32)
    epochs: int = 20
    batch_size: int = 64
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    dropout: float = 0.3
    class_weight: ClassWeight = None
    calibrate: bool | str = "auto"
    device: str | torch.device = "cpu"

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike = None,
        side_info: ArrayLike = None,
    ) -> Self:
        """Train on X (n, d) and y (n,). The rest is as in :class:`~corrloss.CorrelatedSVC`."""
        with self._restore_state_on_error():
            data = TrainingSet(self._validate_fit_inputs(X, y, sample_weight, side_info))
            self._check_parameters(data.row_count)
            stack, checkpoint = next(_train_networks([self], data, {self.epochs}))
            self.network_ = self._export_network(stack, checkpoint, data)
            self._outlier_layer = data.outlier_layer
            self._center = data.center
            is_standard = self._resolve_loss().is_standard
            self.gamma_f_ = None if is_standard else self._fit_similarity(data).gamma_f
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The logits of ``classes_[1]``, (n,); with k > 2 classes, log-probabilities (n, k)."""
        check_is_fitted(self, "network_")
        X = split_outliers(self._outlier_layer, self._validate_test_matrix(X))
        # In float64 and centred, so that neither the other rows nor an offset change the digits.
        layers = self.network_ if self._outlier_layer is None else self.network_[1:]
        network = copy.deepcopy(layers).cpu().double().eval()
        network[1].get_buffer("running_mean").zero_()
        with torch.no_grad():
            logits = network(torch.from_numpy(X - self._center)).squeeze(1)
        return _convert_to_decision(logits.numpy())

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The probabilities of `classes_`, of shape (n, k)."""
        decision = self.decision_function(X)
        return expit(decision[:, None] * [-1, 1]) if decision.ndim == 1 else np.exp(decision)

    def grid_outputs(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_test: ArrayLike,
        candidates: Sequence[dict],
        side_info: ArrayLike = None,
    ) -> np.ndarray:
        """`decision_function(X_test)` after a fit with each candidate's settings, in one array.

        Candidates with the same layers, batch size, dropout, device and seed train as one stack,
        and those that differ only in `epochs` are checkpoints of one network.
        """
        base = copy.copy(self)
        data = TrainingSet(base._validate_fit_inputs(X, y, None, side_info))
        test_features = data.transform_features(base._validate_test_matrix(X_test))
        variants = base.make_variants(candidates, data.row_count)
        outputs = {}
        for runs in _group_variants(variants, self.get_params(deep=False)):
            networks = [variants[indices[0]] for indices in runs]
            epochs = {variants[index].epochs for indices in runs for index in indices}
            for stack, checkpoint in _train_networks(networks, data, epochs):
                stack_logits = stack.compute_logits(test_features, checkpoint.moments)
                results = zip(runs, stack_logits, checkpoint.calibrations, strict=True)
                for indices, logits, (scale, bias) in results:
                    decision = _convert_to_decision(scale * logits.astype(float) + bias)
                    for index in indices:
                        if variants[index].epochs == checkpoint.epoch:
                            outputs[index] = decision
        return np.array([outputs[index] for index in range(len(variants))])

    def batch_errors(self, networks: Sequence[Self]) -> ErrorFunction:
        """The function from a stack's logits (m, b) and 0/1 targets (b,) to its errors ξ (m, b).

        `networks` holds the m estimators in order. ξ must be non-negative and differentiable.
        With k > 2 classes the logits have the shape (m, b, k), and the targets are class indices.
        Both are on `device`.
        """
        return compute_cross_entropy

    def similarity_blocks(self, data: TrainingSet) -> BlockFunction:
        """The function from a batch's indices into `data.X` to this network's block of F."""
        return self._fit_similarity(data).get_block

    def optimizer(self, stack: Stack) -> OptimizerStep:
        """The function that moves `stack.parameters` (m, P) by one step, given their gradient.

        The m networks may differ in `learning_rate`, so read it from `stack.rate` (m, 1).
        """
        return stack.adamw

    def _fit_similarity(self, data: TrainingSet) -> BatchSimilarity:
        similarity = resolve_similarity(self.similarity, self.gamma_f, self.neighbor_mass)
        return data.fit_similarity(similarity, self.batch_size)

    def _build_stack_specification(self) -> StackSpecification:
        subclass_parameters = {}
        if type(self).optimizer is not CorrelatedMLPClassifier.optimizer:
            subclass_parameters = self.get_params(deep=False)
            for field in fields(CorrelatedMLPClassifier):
                subclass_parameters.pop(field.name, None)
        return StackSpecification(
            hidden_layer_sizes=tuple(self.hidden_layer_sizes),
            batch_size=self.batch_size,
            dropout=self.dropout,
            device=torch.device(self.device),
            random_state=self.random_state,
            optimizer_key=make_key(*subclass_parameters.values()),
        )

    def _build_network_specification(self, data: TrainingSet) -> NetworkSpecification:
        loss = self._resolve_loss()
        class_factors = compute_class_factors(self.class_weight, self.classes_, data.y)
        weight = data.inputs.compute_weight(class_factors)
        loss.check_weight(weight)
        get_block = None if loss.is_standard else self.similarity_blocks(data)
        return NetworkSpecification(
            objective=Objective(loss, get_block, weight),
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
            is_calibrated=self._resolve_calibrate(loss),
        )

    def _resolve_calibrate(self, loss: Loss) -> bool:
        if self.calibrate != "auto":
            return bool(self.calibrate)
        return not loss.is_user_defined and self.batch_errors([self]) is compute_cross_entropy

    def _export_network(
        self, stack: Stack, checkpoint: Checkpoint, data: TrainingSet
    ) -> nn.Sequential:
        """The stack's only network, for the user's rows and with its calibration applied."""
        network = stack.export_network(0, checkpoint.moments, self.dropout)
        state = network.state_dict()
        state["1.running_mean"] += state["0.weight"] @ stack.to_tensor(data.center)
        ((scale, bias),) = checkpoint.calibrations
        *_, output_weight, output_bias = state.values()
        output_weight.mul_(scale)
        output_bias.mul_(scale).add_(stack.to_tensor(bias))
        if data.outlier_layer is not None:
            network.insert(0, copy.deepcopy(data.outlier_layer).float().to(stack.device))
        return network.eval()

    def _migrate_state(self, stored_format: int) -> None:
        super()._migrate_state(stored_format)
        if hasattr(self, "network_"):
            self._outlier_layer = None

    def _check_parameters(self, row_count: int) -> None:
        super()._check_parameters(row_count)
        sizes = self.hidden_layer_sizes
        if not isinstance(sizes, Sequence | np.ndarray) or not len(sizes):
            raise ValueError(f"hidden_layer_sizes must be one or more widths, not {sizes!r}.")
        for size in sizes:
            check_integer("Each of hidden_layer_sizes", size, 1)
        check_integer("epochs", self.epochs, 1)
        check_integer("batch_size", self.batch_size, 2)
        check_positive("learning_rate", self.learning_rate)
        check_range("weight_decay", self.weight_decay, 0)
        check_range("dropout", self.dropout, 0, 1)
        if self.calibrate not in (True, False, "auto"):
            raise ValueError(f"calibrate must be True, False or 'auto', not {self.calibrate!r}.")


def _train_networks(
    networks: Sequence[CorrelatedMLPClassifier], data: TrainingSet, epochs: Collection[int]
) -> Iterator[tuple[Stack, Checkpoint]]:
    """Train networks of one stack specification, and yield after each of `epochs`."""
    first = networks[0]
    specifications = [network._build_network_specification(data) for network in networks]
    trainer = StackTrainer(first._build_stack_specification(), specifications, data)
    with trainer.stack.device:  # so that the hook's own tensors are created there
        compute_errors = first.batch_errors(networks)
    step = first.optimizer(trainer.stack)
    for checkpoint in trainer.iterate_checkpoints(epochs, compute_errors, step):
        yield trainer.stack, checkpoint


def _group_variants(
    variants: Sequence[CorrelatedMLPClassifier], parameter_names: Collection[str]
) -> Iterator[Sequence[list[int]]]:
    """For each stack, its runs. A run lists the indices of variants that differ only in epochs."""
    names = [name for name in parameter_names if name != "epochs"]
    runs = defaultdict(list)
    for index, variant in enumerate(variants):
        runs[make_key(*(getattr(variant, name) for name in names))].append(index)
    runs_by_stack = defaultdict(list)
    for indices in runs.values():
        runs_by_stack[variants[indices[0]]._build_stack_specification()].append(indices)
    for stack_runs in runs_by_stack.values():
        yield from batched(stack_runs, MAX_STACK_SIZE, strict=False)


def _convert_to_decision(logits: np.ndarray) -> np.ndarray:
    return logits if logits.ndim == 1 else log_softmax(logits, axis=1)
