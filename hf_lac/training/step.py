"""One update of the weights: eager, or replayed from a CUDA graph."""

from collections.abc import Sequence
from importlib.util import find_spec

import torch
from accelerate import Accelerator
from torch import Tensor

from ..model.crf import pass_messages
from ..model.gru import BiGru
from .batches import Batch
from .objective import Objective
from .recipe import TrainingSettings

_WARMUP_STEP_COUNT = 3  # compilation and the optimizer's state must precede a capture
_MIN_FUSED_CAPABILITY = (8, 0)  # the kernels use bfloat16 and TF32 products


class TrainingStep:
    def __init__(
        self,
        accelerator: Accelerator,
        objective: Objective,
        optimizer: torch.optim.Optimizer,
        settings: TrainingSettings,
        dtype: torch.dtype,
    ) -> None:
        self._accelerator, self._settings, self._dtype = accelerator, settings, dtype
        self._objective, self._optimizer = accelerator.prepare(objective, optimizer)

    def run(self, batches: Sequence[Batch], rate_factor: float) -> Tensor:
        """Return the summed loss of `batches`, which are one for each gradient accumulation step."""
        self._set_rates(rate_factor)
        return torch.stack([self._train_on_batch(batch.to(self._accelerator.device)) for batch in batches]).sum()

    def enable_autocast(self) -> torch.autocast:
        is_mixed = self._dtype != torch.float32
        return torch.autocast(self._accelerator.device.type, self._dtype if is_mixed else None, is_mixed, False)

    def update_parameter(self, parameter: Tensor, loss: Tensor) -> None:
        """Apply the gradient of `loss`, summed over the ranks, to `parameter` alone."""
        (gradient,) = torch.autograd.grad(loss / self._settings.batch_lines, parameter)
        parameter.grad = self._accelerator.reduce(gradient, "sum")
        self._optimizer.optimizer.step()  # unwrapped, since this gradient is neither scaled nor accumulated
        self._optimizer.optimizer.zero_grad()

    def _set_rates(self, rate_factor: float) -> None:
        for group in self._optimizer.param_groups:
            group["lr"], group["capturable"] = group["peak_lr"] * rate_factor, False

    def _train_on_batch(self, batch: Batch) -> Tensor:
        accelerator, settings = self._accelerator, self._settings
        with accelerator.accumulate(self._objective):
            with self.enable_autocast():
                loss = self._objective(batch)
            accelerator.backward(loss * accelerator.num_processes / settings.batch_lines)
            if settings.max_gradient_norm and accelerator.sync_gradients:
                accelerator.clip_grad_norm_(self._objective.parameters(), settings.max_gradient_norm)
            self._optimizer.step()
            self._optimizer.zero_grad()
        return loss.detach()


class CapturedTrainingStep(TrainingStep):
    """Replays the whole step as one CUDA graph, so that the host launches one call instead of hundreds."""

    _graph: torch.cuda.CUDAGraph | None = None
    _eager_step_count = 0

    def _set_rates(self, rate_factor: float) -> None:
        for group in self._optimizer.param_groups:
            if not self._eager_step_count:  # a graph reads its rates from the device
                group["lr"], group["capturable"] = torch.zeros((), device=self._accelerator.device), True
            group["lr"].fill_(group["peak_lr"] * rate_factor)

    def _train_on_batch(self, batch: Batch) -> Tensor:
        if self._eager_step_count < _WARMUP_STEP_COUNT:
            self._eager_step_count += 1
            return super()._train_on_batch(batch)
        if self._graph is None:
            self._graph, self._static_batch = torch.cuda.CUDAGraph(), Batch._make(map(torch.clone, batch))
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):  # other threads pin batches
                self._static_loss = super()._train_on_batch(self._static_batch)
        for static_tensor, tensor in zip(self._static_batch, batch, strict=True):
            static_tensor.copy_(tensor)
        self._graph.replay()
        return self._static_loss


def select_step_class(accelerator: Accelerator, settings: TrainingSettings) -> type[TrainingStep]:
    """A graph needs one batch shape, and a step without communication, loss scaling or accumulation."""
    is_single_gpu = accelerator.device.type == "cuda" and accelerator.num_processes == 1
    is_plain = accelerator.scaler is None and accelerator.gradient_accumulation_steps == 1
    is_capturable = is_single_gpu and is_plain and settings.batch_characters and settings.optimizer == "adamw"
    return CapturedTrainingStep if is_capturable else TrainingStep


def enable_fused_kernels(objective: Objective, dtype: torch.dtype) -> None:
    """Substitute the Triton kernels wherever the GPU and the model's sizes allow them."""
    model = objective.model
    if model.device.type != "cuda" or torch.cuda.get_device_capability() < _MIN_FUSED_CAPABILITY:
        return
    if not find_spec("triton"):
        return
    from . import triton_crf, triton_gru

    if model.config.num_labels <= triton_crf.MAX_LABEL_COUNT:
        objective.pass_messages = triton_crf.pass_fused_messages
    if dtype != torch.float32 and model.config.hidden_size <= triton_gru.MAX_HIDDEN_SIZE:
        for layer in model.modules():
            if isinstance(layer, BiGru):
                layer.run_fused_layer = triton_gru.run_fused_layer


def compile_objective(objective: Objective) -> None:
    """Compile a teacher's layers, or all of a student that lies between its fused kernels.

    Any other recurrence is a Python loop, which would be unrolled.
    """
    layers = objective.model.encoder.layers
    if not isinstance(layers[0], BiGru):
        for layer in layers:
            layer.compile(dynamic=False)
    elif layers[0].run_fused_layer and objective.pass_messages is not pass_messages:
        objective.compile(dynamic=False)
