"""The CRF against an enumeration of every label sequence."""

from itertools import pairwise, product

import pytest
import torch

from hf_lac.model.crf import compute_log_marginals, compute_negative_log_likelihood, decode

LABELS, LENGTHS = 4, [5, 3, 1]


def is_legal(path):
    return path[0] % 2 == 0 and all(b % 2 == 0 or a // 2 == b // 2 for a, b in pairwise(path))


def enumerate_paths(emissions, transitions):
    paths = list(product(range(LABELS), repeat=len(emissions)))
    labels = torch.tensor(paths)
    scores = emissions[torch.arange(len(emissions)), labels].sum(1) + transitions[labels[:, :-1], labels[:, 1:]].sum(1)
    return paths, scores


def get_words(path):
    starts = [index for index, label in enumerate(path) if label % 2 == 0]
    return [(start, end, path[start]) for start, end in pairwise([*starts, len(path)])]


@pytest.fixture(params=range(4))
def problem(request):
    torch.manual_seed(request.param)
    emissions = (2 * torch.randn(max(LENGTHS), len(LENGTHS), LABELS)).requires_grad_()
    mask = torch.arange(max(LENGTHS))[:, None] < torch.tensor(LENGTHS)
    return emissions, torch.randn(LABELS, LABELS, requires_grad=True), mask


@pytest.mark.parametrize("allowed_fraction", [0.0, 0.5, 1.0])
def test_likelihood_and_its_gradient(problem, allowed_fraction):
    emissions, transitions, mask = problem
    allowed = torch.rand(emissions.shape) < allowed_fraction
    allowed[torch.arange(5), :, [0, 1, 2, 2, 3]] = True
    expected = []
    for row, length in enumerate(LENGTHS):
        paths, scores = enumerate_paths(emissions[:length, row], transitions)
        admitted = [is_legal(path) and all(allowed[t, row, label] for t, label in enumerate(path)) for path in paths]
        expected.append(scores.logsumexp(0) - scores[admitted].logsumexp(0))
    losses = compute_negative_log_likelihood(emissions, transitions, mask, allowed)
    torch.testing.assert_close(losses, torch.stack(expected), atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(total, [emissions, transitions]) for total in (losses.sum(), sum(expected)))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=0)


@torch.no_grad()
def test_viterbi_marginals_and_word_scores(problem):
    emissions, transitions, mask = problem
    emissions[2, :, 1::2] = -torch.inf
    labels, word_scores, marginals = decode(emissions, transitions, mask)
    torch.testing.assert_close(marginals.exp(), compute_log_marginals(emissions, transitions, mask).exp())
    for row, length in enumerate(LENGTHS):
        paths, scores = enumerate_paths(emissions[:length, row], transitions)
        probabilities = scores.masked_fill(~torch.tensor(list(map(is_legal, paths))), -torch.inf).softmax(0)
        best = paths[probabilities.argmax()]
        assert tuple(labels[:length, row].tolist()) == best
        expected = torch.einsum("p,ptl->tl", probabilities, torch.nn.functional.one_hot(torch.tensor(paths)).float())
        torch.testing.assert_close(marginals[:length, row].exp(), expected, atol=1e-5, rtol=0)
        for word in get_words(best):
            probability = probabilities[[word in get_words(path) for path in paths]].sum().item()
            assert word_scores[word[0] : word[1], row].tolist() == pytest.approx(
                [probability] * (word[1] - word[0]), abs=1e-5
            )


def test_extreme_emissions_stay_finite(problem):
    emissions, transitions, mask = problem
    allowed = torch.nn.functional.one_hot(torch.tensor([0, 1, 2, 2, 3])).bool()[:, None].expand_as(emissions)
    losses = compute_negative_log_likelihood(500 * emissions, transitions, mask, allowed)
    assert all(tensor.isfinite().all() for tensor in (losses, *torch.autograd.grad(losses.sum(), [emissions])))
    assert decode(500 * emissions, transitions, mask).word_scores[mask].isfinite().all()


def test_autocast_does_not_lower_the_precision(problem):
    allowed = torch.ones_like(problem[0], dtype=torch.bool)
    with torch.autocast("cpu", torch.bfloat16):
        under_autocast = compute_negative_log_likelihood(*problem, allowed)
    assert torch.equal(under_autocast, compute_negative_log_likelihood(*problem, allowed))


@torch.no_grad()
def test_texts_packed_in_one_row_are_independent(problem):
    emissions, transitions, mask = problem
    packed_mask = torch.nn.functional.pad(mask.T, (0, 1)).reshape(-1, 1)
    packed = torch.nn.functional.pad(emissions.transpose(0, 1), (0, 0, 0, 1)).reshape(-1, 1, LABELS)
    for actual, expected in zip(decode(packed, transitions, packed_mask), decode(*problem), strict=True):
        torch.testing.assert_close(actual[packed_mask], expected.transpose(0, 1)[mask.T])
    losses = [
        compute_negative_log_likelihood(scores, transitions, is_real, scores >= scores[..., :1]).sum()
        for scores, is_real in [(packed, packed_mask), (emissions, mask)]
    ]
    torch.testing.assert_close(*losses)


def test_a_forced_unlikely_word_has_a_score_of_one():
    emissions = torch.tensor([-torch.inf, -30.0, -torch.inf, 0.0]).repeat(8, 1, 1)
    emissions[0] = torch.tensor([0.0, -torch.inf, -torch.inf, -torch.inf])
    labels, word_scores, _ = decode(emissions, torch.zeros(LABELS, LABELS), torch.ones(8, 1, dtype=torch.bool))
    assert labels[:, 0].tolist() == [0] + [1] * 7
    torch.testing.assert_close(word_scores, torch.ones(8, 1))
