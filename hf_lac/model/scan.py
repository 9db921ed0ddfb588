"""The loop over time that the GRU and the CRF share, and when its shapes may depend on the data."""

from collections.abc import Callable

import torch
from torch import Tensor

Step = Callable[..., tuple[Tensor, Tensor]]


def allows_dynamic_shapes(tensor: Tensor) -> bool:
    """A GPU or a compiler needs shapes that are known in advance."""
    return tensor.is_cpu and not torch.compiler.is_compiling()


def shift_time(tensor: Tensor) -> Tensor:
    """Return, for each time step, the value of the previous one, and zero for the first."""
    return torch.cat([torch.zeros_like(tensor[:1]), tensor[:-1]])


def scan(step: Step, state: Tensor, *sequences: Tensor) -> Tensor:
    """Run `state, output = step(state, *items)` along the first axis of `sequences`, and stack the outputs."""
    if torch.compiler.is_exporting():  # a traced loop would be fixed at one length

        def trace_step(state: Tensor, items: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
            state, output = step(state, *items)
            return state.contiguous(), output.clone()  # an exported step must not alias

        return torch._higher_order_ops.scan(trace_step, state.contiguous(), sequences)[1]
    outputs = []
    for items in zip(*(sequence.unbind() for sequence in sequences), strict=True):
        state, output = step(state, *items)
        outputs.append(output)
    return torch.stack(outputs)
