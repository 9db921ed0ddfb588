"""A linear-chain CRF over B/I labels.

Tensors are time-major: emissions and `allowed` are (time, batch, label), masks and labels (time, batch).
Transitions are (from, to). Padding restarts the chain, so a row may hold several texts.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ..core.tags import build_transition_mask
from .scan import scan, shift_time

# Added to every message, so that an underflow cannot eliminate all paths.
MESSAGE_FLOOR = 1e-25

MessagePassing = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


class Decoding(NamedTuple):
    labels: Tensor  # the best legal sequence
    word_scores: Tensor  # for each character, the probability of its word's exact span and tag
    log_marginals: Tensor


def pass_messages(potentials: Tensor, weights: Tensor, initial: Tensor, mask: Tensor) -> Tensor:
    """Return the message into each label, for several chains at once, in the shape of `potentials`.

    `potentials` is (time, chain, batch, label), `weights` (chain, from, to), `initial` (chain, label) and `mask`
    (time, chain, batch). A rescaled matrix product is many times faster than the same sum in log space.
    """
    floor = potentials.new_full((), MESSAGE_FLOOR)
    initial = initial[:, None] + floor

    def advance_message(incoming: Tensor, potential: Tensor, is_real: Tensor) -> tuple[Tensor, Tensor]:
        alpha = incoming * potential
        outgoing = torch.baddbmm(floor, alpha / alpha.sum(-1, keepdim=True), weights)
        return torch.where(is_real, outgoing, initial), incoming

    with torch.autocast(potentials.device.type, enabled=False):  # in bfloat16, log Z has errors of several percent
        return scan(advance_message, torch.zeros_like(potentials[0]) + initial, potentials, mask[..., None])


def build_label_masks(transitions: Tensor) -> tuple[Tensor, Tensor]:
    """Return which labels may begin a text, and which transitions are legal."""
    labels = torch.arange(len(transitions), device=transitions.device)
    return labels % 2 == 0, build_transition_mask(labels)


def compute_negative_log_likelihood(
    emissions: Tensor, transitions: Tensor, mask: Tensor, allowed: Tensor, pass_messages: MessagePassing = pass_messages
) -> Tensor:
    """For each row, return log Z over all sequences minus log Z over the legal ones that `allowed` admits."""
    is_begin, is_legal = build_label_masks(transitions)
    weights = transitions.exp()
    potentials, shift = _compute_potentials(torch.stack([emissions, emissions.masked_fill(~allowed, -torch.inf)], 1))
    incoming = pass_messages(
        potentials,
        torch.stack([weights, weights * is_legal]),
        torch.stack([torch.ones_like(is_begin), is_begin]),
        torch.stack([mask, mask], dim=1),
    )
    unconstrained, constrained = ((incoming * potentials).sum(-1).log() + shift).unbind(1)
    return ((unconstrained - constrained) * mask).sum(0)


def compute_log_marginals(
    emissions: Tensor, transitions: Tensor, mask: Tensor, pass_messages: MessagePassing = pass_messages
) -> Tensor:
    """Return each label's log-probability among the legal sequences."""
    log_alpha, log_beta = _run_forward_backward(emissions, transitions, mask, pass_messages)
    return (log_alpha + log_beta).log_softmax(-1)


def find_best_labels(emissions: Tensor, transitions: Tensor, mask: Tensor) -> Tensor:
    return _run_viterbi(emissions, transitions, mask)[0]


def _run_viterbi(emissions: Tensor, transitions: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return the best legal sequence, and which labels any legal sequence reaches."""
    is_begin, is_legal = build_label_masks(transitions)
    transposed = transitions.masked_fill(~is_legal, -torch.inf).T.contiguous()
    # An I has only two predecessors, so only the transitions into a B need a matrix.
    into_begin, into_inside = transitions[:, ::2, None].contiguous(), transposed[1::2].amax(0)[:, None]
    batch_last = emissions.mT.contiguous()  # several times faster to reduce over labels
    initial = torch.zeros_like(transitions[:, :1]).masked_fill(~is_begin[:, None], -torch.inf)

    def advance_scores(incoming: Tensor, emission: Tensor, is_real: Tensor) -> tuple[Tensor, Tensor]:
        scores = incoming + emission
        scores = scores - scores.amax(0)
        at_begin = (scores[:, None] + into_begin).amax(0)
        at_inside = (scores + into_inside).unflatten(0, (-1, 2)).amax(1)
        return torch.where(is_real, torch.stack([at_begin, at_inside], dim=1).flatten(0, 1), initial), scores

    def backtrack_label(outgoing: Tensor, scores: Tensor, is_real: Tensor) -> tuple[Tensor, Tensor]:
        label = (outgoing + scores.T).argmax(-1)
        return torch.where(is_real[:, None], transposed[label], 0.0), label

    scores = scan(advance_scores, torch.zeros_like(batch_last[0]) + initial, batch_last, mask)
    labels = scan(backtrack_label, torch.zeros_like(emissions[0]), scores.flip(0), mask.flip(0)).flip(0)
    return labels, scores.mT > -torch.inf


def decode(emissions: Tensor, transitions: Tensor, mask: Tensor) -> Decoding:
    """Excluded labels have an emission of minus infinity."""
    labels, is_reachable = _run_viterbi(emissions, transitions, mask)
    # Within a forced word, paths that start from MESSAGE_FLOOR would otherwise outgrow the only legal one.
    emissions = emissions.masked_fill(~is_reachable, -torch.inf)
    log_alpha, log_beta = _run_forward_backward(emissions, transitions, mask, pass_messages)
    log_marginals = (log_alpha + log_beta).log_softmax(-1)

    # P(word) = P(its B) * P(each I | the previous label) * P(any B | its last label)
    legal_transitions = transitions.masked_fill(~build_label_masks(transitions)[1], -torch.inf)
    given_previous = (legal_transitions[shift_time(labels)] + log_beta).log_softmax(-1)
    is_begin = (labels % 2 == 0) & mask
    own_terms = torch.where(is_begin[..., None], log_marginals, given_previous).gather(-1, labels[..., None])[..., 0]
    closing_terms = torch.where(is_begin & shift_time(mask), given_previous[..., ::2].logsumexp(-1), 0.0)
    word_indices = is_begin.long().cumsum(0)
    totals = torch.zeros_like(torch.cat([own_terms[:1], own_terms]))
    totals = totals.scatter_add(0, word_indices, torch.where(mask, own_terms, 0.0))
    totals = totals.scatter_add(0, (word_indices - 1).clamp(min=0), closing_terms)
    return Decoding(labels, totals.gather(0, word_indices).exp().clamp(max=1.0), log_marginals)


def _compute_potentials(emissions: Tensor) -> tuple[Tensor, Tensor]:
    shift = emissions.detach().amax(-1, keepdim=True)
    return (emissions - shift).exp(), shift[..., 0]


def _run_forward_backward(
    emissions: Tensor, transitions: Tensor, mask: Tensor, pass_messages: MessagePassing
) -> tuple[Tensor, Tensor]:
    """Return log alpha and log beta, up to a constant for each character. Beta includes the label's own emission."""
    is_begin, is_legal = build_label_masks(transitions)
    weights = transitions.exp() * is_legal
    potentials, _ = _compute_potentials(emissions)
    forward_messages, backward_messages = pass_messages(
        torch.stack([potentials, potentials.flip(0)], dim=1),
        torch.stack([weights, weights.T]),
        torch.stack([is_begin, torch.ones_like(is_begin)]),
        torch.stack([mask, mask.flip(0)], dim=1),
    ).unbind(1)
    return forward_messages.log(), emissions + backward_messages.flip(0).log()
