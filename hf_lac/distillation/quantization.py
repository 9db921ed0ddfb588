"""Int8 quantization of a teacher's linear layers, for labelling on a CPU."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..engine.linear_kernel import Int8LinearKernel


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear, input_magnitudes: Tensor) -> None:
        super().__init__()
        weight, bias = linear.weight.detach(), linear.bias.detach()
        # BERT has a few outlier features, which would leave the others no resolution: move part of their scale to the
        # weights.
        input_scales = (weight.abs().amax(0).clamp(min=1e-3) / input_magnitudes.clamp(min=1e-3)).sqrt()
        self.kernel = Int8LinearKernel(weight.T.numpy(), bias.numpy(), input_scales.numpy())

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.from_numpy(self.kernel(inputs.flatten(0, -2).numpy())).unflatten(0, inputs.shape[:-1])


def quantize_linear_layers(model: nn.Module, run_sample: Callable[[], object]) -> None:
    """Replace the linear layers that the kernel supports. `run_sample` runs `model`, to measure their input ranges."""
    linears = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear) and Int8LinearKernel.supports_shape(module.in_features, module.out_features)
    }
    magnitudes: dict[nn.Module, Tensor] = {linear: torch.zeros(linear.in_features) for linear in linears.values()}

    def record_magnitudes(linear: nn.Module, inputs: tuple[Tensor]) -> None:
        magnitudes[linear] = magnitudes[linear].maximum(inputs[0].flatten(0, -2).abs().amax(0))

    for linear in linears.values():
        linear.register_forward_pre_hook(record_magnitudes)
    run_sample()
    for name, linear in linears.items():
        model.set_submodule(name, Int8Linear(linear, magnitudes[linear]))
