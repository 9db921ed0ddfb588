import onnx
import onnxruntime
import pytest
import torch

from hf_lac.model.gru import BiGru

LENGTHS = torch.tensor([6, 4, 1])
MASK = torch.arange(6)[:, None] < LENGTHS


@pytest.fixture
def layer():
    torch.manual_seed(0)
    layer = BiGru(3, 4)
    for weight in layer.parameters():
        torch.nn.init.normal_(weight, std=0.7)
    return layer


@pytest.mark.parametrize("training", [False, True])
def test_equals_the_onnx_operator(layer, training):
    inputs = torch.randn(6, 3, 3)
    complement = torch.tensor([-1.0] * 4 + [1.0] * 8)  # ONNX's update gate is 1 - u
    feeds = {
        "X": inputs,
        "W": (layer.input_weight * complement).mT,
        "R": (torch.cat([layer.gate_weight, layer.candidate_weight], -1) * complement).mT,
        "B": torch.cat([layer.bias * complement, torch.zeros(2, 12)], -1),
        "lengths": LENGTHS.int(),
    }
    graph = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 18]>
        gru (float[6,3,3] X, float[2,12,3] W, float[2,12,4] R, float[2,24] B, int32[3] lengths) => (float[6,2,3,4] Y) {
            Y = GRU <hidden_size = 4, direction = "bidirectional", linear_before_reset = 0> (X, W, R, B, lengths)
        }""")
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    (expected,) = session.run(None, {name: tensor.detach().contiguous().numpy() for name, tensor in feeds.items()})
    with torch.set_grad_enabled(training):
        states = layer(inputs, MASK)
    torch.testing.assert_close(states[MASK], torch.tensor(expected).transpose(1, 2).flatten(2)[MASK], atol=1e-5, rtol=0)


def test_backward_pass_equals_numerical_gradients(layer):
    names, weights = zip(*layer.double().named_parameters(), strict=True)

    def compute_states(inputs, *weights):
        return torch.func.functional_call(layer, dict(zip(names, weights, strict=True)), (inputs, MASK))

    assert torch.autograd.gradcheck(
        compute_states, (torch.randn(6, 3, 3).double().requires_grad_(), *weights), fast_mode=True
    )


def test_inputs_given_once_equal_inputs_repeated(layer):
    distinct, indices = torch.randn(4, 3, requires_grad=True), torch.randint(4, MASK.shape)
    results = [
        (states, torch.autograd.grad(states.square().sum(), [distinct, *layer.parameters()]))
        for states in (layer(distinct, MASK, indices), layer(distinct[indices], MASK))
    ]
    torch.testing.assert_close(*results)
