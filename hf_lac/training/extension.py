"""Extending a model with new tags, characters or embedding columns, without changing its answers."""

from collections.abc import Iterable

import torch
from torch import nn
from transformers import AutoModel, AutoTokenizer

from ..core.characters import UNKNOWN_ID
from ..core.tags import build_transition_mask
from ..model.modeling_lac import LacModel
from ..model.tokenization_lac import LacTokenizer
from .vocabulary import add_character_variants, fold_character

_EMBEDDING_STANDARD_DEVIATION = 0.4
_NEW_TAG_PENALTY = 6.0


@torch.no_grad()
def add_tags(model: LacModel, required_tags: Iterable[str]) -> None:
    """A new tag starts as an unlikely copy of nz, and so already knows what a word looks like."""
    tags, head = model.config.tags, model.head
    new_tags, template = sorted(set(required_tags) - set(tags)), 2 * tags.index("nz")
    sources = torch.tensor([*range(2 * len(tags)), *[template, template + 1] * len(new_tags)])
    labels = torch.arange(len(sources))
    became_illegal = build_transition_mask(sources) & ~build_transition_mask(labels)
    transitions = head.transitions[sources][:, sources].masked_fill(became_illegal, head.transitions.min())
    head.weight, head.transitions = nn.Parameter(head.weight[sources]), nn.Parameter(transitions)
    head.bias = nn.Parameter(head.bias[sources] - _NEW_TAG_PENALTY * (labels >= 2 * len(tags)))
    model.config.set_tags((*tags, *new_tags))


@torch.no_grad()
def add_characters(model: LacModel, tokenizer: LacTokenizer, required_characters: list[str]) -> LacTokenizer:
    """A new character starts as a copy of the unknown one."""
    vocabulary, config = tokenizer.get_vocab(), model.config
    new_characters = [character for character in required_characters if character not in vocabulary]
    rows = add_character_variants(
        {character: row for row, character in enumerate(new_characters, config.embedding_rows)}
    )
    rows = {character: row for character, row in rows.items() if character not in vocabulary}
    weight = model.encoder.embedding.weight
    weight = torch.cat([weight, weight[model.row_of_id[UNKNOWN_ID]].expand(len(new_characters), -1)])
    model.encoder.embedding = nn.Embedding.from_pretrained(weight, freeze=False)
    model.row_of_id = torch.cat([model.row_of_id, torch.tensor(list(rows.values()), dtype=torch.long)])
    config.vocab_size, config.embedding_rows = len(model.row_of_id), len(weight)
    return LacTokenizer.from_characters([*sorted(vocabulary, key=vocabulary.__getitem__)[2:], *rows])


@torch.no_grad()
def widen_embedding(model: LacModel, tokenizer: LacTokenizer, size: int, source: str) -> None:
    """Fill the new columns from the pretrained model `source`. The first layer starts by ignoring them."""
    encoder, old_size = model.encoder, model.config.embedding_size
    embedding = nn.functional.pad(encoder.embedding.weight, (0, size - old_size))
    encoder.embedding = nn.Embedding.from_pretrained(embedding, freeze=False)
    weight = encoder.layers[0].input_weight
    inserted = weight.new_zeros(2, size - old_size, weight.shape[2])
    encoder.layers[0].input_weight = nn.Parameter(torch.cat([weight[:, :old_size], inserted, weight[:, old_size:]], 1))
    model.config.embedding_size = size
    initialize_embedding(model, tokenizer, source, first_column=old_size)


@torch.no_grad()
def initialize_embedding(model: LacModel, tokenizer: LacTokenizer, source: str, first_column: int = 0) -> None:
    """From `first_column` on, copy the principal components of the embedding of the pretrained model `source`."""
    vocabulary, weight = AutoTokenizer.from_pretrained(source).get_vocab(), model.encoder.embedding.weight
    source_rows = {
        int(model.row_of_id[token_id]): vocabulary[token]
        for token, token_id in sorted(tokenizer.get_vocab().items())
        if len(token) == 1 and fold_character(token) == token and token in vocabulary
    }
    vectors = AutoModel.from_pretrained(source).get_input_embeddings().weight[list(source_rows.values())]
    vectors = vectors - vectors.mean(0)
    components = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[first_column : weight.shape[1]].T
    weight[list(source_rows), first_column:] = components * (_EMBEDDING_STANDARD_DEVIATION / components.std())
