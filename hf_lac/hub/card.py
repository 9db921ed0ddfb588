"""The model card, whose figures, examples and licence come from the weights that it describes."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import safetensors
from huggingface_hub import EvalResult, ModelCardData, SpaceCard

from ..analyzer import LAC
from ..core.files import StrPath
from ..core.model_directory import BUNDLED_MODEL_DIRECTORY, read_config
from ..core.tags import TAGS, parse_id2label

Results = dict[str, dict[str, float]]  # {metric: {test set: value}}

EXAMPLES = [
    "百度是一家高科技公司",
    "王小明去年从浙江大学毕业，现在在深圳研究《红楼梦》。",
    "臺北市政府今天宣布，捷運票價將調漲3.5%。",
]
_METRIC_NAMES = {
    "accuracy": "Accuracy",
    "word_f1": "Word F1",
    "crossing": "Crossing (lower is better)",
    "entity_f1": "Entity F1",
}
# The publisher of a derived model chooses its licence.
_LICENSE_METADATA_BY_ORIGIN: dict[str, dict[str, Any]] = {
    "bundled": {"license": "apache-2.0"},
    "research": {"license": "other", "license_name": "research-only"},
    "derived": {},
}


def render_card(model_directory: Path, card_directory: Path, repo_id: str, test_files: Sequence[StrPath]) -> str:
    lac, config, origin = LAC(model_directory), read_config(model_directory), _classify_origin(model_directory)
    record = json.loads((card_directory / "results.json").read_bytes())
    public_results = record["results"] if record["weights"] == compute_tensor_digest(model_directory) else {}
    user_results = _score_files(lac, test_files) if test_files else {}
    examples = [" ".join(f"{word.text}/{word.tag}" for word in words) for words in lac.analyze(EXAMPLES)]
    evaluations = [
        EvalResult("token-classification", name, name, metric, round(value, 2), metric_name=_METRIC_NAMES[metric])
        for results in (public_results, user_results)
        for metric, values in results.items()
        for name, value in values.items()
        if name != "mean"
    ]
    metadata = ModelCardData(
        language="zh",
        library_name="transformers",
        pipeline_tag="token-classification",
        tags=["chinese-word-segmentation", "part-of-speech", "named-entity-recognition"],
        model_name=repo_id.rpartition("/")[2],
        eval_results=evaluations or None,
        # The Hub's schema for a widget's output has no form with spans.
        widget=[{"text": text, "output": {"text": example}} for text, example in zip(EXAMPLES, examples, strict=True)],
        **_LICENSE_METADATA_BY_ORIGIN[origin],
    )
    return _load_template(card_directory, "template.md").render(
        metadata=metadata.to_yaml(),
        repo_id=repo_id,
        config=config,
        origin=origin,
        has_auxiliary_heads=config.get("auxiliary_heads", False),
        has_bigrams=bool(config.get("bigram_buckets")),
        megabytes=(model_directory / "model.safetensors").stat().st_size / 1e6,
        added_tags=parse_id2label(config["id2label"])[len(TAGS) :],
        examples=examples,
        comparison=comparison_table(public_results, card_directory) if public_results else "",
        user_results=[(_METRIC_NAMES[metric], *pair) for metric, row in user_results.items() for pair in row.items()],
    )


def render_space_card(model_directory: Path, card_directory: Path) -> str:
    origin, card = _classify_origin(model_directory), SpaceCard.load(card_directory / "space.md")
    card.data.license = _LICENSE_METADATA_BY_ORIGIN[origin].get("license")
    return f"{card}\n{_load_template(card_directory, 'license.md').render(origin=origin)}"


def comparison_table(results: Results, card_directory: Path) -> str:
    """Return a Markdown table of `results` beside the peers', with the best of each row in bold."""
    peers: dict[str, Results] = json.loads((card_directory / "peers.json").read_bytes())
    rows = [["Metric", "Test set", *peers, "hf-lac"], ["---", "---", *["--:"] * (len(peers) + 1)]]
    for metric, values in results.items():
        for name, value in values.items():
            figures = [*(peer[metric][name] for peer in peers.values()), round(value, 1)]
            best = min(figures) if metric == "crossing" else max(figures)
            cells = [f"**{figure:.1f}**" if figure == best else f"{figure:.1f}" for figure in figures]
            rows.append([_METRIC_NAMES[metric] if name == next(iter(values)) else "", name, *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def record_results(results: Results, model_directory: Path, card_directory: Path) -> None:
    rounded = {metric: {name: round(value, 6) for name, value in row.items()} for metric, row in results.items()}
    record = {"weights": compute_tensor_digest(model_directory), "results": rounded}
    (card_directory / "results.json").write_text(json.dumps(record, indent=2) + "\n")


def compute_tensor_digest(model_directory: Path) -> str:
    """Unlike a digest of the files, this one survives saving the model again with other library versions."""
    path, digest = model_directory / "model.safetensors", hashlib.sha256()
    try:
        tensors = dict(safetensors.deserialize(path.read_bytes()))
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    for name in sorted(tensors):
        digest.update(tensors[name]["data"])
    return digest.hexdigest()


def _classify_origin(model_directory: Path) -> str:
    config = read_config(model_directory)
    if config["format_version"] == 1 or config.get("research_only"):
        return "research"
    is_bundled = compute_tensor_digest(model_directory) == compute_tensor_digest(BUNDLED_MODEL_DIRECTORY)
    return "bundled" if is_bundled else "derived"


def _load_template(card_directory: Path, name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(card_directory)
    return jinja2.Environment(loader=loader, undefined=jinja2.StrictUndefined, trim_blocks=True).get_template(name)


def _score_files(lac: LAC, paths: Sequence[StrPath]) -> Results:
    from ..corpora.readers import read_sentences  # these need the [train] extra, which a plain export does not
    from ..corpora.source import Source
    from ..evaluation.report import build_report

    results: Results = {}
    for path in paths:
        scores = build_report(lac.analyze, list(read_sentences(Source(path=str(path)))))["scores"]
        for metric in (metric for metric in _METRIC_NAMES if metric in scores):
            results.setdefault(metric, {})[Path(path).stem] = scores[metric]
    return results
