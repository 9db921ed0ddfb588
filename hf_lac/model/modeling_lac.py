from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, initialization
from transformers.utils import ModelOutput, can_return_tuple

from ..analysis.fine_words import analyze_fine_words
from ..analysis.lexicon import Lexicon
from ..analysis.segmentation import analyze_texts
from ..analysis.windows import WINDOW
from ..core.characters import UNKNOWN_ID
from ..core.tags import IMPORTANCE_LEVEL_COUNT, get_low_confidence_labels
from .configuration_lac import LacConfig
from .crf import Decoding, compute_negative_log_likelihood, decode
from .embeddings import BigramEmbedding
from .gru import BiGru
from .heads import CrfHead
from .pipeline_lac import LacPipeline  # noqa: F401 (save_pretrained copies only the files that are imported)
from .scan import allows_dynamic_shapes
from .torch_backend import TorchBackend

IGNORED_LABEL = -100


@dataclass
class LacOutput(ModelOutput):
    """The output of `LacModel.forward`. Shapes begin with (batch, time).

    Args:
        loss: The negative log-likelihood of `labels`, averaged over the characters.
        logits: Log-marginals, arranged so that their argmax is the decoded label. A training step does not
            decode, and gives the emissions here too.
        emissions: The linear layer's scores.
        fine_probabilities: The probability that a fine word begins at each character. None in a training step,
            and without auxiliary heads.
        importance_probabilities: The probability of each importance level from 0 to 3. None likewise.
        hidden_states: With `output_hidden_states`, the embeddings and then the output of each GRU layer.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    emissions: Tensor | None = None
    fine_probabilities: Tensor | None = None
    importance_probabilities: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class HeadOutputs(NamedTuple):
    emissions: Tensor
    auxiliary_probabilities: Tensor | None  # None without auxiliary heads


class GruEncoder(nn.Module):
    def __init__(self, config: LacConfig) -> None:
        super().__init__()
        self.dropout, self.output_size = config.dropout, 2 * config.hidden_size
        self.embedding = nn.Embedding(config.embedding_rows, config.embedding_size)
        self.bigram_embedding, input_size = None, config.embedding_size
        if config.bigram_buckets:
            self.bigram_embedding = BigramEmbedding(config.bigram_buckets, config.bigram_size)
            input_size += 2 * config.bigram_size
        input_sizes = [input_size] + [self.output_size] * (config.num_hidden_layers - 1)
        self.layers = nn.ModuleList(BiGru(size, config.hidden_size) for size in input_sizes)

    def forward(self, rows: Tensor, mask: Tensor) -> Tensor:
        """(time, batch) -> (time, batch, output)"""
        return self._apply_layers(*self._embed_rows(rows * mask), mask)[-1]

    def compute_hidden_states(self, rows: Tensor, mask: Tensor) -> list[Tensor]:
        """Return the embeddings, and then the output of each layer."""
        inputs, indices = self._embed_rows(rows * mask)
        return [inputs if indices is None else inputs[indices], *self._apply_layers(inputs, indices, mask)]

    def _apply_layers(self, states: Tensor, indices: Tensor | None, mask: Tensor) -> list[Tensor]:
        outputs = []
        for layer in self.layers:
            states, indices = self._apply_dropout(layer(states, mask, indices)), None
            outputs.append(states)
        return outputs

    def _embed_rows(self, rows: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the first layer's `inputs` and `indices`."""
        if self.bigram_embedding is not None:
            characters = self.embedding(rows)
            return torch.cat([characters, self.bigram_embedding(rows).to(characters.dtype)], dim=-1), None
        if not allows_dynamic_shapes(rows):
            return self.embedding(rows), None
        rows, indices = rows.unique(return_inverse=True)  # projecting each distinct character once saves much work
        return self.embedding(nn.functional.pad(rows, (0, -len(rows) % 128))), indices  # bfloat16 compiles each shape

    def _apply_dropout(self, states: Tensor) -> Tensor:
        if not (self.training and self.dropout):
            return states
        # One draw for a whole row costs far less than one for each character.
        return states * nn.functional.dropout(torch.ones_like(states[0]), self.dropout)


class LacModel(PreTrainedModel):
    """Character embedding, stacked bidirectional GRUs, a linear layer and a CRF."""

    config_class = LacConfig
    encoder_class: Any = GruEncoder
    initializer_range = 0.1
    window = WINDOW
    text_gap = 1
    cpu_batch_characters = 4096  # beyond it, padding and cache misses cost more than larger products save

    def __init__(self, config: LacConfig) -> None:
        config.set_tags(config.tags)  # from_pretrained assigns id2label and num_labels without validation
        super().__init__(config)
        self.row_of_id: Tensor
        self.register_buffer("row_of_id", self._build_identity_rows())
        self.encoder: Any = self.encoder_class(config)
        self.head = CrfHead(self.encoder.output_size, config.num_labels)
        if config.auxiliary_heads:
            self.fine_head = nn.Linear(self.encoder.output_size, 1)
            self.importance_head = nn.Linear(self.encoder.output_size, IMPORTANCE_LEVEL_COUNT)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        limit = self.initializer_range
        if isinstance(module, CrfHead):
            module.initialize_weights(limit)
        elif isinstance(module, nn.Embedding):
            initialization.uniform_(module.weight, -limit, limit)
        elif isinstance(module, nn.Linear):
            initialization.uniform_(module.weight, -limit, limit)
            initialization.zeros_(module.bias)
        elif isinstance(module, BiGru):
            for weight in (module.input_weight, module.gate_weight, module.candidate_weight):
                initialization.uniform_(weight, -limit, limit)
            initialization.zeros_(module.bias)
        elif isinstance(module, BigramEmbedding):
            initialization.zeros_(module.weight)
        elif module is self:
            initialization.copy_(self.row_of_id, self._build_identity_rows())

    def _build_identity_rows(self) -> Tensor:
        return torch.arange(self.config.vocab_size).clamp(max=self.config.embedding_rows - 1)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.encoder.embedding

    @torch.no_grad()
    def resize_token_embeddings(
        self, new_num_tokens: int | None = None, pad_to_multiple_of: int | None = None, mean_resizing: bool = True
    ) -> nn.Embedding:
        """Give each new token id its own row. It starts as a copy of the unknown token's, whatever `mean_resizing`."""
        config, embedding = self.config, self.get_input_embeddings()
        token_count = new_num_tokens or config.vocab_size
        token_count += -token_count % (pad_to_multiple_of or 1)
        added_count, row_count = max(token_count - config.vocab_size, 0), config.embedding_rows
        added_rows = torch.arange(row_count, row_count + added_count, device=self.device)
        added_vectors = embedding.weight[self.row_of_id[UNKNOWN_ID]].expand(added_count, -1)
        if added_count:
            embedding.weight = nn.Parameter(
                torch.cat([embedding.weight, added_vectors]), embedding.weight.requires_grad
            )
        self.row_of_id = torch.cat([self.row_of_id[:token_count], added_rows])
        config.vocab_size = token_count
        config.embedding_rows = embedding.num_embeddings = row_count + added_count
        return embedding

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
    ) -> LacOutput:
        """All tensors are (batch, time). A label of -100 marks an unannotated character."""
        mask = (torch.ones_like(input_ids) if attention_mask is None else attention_mask).T.bool()
        if not len(mask):
            empty = self.head.bias.new_zeros(*input_ids.shape, self.config.num_labels)
            return LacOutput(logits=empty, emissions=empty)
        outputs: dict[str, Any] = {}
        if self.config.output_hidden_states if output_hidden_states is None else output_hidden_states:
            hidden_states = self.encoder.compute_hidden_states(self.row_of_id[input_ids.T], mask)
            outputs["hidden_states"] = tuple(states.transpose(0, 1) for states in hidden_states)
            emissions, auxiliary = self.apply_heads(hidden_states[-1])
        else:
            emissions, auxiliary = self.compute_emissions(input_ids.T, mask)
        is_training_step = self.training and labels is not None
        if auxiliary is not None and not is_training_step:
            outputs |= split_auxiliary_probabilities(auxiliary.transpose(0, 1))
        loss = None if labels is None else self._compute_loss(emissions, mask, labels.T)
        logits = emissions if is_training_step else self._compute_logits(emissions, mask)
        return LacOutput(loss=loss, logits=logits.transpose(0, 1), emissions=emissions.transpose(0, 1), **outputs)

    def analyze(self, texts: str | Iterable[str], tokenizer: Any, *, fine: bool = False) -> list[Any]:
        """Return what `LAC.analyze` does: a list of `Word`s for a text, and a list of such lists for several."""
        analyze, backend = analyze_fine_words if fine else analyze_texts, TorchBackend(self, tokenizer.get_vocab())
        analyses = analyze(backend, Lexicon(), [texts] if isinstance(texts, str) else texts)
        results = [analysis.with_offsets() for analysis in analyses]
        return results[0] if isinstance(texts, str) else results

    def compute_emissions(self, input_ids: Tensor, mask: Tensor) -> HeadOutputs:
        """Run the encoder and all heads on (time, batch) tensors."""
        return self.apply_heads(self.compute_features(input_ids, mask))

    def apply_heads(self, features: Tensor) -> HeadOutputs:
        auxiliary = self.compute_auxiliary_probabilities(features) if self.config.auxiliary_heads else None
        return HeadOutputs(self.head(features), auxiliary)

    def compute_features(self, input_ids: Tensor, mask: Tensor) -> Tensor:
        """(time, batch) -> (time, batch, feature). Texts that share a row are `text_gap` padding tokens apart."""
        return self.encoder(self.row_of_id[input_ids], mask)

    def compute_auxiliary_probabilities(self, features: Tensor) -> Tensor:
        """(..., feature) -> (..., 5): that a fine word begins, then each importance level."""
        fine, importance = self.fine_head(features).float(), self.importance_head(features).float()
        return torch.cat([fine.sigmoid(), importance.softmax(-1)], dim=-1)

    def decode(self, emissions: Tensor, mask: Tensor) -> Decoding:
        """Constrained Viterbi over time-major emissions; entities with a low score get their low-confidence tags."""
        decoding = decode(emissions, self.head.transitions.float(), mask)
        labels, is_confident = decoding.labels, decoding.word_scores >= self.config.confidence_threshold
        return decoding._replace(labels=torch.where(is_confident, labels, get_low_confidence_labels(labels)))

    def _compute_loss(self, emissions: Tensor, mask: Tensor, labels: Tensor) -> Tensor:
        all_labels = torch.arange(self.config.num_labels, device=labels.device)
        allowed = (labels[..., None] == all_labels) | ((labels == IGNORED_LABEL) | ~mask)[..., None]
        losses = compute_negative_log_likelihood(emissions, self.head.transitions.float(), mask, allowed)
        return losses.sum() / mask.sum()

    def _compute_logits(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """Callers take an argmax for each character, which over plain marginals can be an illegal sequence."""
        labels, _, marginals = self.decode(emissions, mask)
        # A low-confidence label has the probability of its entity label.
        all_labels = torch.arange(self.config.num_labels, device=labels.device)
        is_decoded = (all_labels == labels[..., None]) | (get_low_confidence_labels(all_labels) == labels[..., None])
        decoded = marginals.masked_fill(~is_decoded, -torch.inf).logsumexp(-1, keepdim=True)
        alternatives = marginals.masked_fill(is_decoded, -1e4).minimum(decoded - 1e-3)
        return alternatives.scatter(-1, labels[..., None], decoded)


def split_auxiliary_probabilities(probabilities: Tensor) -> dict[str, Tensor]:
    """Name the columns of `compute_auxiliary_probabilities` as `LacOutput` and the ONNX graph do."""
    return {"fine_probabilities": probabilities[..., 0], "importance_probabilities": probabilities[..., 1:]}
