"""The stack's training step on a CPU, with the backward pass written out and fused by numba."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy import float32, ndarray
from torch import Tensor

from corrloss._jit import jit
from corrloss.nn.stack import ADAM_BETAS, ADAM_EPS, BATCH_NORM_EPS, LogitGradient, Stack


class FusedStack(Stack):
    """Takes the same steps as `Stack`, in a few passes over memory and without autograd."""

    uses_numpy = True

    def to_array(self, values: ndarray | Tensor) -> ndarray:
        """A NumPy array, on which small operations cost a fraction as much."""
        return values if isinstance(values, ndarray) else values.numpy()

    @cached_property
    def _gradient(self) -> ndarray:
        return np.empty_like(self.parameters.numpy())

    @cached_property
    def _gradient_layers(self) -> list[list[ndarray]]:
        return self.layers(self._gradient)

    @cached_property
    def _parameter_layers(self) -> list[list[ndarray]]:
        return self.layers(self.parameters.numpy())

    def compute_gradient(
        self, X: ndarray, masks: Sequence, logit_gradient: LogitGradient
    ) -> Tensor:
        *hidden_layers, (output_weight, output_bias) = self._parameter_layers
        *grad_hidden_layers, (grad_output_weight, grad_output_bias) = self._gradient_layers

        activations = X.T.copy()
        saved = []
        for (weight, scale, shift), mask in zip(hidden_layers, masks, strict=True):
            inputs = activations
            z = weight @ inputs
            activations = np.empty_like(z)
            gain = np.empty(z.shape[:2], float32)
            _apply_activation(z, scale, shift, mask, activations, gain, float32(BATCH_NORM_EPS))
            saved.append((inputs, z, activations, gain, mask))
        logits = (output_weight @ activations + output_bias).mT

        grad_logits = logit_gradient(torch.from_numpy(logits).squeeze(2)).numpy()
        grad_logits = grad_logits.reshape(logits.shape).mT
        np.matmul(grad_logits, activations.mT, out=grad_output_weight)
        grad_logits.sum(2, keepdims=True, out=grad_output_bias)
        if self.sizes[-1] == 1:  # an outer product, for which matmul is slower
            grad = output_weight.mT * grad_logits
        else:
            grad = output_weight.mT @ grad_logits
        for depth in reversed(range(len(hidden_layers))):
            inputs, z, activations, gain, mask = saved[depth]
            grad_weight, grad_scale, grad_shift = grad_hidden_layers[depth]
            _backpropagate_activation(grad, z, activations, gain, mask, grad_scale, grad_shift)
            np.matmul(grad, inputs.mT, out=grad_weight)
            if depth:
                grad = hidden_layers[depth][0].mT @ grad
        return torch.from_numpy(self._gradient)

    def adamw(self, g: Tensor) -> None:
        state = (g, self.parameters, self.adam_moments, self.rate, self.decay_factor)
        # Constants go in as arguments, since numba's cache would not see another file change.
        constants = [1 - ADAM_BETAS[0], 1 - ADAM_BETAS[1], *self._increment_step_count(), ADAM_EPS]
        _apply_adamw(*(tensor.numpy() for tensor in state), np.array(constants, float32))


@jit
def _apply_activation(
    z: ndarray,
    scale: ndarray,
    shift: ndarray,
    mask: ndarray,
    activations: ndarray,
    gain: ndarray,
    eps: float32,
) -> None:
    """Batch norm, ReLU and dropout of z (m, width, b), into `activations`.

    Standardises z in place, and writes batch norm's scale / standard deviation into `gain`.
    """
    network_count, width, batch_size = z.shape
    for k in range(network_count):
        for j in range(width):
            mean = float32(0)
            for i in range(batch_size):
                mean += z[k, j, i]
            mean /= float32(batch_size)
            sum_of_squares = float32(0)
            for i in range(batch_size):
                sum_of_squares += (z[k, j, i] - mean) * (z[k, j, i] - mean)
            inverse_std = float32(1) / np.sqrt(sum_of_squares / float32(batch_size) + eps)
            unit_scale = scale[k, j, 0]
            unit_shift = shift[k, j, 0]
            gain[k, j] = unit_scale * inverse_std
            for i in range(batch_size):
                standardized = (z[k, j, i] - mean) * inverse_std
                z[k, j, i] = standardized
                rectified = max(standardized * unit_scale + unit_shift, float32(0))
                activations[k, j, i] = rectified * mask[j, i]


@jit
def _backpropagate_activation(
    grad: ndarray,
    z: ndarray,
    activations: ndarray,
    gain: ndarray,
    mask: ndarray,
    grad_scale: ndarray,
    grad_shift: ndarray,
) -> None:
    """Turn `grad` from ∂loss/∂activations into the gradient before batch norm, in place."""
    network_count, width, batch_size = z.shape
    for k in range(network_count):
        for j in range(width):
            grad_sum = float32(0)
            grad_dot_z = float32(0)
            for i in range(batch_size):
                masked = grad[k, j, i] * mask[j, i] * float32(activations[k, j, i] > 0)
                grad[k, j, i] = masked
                grad_sum += masked
                grad_dot_z += masked * z[k, j, i]
            grad_shift[k, j, 0] = grad_sum
            grad_scale[k, j, 0] = grad_dot_z
            grad_mean = grad_sum / float32(batch_size)
            projection = grad_dot_z / float32(batch_size)
            unit_gain = gain[k, j]
            for i in range(batch_size):
                grad[k, j, i] = unit_gain * (grad[k, j, i] - grad_mean - projection * z[k, j, i])


@jit
def _apply_adamw(
    g: ndarray,
    parameters: ndarray,
    moments: ndarray,
    rate: ndarray,
    decay_factor: ndarray,
    constants: ndarray,
) -> None:
    first_moment = moments[0]
    second_moment = moments[1]
    first_weight, second_weight, first_correction, second_correction, eps = constants
    for k in range(len(parameters)):
        step_size = rate[k, 0] * first_correction
        decay = decay_factor[k, 0]
        for i in range(parameters.shape[1]):
            first_moment[k, i] += first_weight * (g[k, i] - first_moment[k, i])
            second_moment[k, i] += second_weight * (g[k, i] * g[k, i] - second_moment[k, i])
            update = first_moment[k, i] / (np.sqrt(second_moment[k, i] * second_correction) + eps)
            parameters[k, i] = decay * parameters[k, i] - step_size * update
