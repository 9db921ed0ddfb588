from collections.abc import Iterable
from typing import Self

from tokenizers import Tokenizer, decoders, models
from transformers import TokenizersBackend

from ..core.characters import PAD, UNKNOWN


class LacTokenizer(TokenizersBackend):
    """One token for each code point, and no added special tokens."""

    model_input_names = ["input_ids", "attention_mask"]  # noqa: RUF012

    @classmethod
    def from_characters(cls, characters: Iterable[str]) -> Self:
        vocabulary = {token: token_id for token_id, token in enumerate([PAD, UNKNOWN, *characters])}
        # BPE without merges yields single characters; with split_special_tokens, so does a literal "[PAD]".
        backend = Tokenizer(models.BPE(vocabulary, merges=[], unk_token=UNKNOWN))
        backend.decoder = decoders.Fuse()
        tokenizer = cls(tokenizer_object=backend, pad_token=PAD, unk_token=UNKNOWN, split_special_tokens=True)
        tokenizer.init_kwargs["auto_map"] = {"AutoTokenizer": [None, "tokenization_lac.LacTokenizer"]}
        return tokenizer
