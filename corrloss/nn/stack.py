"""Many networks of one shape, trained as one model. See the chapter "The losses in PyTorch"."""

from collections.abc import Callable, Sequence
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor, nn

from corrloss._linalg.arrays import Array

# PyTorch's defaults.
BATCH_NORM_EPS = 1e-5
ADAM_BETAS = (0.9, 0.999)
ADAM_EPS = 1e-8
_MAX_EVALUATION_ROWS = 1024  # in one forward pass

type Moments = list[tuple[Tensor, Tensor]]  # each hidden layer's mean and variance, (m, width, 1)
type LogitGradient = Callable[[Tensor], Tensor]  # maps the logits to ∂loss/∂logits


class Stack:
    """m networks: (Linear, BatchNorm1d, ReLU, Dropout) for each hidden layer, then the logits.

    All start from the same weights, and row k of `parameters` (m, P) holds network k's parameters.
    Activations have shape (m, width, b), and logits (m, b, k), or (m, b) if k is 1.
    `sizes` has the number of features, each hidden layer's width, and k. `learning_rate`
    and `weight_decay` have a value for each network, and `rate` (m, 1) holds the former.
    `rng` draws weights as `nn.Linear` does.
    """

    uses_numpy = False  # whether `to_array` returns NumPy arrays

    def __init__(
        self,
        sizes: Sequence[int],
        learning_rate: np.ndarray,
        weight_decay: np.ndarray,
        rng: np.random.Generator,
        device: str | torch.device = "cpu",
    ) -> None:
        self.sizes = sizes
        self.device = torch.device(device)
        self.step_count = 0
        initial_values = _draw_initial_values(sizes, rng)
        self._shapes = [values.shape for values in initial_values]
        flat = self.to_tensor(np.concatenate([values.ravel() for values in initial_values]))
        self.parameters = flat.repeat(len(learning_rate), 1)
        self.adam_moments = self.parameters.new_zeros(2, *self.parameters.shape)
        self.rate = self.to_tensor(learning_rate[:, None])
        self.decay_factor = self.to_tensor(1 - (learning_rate * weight_decay)[:, None])

    def to_tensor(self, values: Array) -> Tensor:
        """`values` in float32, on the stack's device."""
        return self._copy_to_device(torch.as_tensor(values, dtype=torch.float32))

    def to_array(self, values: Array) -> Array:
        """`values` as the array type in which a step computes its loss: a tensor on the device."""
        tensor = torch.as_tensor(values)
        return self._copy_to_device(tensor.float() if tensor.is_floating_point() else tensor)

    def _copy_to_device(self, tensor: Tensor) -> Tensor:
        # A blocking copy would wait for all queued kernels. CUDA stages the source at once.
        return tensor.to(self.device, non_blocking=self.device.type == "cuda")

    def layers(self, flat: Array) -> list[list[Array]]:
        """Views of (m, P) as [weight, scale, shift] for each hidden layer, then [weight, bias]."""
        offsets = np.cumsum([0] + [rows * columns for rows, columns in self._shapes])
        spans = zip(pairwise(offsets), self._shapes, strict=True)
        views = [flat[:, start:stop].reshape(-1, *shape) for (start, stop), shape in spans]
        return [views[i : i + 3] for i in range(0, len(views), 3)]

    def forward(
        self, flat: Tensor, X: np.ndarray, masks: Sequence = (), moments: Moments | None = None
    ) -> tuple[Tensor, Moments]:
        """The logits of X (b, d), and the moments that batch norm used: by default, those of X."""
        *hidden_layers, (output_weight, output_bias) = self.layers(flat)
        activations = self.to_tensor(X.T).expand(len(flat), -1, -1)
        used_moments = []
        for depth, (weight, scale, shift) in enumerate(hidden_layers):
            z = weight @ activations
            mean = moments[depth][0] if moments else z.mean(2, keepdim=True)
            z = z.sub_(mean)
            variance = moments[depth][1] if moments else (z * z).mean(2, keepdim=True)
            used_moments.append((mean, variance))
            gain = scale * (variance + BATCH_NORM_EPS).rsqrt()
            activations = (z * gain).add_(shift).relu_()
            if masks:
                activations = activations * self.to_tensor(masks[depth])
        logits = output_weight @ activations + output_bias
        return logits.mT.squeeze(2), used_moments

    def compute_logits(self, X: np.ndarray, moments: Moments) -> np.ndarray:
        """The logits in evaluation mode, for any number of rows."""
        chunks = np.array_split(X, -(-len(X) // _MAX_EVALUATION_ROWS))
        logits = [self.forward(self.parameters, chunk, moments=moments)[0] for chunk in chunks]
        return torch.cat(logits, 1).cpu().numpy()

    def compute_gradient(
        self, X: np.ndarray, masks: Sequence, logit_gradient: LogitGradient
    ) -> Tensor:
        """∂loss/∂parameters (m, P) on the batch X (b, d), with these dropout masks."""
        flat = self.parameters.detach().requires_grad_()
        logits, _ = self.forward(flat, X, masks)
        return torch.autograd.grad(logits, flat, logit_gradient(logits.detach()))[0]

    def adamw(self, g: Tensor) -> None:
        """Move `parameters` by one step of AdamW, given their gradient."""
        first_moment, second_moment = self.adam_moments
        first_moment.lerp_(g, 1 - ADAM_BETAS[0])
        second_moment.lerp_(g * g, 1 - ADAM_BETAS[1])
        first_correction, second_correction = self._increment_step_count()
        denominator = (second_moment * second_correction).sqrt() + ADAM_EPS
        update = first_moment * first_correction / denominator
        self.parameters.mul_(self.decay_factor).sub_(self.rate * update)

    def _increment_step_count(self) -> list[float]:
        """Increment `step_count`, and return Adam's two bias corrections."""
        self.step_count += 1
        return [1 / (1 - beta**self.step_count) for beta in ADAM_BETAS]

    def export_network(self, index: int, moments: Moments, dropout: float) -> nn.Sequential:
        """A copy of the network at `index`, in evaluation mode."""
        modules: list[nn.Module] = []
        with torch.device("meta"):  # draws nothing from the global generator
            for fan_in, width in pairwise(self.sizes[:-1]):
                linear = nn.Linear(fan_in, width, bias=False)
                modules += [linear, nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(dropout)]
            network = nn.Sequential(*modules, nn.Linear(self.sizes[-2], self.sizes[-1]))
        network.to_empty(device=self.device)
        views = chain.from_iterable(self.layers(self.parameters))
        for parameter, view in zip(network.parameters(), views, strict=True):
            parameter.data = view[index].reshape(parameter.shape).clone()
        for batch_norm, (mean, variance) in zip(modules[1::4], moments, strict=True):
            batch_norm.running_mean = mean[index, :, 0].clone()
            batch_norm.running_var = variance[index, :, 0].clone()
            batch_norm.num_batches_tracked = torch.tensor(self.step_count, device=self.device)
        return network.eval()


def _draw_initial_values(sizes: Sequence[int], rng: np.random.Generator) -> list[np.ndarray]:
    """One network's parameters, in the order of `Stack.layers`."""
    values = []
    for fan_in, width in pairwise(sizes[:-1]):  # no bias, since batch norm would remove it
        weight = rng.uniform(-1, 1, (width, fan_in)) / fan_in**0.5
        values += [weight, np.ones((width, 1)), np.zeros((width, 1))]
    fan_in, width = sizes[-2:]
    output_weight = rng.uniform(-1, 1, (width, fan_in)) / fan_in**0.5
    output_bias = rng.uniform(-1, 1, (width, 1)) / fan_in**0.5
    return [*values, output_weight, output_bias]
