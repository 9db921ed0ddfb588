"""The Triton kernels against the torch model: on a GPU, or else under Triton's interpreter."""

import pytest
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytest.importorskip("triton")

from hf_lac.model.crf import compute_log_marginals, compute_negative_log_likelihood, pass_messages  # noqa: E402
from hf_lac.model.gru import BiGru  # noqa: E402
from hf_lac.training.triton_crf import pass_fused_messages  # noqa: E402
from hf_lac.training.triton_gru import run_fused_layer  # noqa: E402


@pytest.fixture
def mask():
    """Rows with several texts each, in one full block and one partial block."""
    torch.manual_seed(0)
    return torch.rand(6 if DEVICE == "cpu" else 126, 19, device=DEVICE) > 0.2


def assert_results_close(actual, expected, tolerance):
    for actual_tensor, expected_tensor in zip(actual, expected, strict=True):
        assert (actual_tensor - expected_tensor).norm() <= tolerance * expected_tensor.norm()


@pytest.mark.parametrize("hidden_size", [12, 32] if DEVICE == "cpu" else [12, 64, 96, 128])
def test_gru_states_and_gradients(mask, hidden_size):
    layer, inputs = BiGru(5, hidden_size).to(DEVICE), torch.randn(*mask.shape, 5, device=DEVICE, requires_grad=True)
    for weight in layer.parameters():
        torch.nn.init.normal_(weight, std=hidden_size**-0.5)
    d_states = torch.randn(*mask.shape, 2 * hidden_size, device=DEVICE)

    def compute_results():
        states = layer(inputs, mask).float()
        return states, *torch.autograd.grad(states, [inputs, *layer.parameters()], d_states)

    expected = compute_results()
    layer.run_fused_layer = run_fused_layer
    with torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE == "cuda"):
        assert_results_close(compute_results(), expected, 1e-5 if DEVICE == "cpu" else 2e-2)


@pytest.mark.parametrize("label_count", [56, 64])
def test_crf_results_and_gradients(mask, label_count):
    emissions = (3 * torch.randn(*mask.shape, label_count, device=DEVICE)).requires_grad_()
    transitions = torch.randn(label_count, label_count, device=DEVICE, requires_grad=True)
    allowed = (torch.rand_like(emissions) < 0.3) | (torch.arange(label_count, device=DEVICE) == 0)
    weights = torch.rand_like(emissions)

    def compute_results(message_passing):
        losses = compute_negative_log_likelihood(emissions, transitions, mask, allowed, message_passing)
        marginals = compute_log_marginals(emissions, transitions, mask, message_passing).exp()
        gradients = (
            torch.autograd.grad(each.sum(), [emissions, transitions]) for each in (losses, marginals * weights)
        )
        return losses, marginals, *next(gradients), *next(gradients)

    assert_results_close(compute_results(pass_fused_messages), compute_results(pass_messages), 1e-4)
