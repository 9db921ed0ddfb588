"""The teacher: BERT in place of the GRUs, under the same tokenizer, linear layer and CRF."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, pad
from transformers import AutoConfig, AutoTokenizer, BertConfig, BertForMaskedLM, BertModel

from ..core.characters import PAD_ID, UNKNOWN_ID
from ..model.configuration_lac import LacConfig
from ..model.modeling_lac import LacModel
from ..model.scan import shift_time
from ..model.tokenization_lac import LacTokenizer
from .recipe import ModelSettings, Recipe
from .vocabulary import add_character_variants, fold_character

# Chinese BERT has no curly quotes, dashes or spaces, and has seen the full-width forms of punctuation most.
_SUBSTITUTES = dict(zip("“”‘’—… ,!?:;()", "「」『』─⋯、，！？：；（）", strict=True))
_MASK_TOKEN_FRACTION = 0.85  # the other chosen characters stay visible, as all are in labelling


class TeacherConfig(LacConfig):
    model_type = "lac-teacher"

    bert: dict[str, Any] | None = None
    opening_row: int = 0
    closing_row: int = 0


class BertEncoder(nn.Module):
    def __init__(self, config: TeacherConfig) -> None:
        super().__init__()
        # On a CPU, fused attention gains little on sentences this short, and its backward pass is slow.
        attention = "sdpa" if torch.cuda.is_available() else "eager"
        self.bert = BertModel(BertConfig(**config.bert or {}, attn_implementation=attention), add_pooling_layer=False)
        self.opening_row, self.closing_row = config.opening_row, config.closing_row
        self.output_size = self.bert.config.hidden_size

    @property
    def embedding(self) -> nn.Module:
        return self.bert.get_input_embeddings()

    @property
    def layers(self) -> nn.ModuleList:
        return self.bert.encoder.layer

    def forward(self, rows: Tensor, mask: Tensor) -> Tensor:
        """(time, batch) -> (time, batch, output). The padding beside each text becomes its [CLS] and [SEP]."""
        rows, mask = pad(rows, (0, 0, 1, 1)), pad(mask, (0, 0, 1, 1))
        is_opening, is_closing = ~mask & shift_time(mask.flip(0)).flip(0), ~mask & shift_time(mask)
        rows = rows.masked_fill(is_opening, self.opening_row).masked_fill(is_closing, self.closing_row).T
        time = torch.arange(len(mask), device=mask.device)
        text_starts = (time * is_opening.T).cummax(1).values
        is_visible = (text_starts[:, :, None] == text_starts[:, None]) & (mask | is_opening | is_closing).T[:, None]
        states = self.bert.embeddings(rows, torch.zeros_like(rows), time - text_starts).contiguous()
        attention_mask = torch.where(is_visible[:, None], 0.0, -1e4).to(states.dtype)
        for layer in self.layers:
            states = layer(states, attention_mask)
        return states[:, 1:-1].transpose(0, 1)


class TeacherModel(LacModel):
    config_class = TeacherConfig
    encoder_class = BertEncoder
    initializer_range = 0.01
    window = 256
    text_gap = 2
    cpu_batch_characters = 512


class MaskedLanguageLoss(nn.Module):
    """Whole-word masked language modelling, which adapts BERT to the corpora's text."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        predictions = BertForMaskedLM.from_pretrained(recipe.model.bert).cls.predictions
        self.transform, self.bias = predictions.transform, predictions.bias
        self._mask_row = AutoTokenizer.from_pretrained(recipe.model.bert).mask_token_id
        self._fraction = recipe.training.masked_characters

    def forward(self, model: LacModel, input_ids: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features of the masked text, and the loss, scaled as if every character had been predicted."""
        rows, mask = model.row_of_id[input_ids], targets >= 0
        word_indices = (targets % 2 == 0).cumsum(0) % len(targets)
        priorities = torch.rand(mask.shape, device=mask.device).gather(0, word_indices) + mask
        cells = priorities.flatten().topk(max(round(self._fraction * mask.numel()), 1)).indices  # one shape
        originals, is_hidden = rows.flatten()[cells], torch.rand(cells.shape, device=mask.device) < _MASK_TOKEN_FRACTION
        masked_rows = rows.flatten().scatter(0, cells, originals.masked_fill(is_hidden, self._mask_row))
        features = model.encoder(masked_rows.view_as(rows), mask)
        states = self.transform(features.flatten(0, 1).index_select(0, cells))
        losses = cross_entropy(linear(states, model.encoder.embedding.weight, self.bias), originals, reduction="none")
        return features, (losses * mask.flatten()[cells]).sum() / self._fraction


def build_teacher(settings: ModelSettings) -> tuple[TeacherModel, LacTokenizer]:
    """The lower `num_hidden_layers` layers of a pretrained BERT."""
    bert_tokenizer = AutoTokenizer.from_pretrained(settings.bert)
    vocabulary = bert_tokenizer.get_vocab()
    rows = {
        token: row for token, row in sorted(vocabulary.items()) if len(token) == 1 and fold_character(token) == token
    }
    rows |= {character: vocabulary[token] for character, token in _SUBSTITUTES.items() if token in vocabulary}
    rows = add_character_variants(rows)
    bert_config = AutoConfig.from_pretrained(settings.bert, num_hidden_layers=settings.num_hidden_layers)
    bert_config.hidden_dropout_prob, bert_config.attention_probs_dropout_prob = settings.dropout, 0.0
    config = TeacherConfig(
        vocab_size=len(rows) + 2,
        embedding_rows=bert_config.vocab_size,
        auxiliary_heads=settings.auxiliary_heads,
        bert=bert_config.to_diff_dict(),
        opening_row=bert_tokenizer.cls_token_id,
        closing_row=bert_tokenizer.sep_token_id,
    )
    model = TeacherModel(config)
    pretrained = BertModel.from_pretrained(settings.bert, config=bert_config, add_pooling_layer=False)
    model.encoder.bert.load_state_dict(pretrained.state_dict())
    model.row_of_id[PAD_ID], model.row_of_id[UNKNOWN_ID] = bert_tokenizer.pad_token_id, bert_tokenizer.unk_token_id
    model.row_of_id[2:] = torch.tensor(list(rows.values()))
    return model, LacTokenizer.from_characters(rows)


def configure_teacher(model: TeacherModel, settings: ModelSettings) -> None:
    """Apply `dropout` and `frozen_layers`."""
    for name, module in model.encoder.named_modules():
        if isinstance(module, nn.Dropout) and not name.endswith("self.dropout"):  # attention dropout is slow
            module.p = settings.dropout
    if settings.frozen_layers:
        for module in (model.encoder.bert.embeddings, *model.encoder.layers[: settings.frozen_layers]):
            module.requires_grad_(False)
