"""The model that a run starts from: new, saved, or saved and extended."""

from collections.abc import Sequence
from pathlib import Path

import torch

from ..core.files import StrPath
from ..core.model_directory import find_model, read_config
from ..core.tags import TAGS, parse_id2label
from ..corpora.store import StoredCorpus
from ..corpora.tag_constraint import parse_tag_constraint
from ..model.configuration_lac import LacConfig
from ..model.modeling_lac import LacModel
from ..model.tokenization_lac import LacTokenizer
from .extension import add_characters, add_tags, initialize_embedding, widen_embedding
from .recipe import ModelSettings
from .teacher import TeacherConfig, TeacherModel, build_teacher, configure_teacher
from .vocabulary import add_character_variants, find_frequent_characters

_CONFIG_SETTINGS = {"embedding_size", "hidden_size", "num_hidden_layers", "bigram_buckets", "bigram_size"}


def load_model(model_path: StrPath | None) -> tuple[LacModel, LacTokenizer]:
    """Load a student or a teacher in float32 with the installed classes; the code in its directory is not run."""
    directory = find_model(model_path)
    model_class = TeacherModel if read_config(directory).get("model_type") == TeacherConfig.model_type else LacModel
    return model_class.from_pretrained(directory, dtype=torch.float32), LacTokenizer.from_pretrained(directory)


def find_start_directory(settings: ModelSettings) -> Path:
    return find_model(None if settings.start == "bundled" else settings.start)


def get_known_tags(settings: ModelSettings) -> tuple[str, ...] | None:
    """Return the tags that the corpora may use, or None if they may add any."""
    if settings.extend:
        return None
    return parse_id2label(read_config(find_start_directory(settings))["id2label"]) if settings.start else TAGS


def build_starting_model(settings: ModelSettings, corpora: Sequence[StoredCorpus]) -> tuple[LacModel, LacTokenizer]:
    if settings.start:
        model, tokenizer = load_model(find_start_directory(settings))
        if settings.embeddings_from and settings.embedding_size > model.config.embedding_size:
            widen_embedding(model, tokenizer, settings.embedding_size, settings.embeddings_from)
    elif settings.bert:
        model, tokenizer = build_teacher(settings)
    else:
        model, tokenizer = _build_student(settings, find_frequent_characters(corpora, settings.min_character_count))
    if settings.extend:
        entries = (
            entry for corpus in corpora for entry in corpus.entries if not entry.isdigit()
        )  # no importance level
        add_tags(model, (tag for entry in entries for tag in parse_tag_constraint(entry).tags))
    if isinstance(model, TeacherModel):
        configure_teacher(model, settings)
    else:
        model.config.dropout = model.encoder.dropout = settings.dropout
        if settings.extend:
            tokenizer = add_characters(model, tokenizer, find_frequent_characters(corpora, 1))
    return model.eval(), tokenizer


def _build_student(settings: ModelSettings, characters: list[str]) -> tuple[LacModel, LacTokenizer]:
    rows = add_character_variants({character: row for row, character in enumerate(characters, 2)})
    config = LacConfig(
        vocab_size=len(rows) + 2,
        embedding_rows=len(characters) + 2,
        auxiliary_heads=settings.auxiliary_heads,
        **settings.model_dump(include=_CONFIG_SETTINGS),
    )
    model, tokenizer = LacModel(config), LacTokenizer.from_characters(rows)
    model.row_of_id[2:] = torch.tensor(list(rows.values()))
    if settings.embeddings_from:
        initialize_embedding(model, tokenizer, settings.embeddings_from)
    return model, tokenizer
