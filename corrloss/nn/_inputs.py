"""A training loop's tensors, validated and converted to one shape, dtype and device."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from corrloss._linalg.arrays import has_readable_values
from corrloss._validation import ArrayLike

MAX_FINITE = 1e30  # an upper bound for values that must be finite


def convert_to_tensor(values: ArrayLike, **options: Any) -> Tensor:
    """`torch.as_tensor`, but pandas objects go by position, and read-only arrays are copied."""
    if not isinstance(values, Tensor) and not torch.compiler.is_compiling():
        if isinstance(values, pd.Series | pd.DataFrame | pd.Index):
            values = values.to_numpy()
        if isinstance(values, np.ndarray):
            values = np.require(values, requirements=["C_CONTIGUOUS", "WRITEABLE"])
    return torch.as_tensor(values, **options)


def promote_to_float32(values: Tensor) -> Tensor:
    """`values` in float32, unless they are in float64."""
    return values if values.dtype == torch.float64 else values.float()


def validate_outputs(name: str, values: Tensor) -> Tensor:
    """Logits or errors, in float32 or float64, with shape (b,), or (b, m) for m > 1 outputs."""
    if not isinstance(values, Tensor):
        raise TypeError(f"{name} must be a torch tensor, not {type(values).__name__}.")
    if values.ndim not in (1, 2) or values.numel() == 0:
        raise ValueError(
            f"{name} must have shape (b,) or (b, m), for at least one sample and output, "
            f"not {tuple(values.shape)}."
        )
    return promote_to_float32(values if values.ndim == 1 else values.squeeze(1))


def validate_like(name: str, values: ArrayLike, outputs: Tensor, *, broadcast: bool) -> Tensor:
    """`values` with the shape, dtype and device of `outputs`, which is (b,) or (b, m).

    With `broadcast`, one value for each sample may apply to all m outputs.
    """
    values = convert_to_tensor(values, dtype=outputs.dtype, device=outputs.device)
    if values.shape == outputs.shape:
        return values
    row_count = outputs.shape[0]
    if values.shape in ((row_count,), (row_count, 1)):
        if outputs.ndim == 1:
            return values.squeeze(1)
        if broadcast:
            return values.reshape(row_count, 1).expand_as(outputs)
    raise ValueError(f"{name} must have shape {tuple(outputs.shape)}, not {tuple(values.shape)}.")


def is_out_of_range(values: Tensor, low: float, high: float) -> bool:
    """Whether some value is NaN or outside [low, high]; False if the values cannot be read."""
    if not has_readable_values(values):
        return False
    minimum, maximum = torch.aminmax(values.detach())
    return not (minimum.item() >= low and maximum.item() <= high)


def disable_autocast(device: torch.device) -> AbstractContextManager:
    """A context in which matrix products keep the precision of their arguments."""
    if torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type):
        return torch.autocast(device.type, enabled=False)
    return nullcontext()
