"""Plain PyTorch networks, trained with `correlated_loss` and early stopping."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from corrloss import estimate_gamma_f
from corrloss.nn import blocked_similarity, correlated_loss, dense_similarity, factored_similarity

SIMILARITY_FORMS: dict[str, Callable] = {
    "dense": dense_similarity,
    "blocked": partial(blocked_similarity, block_size=32),
    "factored": partial(factored_similarity, rank=32),
}
# From a batch's inputs and embeddings to the features that F compares.
SIMILARITY_SOURCES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "inputs": lambda inputs, embeddings: inputs.flatten(1),
    "embeddings": lambda inputs, embeddings: embeddings.detach(),
    # A batch is already in random order, so a cyclic shift shuffles it.
    "shuffled": lambda inputs, embeddings: embeddings.detach().roll(1, 0),
}


def compute_generalised_cross_entropy(logits: Tensor, y: Tensor, q: float = 0.7) -> Tensor:
    """Return (1 − p^q) / q for each row, where p is the probability of its label."""
    return -torch.expm1(-q * cross_entropy(logits, y, reduction="none")) / q


# From the outputs (b, k) and targets (b,) to the errors (b,).
ERROR_FUNCTIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cross_entropy": partial(cross_entropy, reduction="none"),
    "generalised": compute_generalised_cross_entropy,
    "squared": lambda outputs, y: (outputs[:, 0] - y) ** 2,
    "absolute": lambda outputs, y: (outputs[:, 0] - y).abs(),
}


@dataclass(kw_only=True, eq=False, repr=False)
class BaseNetwork(BaseEstimator):
    """Trains with Adam on four fifths of the rows, and selects the epoch on the other fifth.

    Subclasses implement `build_network`, which returns Sequential(body, output layer), and
    `score_outputs`. Fitting sets `network_`, `best_epoch_` and `validation_score_` for the
    selected epoch, and `last_network_` for the last one.
    """

    errors: str
    loss: str = "standard"
    source: str = "inputs"
    form: str = "dense"
    neighbor_mass: float = 8
    learning_rate: float = 0.01
    epochs: int = 20
    batch_size: int = 128
    random_state: int | None = None

    def compute_batch_loss(
        self, network: nn.Sequential, X: Tensor, y: Tensor, update_gamma_f: bool
    ) -> Tensor:
        """Return the loss of one batch. With `update_gamma_f`, first estimate γ_F on it."""
        body, output_layer = network
        embeddings = body(X)
        outputs = output_layer(embeddings)
        errors = ERROR_FUNCTIONS[self.errors](outputs, y)
        if self.loss == "standard":
            return errors.mean()
        features = SIMILARITY_SOURCES[self.source](X, embeddings)
        if update_gamma_f:
            self.gamma_f_ = estimate_gamma_f(features.numpy(), neighbor_mass=self.neighbor_mass)
        F = SIMILARITY_FORMS[self.form](features, gamma_f=self.gamma_f_)
        if y.is_floating_point():
            return correlated_loss(errors, F, loss=self.loss)
        return correlated_loss(errors, F, y, loss=self.loss, num_classes=outputs.shape[1])

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        inputs = torch.tensor(X).float()
        targets = torch.tensor(y)
        if targets.is_floating_point():
            targets = targets.float()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.random_state)
            self._train_network(inputs, targets)
        return self

    def _train_network(self, X: Tensor, y: Tensor) -> None:
        validation, train = torch.randperm(len(y)).tensor_split([len(y) // 5])
        network = self.build_network(X.shape[1])
        optimizer = torch.optim.Adam(network.parameters(), lr=self.learning_rate, fused=True)
        batch_count = max(1, round(len(train) / self.batch_size))
        self.validation_score_ = -torch.inf
        for epoch in range(1, self.epochs + 1):
            network.train()
            batches = train[torch.randperm(len(train))].tensor_split(batch_count)
            for batch_index, batch in enumerate(batches):
                optimizer.zero_grad()
                loss = self.compute_batch_loss(
                    network, X[batch], y[batch], update_gamma_f=batch_index == 0
                )
                loss.backward()
                optimizer.step()
            score = self.score_outputs(compute_outputs(network, X[validation]), y[validation])
            if score >= self.validation_score_:
                self.validation_score_ = score
                self.best_epoch_ = epoch
                best_state = {name: value.clone() for name, value in network.state_dict().items()}
        self.last_network_ = network
        self.network_ = copy.deepcopy(network)
        self.network_.load_state_dict(best_state)


@torch.no_grad()
def compute_outputs(network: nn.Module, X: np.ndarray | Tensor) -> Tensor:
    """Apply `network` to X in evaluation mode."""
    return network.eval()(torch.as_tensor(X).float())


class ConvNet(ClassifierMixin, BaseNetwork):
    """Three convolutions and a dense layer, from 8 × 8 pixels to ten classes."""

    def build_network(self, feature_count: int) -> nn.Sequential:
        body: list[nn.Module] = [nn.Unflatten(1, (1, 8, 8))]
        for in_channels, out_channels in [(1, 8), (8, 16), (16, 32)]:
            convolution = nn.Conv2d(in_channels, out_channels, 3, bias=False)
            body += [convolution, nn.BatchNorm2d(out_channels), nn.ReLU()]
        body += [nn.Flatten(), nn.Linear(128, 32), nn.ReLU()]
        network = nn.Sequential(nn.Sequential(*body), nn.Linear(32, 10))
        # torch's annotations omit this documented overload of `to`.
        return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def score_outputs(self, logits: Tensor, y: Tensor) -> float:
        """Return the accuracy."""
        return float((logits.argmax(1) == y).double().mean())

    def predict(self, X: np.ndarray, last_epoch: bool = False) -> np.ndarray:
        network = self.last_network_ if last_epoch else self.network_
        return compute_outputs(network, X).argmax(1).numpy()


class Regressor(RegressorMixin, BaseNetwork):
    """Two hidden layers and one output."""

    def build_network(self, feature_count: int) -> nn.Sequential:
        body = nn.Sequential(nn.Linear(feature_count, 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU())
        return nn.Sequential(body, nn.Linear(32, 1))

    def score_outputs(self, outputs: Tensor, y: Tensor) -> float:
        """Return the negated mean absolute error."""
        return -float((outputs[:, 0] - y).abs().mean())

    def predict(self, X: np.ndarray) -> np.ndarray:
        return compute_outputs(self.network_, X)[:, 0].double().numpy()
