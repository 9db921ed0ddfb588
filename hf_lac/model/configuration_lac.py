from pathlib import Path
from typing import Any

from transformers import PreTrainedConfig

from ..core.characters import PAD_ID
from ..core.files import StrPath
from ..core.model_format import FORMAT_VERSION, check_format
from ..core.tags import TAGS, build_id2label, parse_id2label
from .remote_code import write_remote_code

_TASK = "token-classification"


class _CustomPipelines(dict[str, Any]):
    """Answers to the alias "ner" as well. A second key would make `pipeline(model=...)` demand a task."""

    def __contains__(self, task: object) -> bool:
        return task in (_TASK, "ner")

    def __missing__(self, task: str) -> Any:
        if task != "ner":
            raise KeyError(task)
        return self[_TASK]


class LacConfig(PreTrainedConfig):
    """The sizes of a Bi-GRU-CRF; the defaults are the method's.

    Args:
        vocab_size: Token ids, one for each known character.
        embedding_rows: Rows of the embedding. Characters that differ in width, case or script share one.
        embedding_size: Width of the embedding.
        hidden_size: GRU units in each direction.
        num_hidden_layers: Stacked bidirectional layers.
        bigram_buckets: Rows of the hashed character-bigram embedding; 0 for none.
        bigram_size: Width of the bigram embedding.
        auxiliary_heads: Whether the model also outputs fine word boundaries and importance levels.
        dropout: Fraction of each layer's outputs that training drops.
        confidence_threshold: A PER, LOC, ORG or TIME with a lower score comes out as nr, ns, nt or t.
        research_only: Whether the weights descend from a model of format 1, which learnt from research-only corpora.
    """

    model_type = "lac"
    keys_to_ignore_at_inference = ["emissions", "fine_probabilities", "importance_probabilities", "hidden_states"]  # noqa: RUF012

    vocab_size: int = 2
    embedding_rows: int = 2
    embedding_size: int = 128
    hidden_size: int = 256
    num_hidden_layers: int = 2
    bigram_buckets: int = 0
    bigram_size: int = 32
    auxiliary_heads: bool = False
    pad_token_id: int = PAD_ID
    dropout: float = 0.0
    confidence_threshold: float = 0.6
    research_only: bool = False
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        self.set_tags(self.tags if self.id2label else TAGS)
        super().__post_init__(**kwargs)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        """Every config file is loaded through this method, which upgrades it to the current format."""
        version = config_dict.get("format_version", FORMAT_VERSION)
        check_format(version)
        upgraded = config_dict | {"format_version": FORMAT_VERSION}
        if version == 1:
            upgraded["research_only"] = True
        if "custom_pipelines" in upgraded:
            upgraded["custom_pipelines"] = _build_custom_pipelines()
        return super().from_dict(upgraded, **kwargs)

    def save_pretrained(self, save_directory: StrPath, *args: Any, **kwargs: Any) -> None:
        """Also make `save_directory` loadable by the Auto classes. A teacher needs the installed package instead."""
        self.format_version = FORMAT_VERSION
        if self.model_type == LacConfig.model_type:
            self.auto_map = {
                "AutoConfig": "configuration_lac.LacConfig",
                "AutoModel": "modeling_lac.LacModel",
                "AutoModelForTokenClassification": "modeling_lac.LacModel",
            }
            self.custom_pipelines = _build_custom_pipelines()
            if __name__.startswith("hf_lac."):  # transformers copies the code of a class that it loaded remotely
                write_remote_code(Path(save_directory))
        super().save_pretrained(save_directory, *args, **kwargs)

    @property
    def tags(self) -> tuple[str, ...]:
        try:
            return parse_id2label(self.id2label)
        except ValueError as error:
            raise ValueError(
                f"{error}. To add a tag X, use LAC.train, which keeps what the model knows, or pass "
                'id2label=config.id2label | {n: "B-X", n + 1: "I-X"}, where n is config.num_labels, '
                "with ignore_mismatched_sizes=True"
            ) from None

    def set_tags(self, tags: tuple[str, ...]) -> None:
        self.id2label: dict[int, str] = build_id2label(tags)
        self.label2id = {label: index for index, label in self.id2label.items()}


def _build_custom_pipelines() -> _CustomPipelines:
    return _CustomPipelines({_TASK: {"impl": "pipeline_lac.LacPipeline", "pt": ["AutoModelForTokenClassification"]}})
