"""The training loop of a stack."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from corrloss._base.estimator import Seed, make_generator
from corrloss.nn._calibration import Calibration, compute_prior_logits, fit_calibration
from corrloss.nn._fused import FusedStack
from corrloss.nn._stack_loss import ErrorFunction, Objective, StackLoss
from corrloss.nn.stack import Moments, Stack
from corrloss.nn.training_set import TrainingSet

type OptimizerStep = Callable[[Tensor], None]  # updates a stack's parameters, given their gradient


@dataclass(frozen=True)
class StackSpecification:
    """What the networks of one stack have in common. Equal specifications can share a stack."""

    hidden_layer_sizes: tuple[int, ...]
    batch_size: int
    dropout: float
    device: torch.device
    random_state: Seed
    optimizer_key: tuple  # the parameters that a subclass's optimizer may read


class NetworkSpecification(NamedTuple):
    """What may differ between the networks of one stack."""

    objective: Objective
    learning_rate: float
    weight_decay: float
    is_calibrated: bool


class Checkpoint(NamedTuple):
    """The state of a stack after an epoch. It is valid until training continues."""

    epoch: int
    moments: Moments
    calibrations: list[Calibration]


class StackTrainer:
    """Initialises `stack`, with one network for each of `networks`, and trains it on `data`."""

    def __init__(
        self,
        specification: StackSpecification,
        networks: Sequence[NetworkSpecification],
        data: TrainingSet,
    ) -> None:
        self._specification = specification
        self._networks = networks
        self._data = data
        self._X = data.transform_features(data.X)
        self._rng = make_generator(specification.random_state)
        class_count = int(data.y.max()) + 1
        output_count = class_count if class_count > 2 else 1
        stack_class = FusedStack if specification.device.type == "cpu" else Stack
        self.stack = stack_class(
            [self._X.shape[1], *specification.hidden_layer_sizes, output_count],
            np.array([network.learning_rate for network in networks]),
            np.array([network.weight_decay for network in networks]),
            self._rng,
            specification.device,
        )
        _, output_biases = self.stack.layers(self.stack.parameters)[-1]
        for network, bias in zip(networks, output_biases, strict=True):
            if network.is_calibrated:  # or the hidden layers would first learn the class prior
                prior_logits = compute_prior_logits(data.y, network.objective.weight)
                bias[:, 0] = self.stack.to_tensor(prior_logits)

    def iterate_checkpoints(
        self, checkpoint_epochs: Collection[int], compute_errors: ErrorFunction, step: OptimizerStep
    ) -> Iterator[Checkpoint]:
        """Train, and yield after each of `checkpoint_epochs`."""
        objectives = [network.objective for network in self._networks]
        loss = StackLoss(self.stack, objectives, compute_errors, self._data.y)
        for epoch in range(1, max(checkpoint_epochs) + 1):
            self._train_epoch(loss, step)
            if epoch in checkpoint_epochs:
                moments = self._compute_moments()
                yield Checkpoint(epoch, moments, self._fit_calibrations(moments))

    def _train_epoch(self, loss: StackLoss, step: OptimizerStep) -> None:
        specification = self._specification
        batches = iterate_batches(
            len(self._X),
            specification.batch_size,
            specification.hidden_layer_sizes,
            specification.dropout,
            self._rng,
        )
        with torch.enable_grad():
            for row_indices, masks in batches:
                logit_gradient = partial(loss.compute_logit_gradient, row_indices)
                step(self.stack.compute_gradient(self._X[row_indices], masks, logit_gradient))

    def _compute_moments(self) -> Moments:
        """Batch norm's moments on the training rows, with dropout off."""
        sample = self._X[self._data.sample_indices]
        logits, moments = self.stack.forward(self.stack.parameters, sample)
        variances = [variance for _, variance in moments]
        if not all(values.isfinite().all() for values in (logits, *variances)):
            raise ValueError("Training overflowed. Standardise X, or lower learning_rate.")
        return moments

    def _fit_calibrations(self, moments: Moments) -> list[Calibration]:
        calibrations = [Calibration()] * len(self._networks)
        if any(network.is_calibrated for network in self._networks):
            logits = self.stack.compute_logits(self._X, moments)
            for index, network in enumerate(self._networks):
                if network.is_calibrated:
                    weight = network.objective.weight
                    calibrations[index] = fit_calibration(logits[index], self._data.y, weight)
        return calibrations


def iterate_batches(
    row_count: int, batch_size: int, widths: Sequence[int], dropout: float, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    """One epoch: each batch's row indices (b,), and a dropout mask (width, b) for each layer.

    The last batch is padded with rows of the one before it. So all have b rows, which keeps the
    neighbour mass the same and never leaves batch norm with a single row.
    """
    order = rng.permutation(row_count)
    batch_size = min(batch_size, row_count)
    scale = np.float32(1 / (1 - dropout))
    for offset in range(0, row_count, batch_size):
        start = min(offset, row_count - batch_size)
        draws = [rng.random((width, batch_size), np.float32) for width in widths]
        yield order[start : start + batch_size], [(draw >= dropout) * scale for draw in draws]
