"""Which floating-point type a run computes in."""

import torch
from accelerate import Accelerator

from ..core.files import InputError


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def select_dtype(accelerator: Accelerator, *, prefers_bfloat16: bool) -> torch.dtype:
    """`accelerate launch --mixed_precision` outranks the recipe."""
    if accelerator.mixed_precision == "fp16":
        if accelerator.scaler is None:
            raise InputError("--mixed_precision fp16 needs a GPU; use bf16 or no")
        return torch.float16
    if accelerator.mixed_precision == "bf16" or (prefers_bfloat16 and has_fast_bfloat16(accelerator.device)):
        return torch.bfloat16
    return torch.float32
