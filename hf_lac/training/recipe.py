"""The settings of a training run. The defaults are the method's; docs/training.md describes each setting."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Template
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from ..core.files import InputError, StrPath, read_lines
from ..corpora.source import Source

# General sentences, written by a model for this project, on which a fine-tuned model keeps its former answers.
REHEARSAL_PATH = Path(__file__).with_name("rehearsal.txt")

Fraction = Annotated[float, Field(ge=0, le=1)]
FractionBelowOne = Annotated[float, Field(ge=0, lt=1)]
NonNegativeFloat = Annotated[float, Field(ge=0)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class CorpusSettings(Source):
    share: PositiveInt = 1
    hold_out: NonNegativeInt = 0
    human: bool = False
    head: Literal["labels", "fine", "importance"] = "labels"
    standard: str = ""
    fill: bool = False
    variations: NonNegativeInt = 0

    @property
    def is_rehearsal(self) -> bool:
        return self.path == str(REHEARSAL_PATH)


class ModelSettings(Settings):
    start: str = ""
    extend: bool = False
    embedding_size: PositiveInt = 128
    hidden_size: PositiveInt = 256
    num_hidden_layers: PositiveInt = 2
    bigram_buckets: NonNegativeInt = 0
    bigram_size: PositiveInt = 32
    auxiliary_heads: bool = False
    embeddings_from: str = ""
    min_character_count: PositiveInt = 2
    bert: str = ""
    frozen_layers: NonNegativeInt = 0
    dropout: FractionBelowOne = 0.0


class TrainingSettings(Settings):
    steps: NonNegativeInt = 0
    epochs: PositiveInt = 1
    min_steps: NonNegativeInt = 1
    seed: NonNegativeInt = 0
    batch_lines: PositiveInt = 250
    batch_characters: NonNegativeInt = 0
    max_length: PositiveInt = 128
    optimizer: Literal["sgd", "adamw"] = "sgd"
    learning_rate: NonNegativeFloat = 1e-3
    embedding_rate: NonNegativeFloat = 5e-3
    head_rate: NonNegativeFloat = 0.0
    bigram_rate: NonNegativeFloat = 0.0
    weight_decay: NonNegativeFloat = 0.0
    max_gradient_norm: NonNegativeFloat = 0.0
    warmup_steps: NonNegativeInt = 0
    decay_share: Fraction = 0.0
    mixed_precision: bool = False
    compile: bool = False
    name_swaps: Fraction = 0.0
    name_margin: float = 0.0
    unknown_characters: FractionBelowOne = 0.0
    masked_characters: FractionBelowOne = 0.0
    crf_pass_every: NonNegativeInt = 0
    evaluate_every: PositiveInt = 1000
    development_lines: PositiveInt = 5000
    patience: NonNegativeInt = 0
    checkpoint_every: PositiveInt = 200


class Recipe(Settings):
    output: str
    corpora: Annotated[list[CorpusSettings], Field(min_length=1)]
    development: list[Source] = []
    name_templates: str = ""
    name_directory: str = ""
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()

    @model_validator(mode="after")
    def validate_combination(self) -> Self:
        model, training = self.model, self.training
        if training.crf_pass_every and not any(corpus.human for corpus in self.corpora):
            raise ValueError("crf_pass_every needs a corpus with human = true")
        raw_sources = [*self.development, *(corpus for corpus in self.corpora if not corpus.fill)]
        raw_paths = [source.path for source in raw_sources if source.format == "text"]
        if raw_paths and not training.masked_characters:
            raise ValueError(f'{raw_paths[0]}: format = "text" has no labels to learn from or to score against')
        if training.masked_characters and not model.bert:
            raise ValueError("masked_characters needs model.bert")
        if model.bigram_buckets and not model.start and not training.bigram_rate:
            raise ValueError("a new model with bigram_buckets needs a bigram_rate above 0")
        return self


def validate_settings[Section: BaseModel](section: type[Section], values: Mapping[str, Any]) -> Section:
    """Build `section` from `values`, or raise an InputError with one clause for each invalid setting."""
    try:
        return section.model_validate(values)
    except ValidationError as error:
        raise InputError("; ".join(map(_describe_error, error.errors()))) from None


def read_recipe(path: StrPath, variables: Mapping[str, str], overrides: Iterable[str] = ()) -> Recipe:
    """`variables` replace `$name` in strings; an override is a line of TOML, such as `training.steps=100`."""
    variables = {"rehearsal": str(REHEARSAL_PATH), "recipes": str(Path(path).parent), **variables}
    try:
        values: dict[str, Any] = {"output": f"$runs/{Path(path).stem}"} | tomllib.loads("\n".join(read_lines(path)))
        for override in overrides:
            for key, value in tomllib.loads(override).items():
                values[key] = values.get(key, {}) | value if isinstance(value, dict) else value
        return validate_settings(Recipe, _substitute_variables(values, variables))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: {error}") from None


def _substitute_variables(value: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _substitute_variables(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_substitute_variables(item, variables) for item in value]
    return Template(value).safe_substitute(variables) if isinstance(value, str) else value


def _describe_error(error: Mapping[str, Any]) -> str:
    name = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"unknown setting {name!r}"
    if error["type"] == "missing":
        return f"the setting {name!r} is missing"
    return f"{name} = {error['input']!r}: {error['msg']}" if name else str(error["ctx"]["error"])
