"""The twelve public test sets on which the docs compare analyzers; docs/accuracy.md lists their sources."""

from collections.abc import Mapping
from pathlib import Path
from statistics import mean

from ..corpora.readers import read_sentences
from ..corpora.sentence import Sentence
from ..corpora.source import OUTSIDE, Source
from ..corpora.tag_constraint import ANY_TAG, parse_tag_constraint
from .report import Analyze, convert_to_sentences
from .scores import score

_CLUENER_TYPES = (
    {"name": "PER"}
    | dict.fromkeys(["company", "government", "organization"], "ORG")
    | dict.fromkeys(["book", "movie", "game"], "nw")
    | dict.fromkeys(["address", "scene", "position"], OUTSIDE)
)
_WEIBO_TYPES = {"PER.NAM": "PER", "LOC.NAM": "LOC", "GPE.NAM": "LOC", "ORG.NAM": "ORG"} | dict.fromkeys(
    ["PER.NOM", "LOC.NOM", "GPE.NOM", "ORG.NOM"], OUTSIDE
)
_WORD_METRICS = ("word_f1", "crossing")
_SOURCES_BY_METRICS: Mapping[tuple[str, ...], list[Source]] = {
    ("accuracy",): [
        Source(path="peoples_daily_1998.txt", format="pku"),
        Source(path="baidu_samples.tsv", format="baidu"),
    ],
    _WORD_METRICS: [
        Source(path="sighan_pku.txt", format="words"),
        Source(path="sighan_msr.txt", format="words"),
        Source(path="ud_gsdsimp.conllu"),
        Source(path="ud_gsd_traditional.conllu"),
        Source(path="zhuxian.txt", format="word_tag"),
    ],
    ("entity_f1",): [
        Source(path="msra_ner.bio"),
        Source(path="uner_gsdsimp.iob2"),
        Source(path="cluener.jsonl", types=_CLUENER_TYPES),
        Source(path="weibo_ner.bio", types=_WEIBO_TYPES),
        Source(path="youku_ner.bio", types={"TELEVISION": "nw", "MISC": OUTSIDE}),
    ],
}


def score_public_sets(analyze: Analyze, corpus_directory: Path) -> dict[str, dict[str, float]]:
    """Return {metric: {set: value}}, with the mean over the segmentation sets and over the entity sets."""
    results: dict[str, dict[str, float]] = {}
    for metrics, sources in _SOURCES_BY_METRICS.items():
        for source in sources:
            sentences = read_sentences(source.model_copy(update={"path": str(corpus_directory / source.path)}))
            references = list(map(_relax_alternatives, sentences))
            scores = score(convert_to_sentences(analyze([reference.text for reference in references])), references)
            for metric in metrics:
                results.setdefault(metric, {})[Path(source.path).stem] = scores[metric]
    for metric in (*_WORD_METRICS, "entity_f1"):
        results[metric]["mean"] = mean(results[metric].values())
    return results


def _relax_alternatives(sentence: Sentence) -> Sentence:
    """Accept any tag where the corpus gives no part of speech: our list of alternatives would disfavour the peers."""
    constraints = map(parse_tag_constraint, sentence.tags)
    entries = [str(each) if each.is_outside or each.exact_tag else ANY_TAG for each in constraints]
    return sentence._replace(tags=entries)
