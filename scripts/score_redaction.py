"""Print the person recall and precision of redaction, beside jieba.posseg, on clean and laid-out text."""

import argparse
import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path

import jieba.posseg

from hf_lac.analysis.lexicon import Lexicon
from hf_lac.analysis.redaction import find_mentions
from hf_lac.core.model_directory import find_model
from hf_lac.corpora.readers import read_sentences
from hf_lac.corpora.sentence import Sentence
from hf_lac.corpora.source import Source
from hf_lac.engine.backend import NumbaBackend
from hf_lac.engine.weights import read_model

TEST_FILES = ("test/msra_ner.bio", "test/weibo_ner.bio", "test/uner_gsdsimp.iob2")
DEVELOPMENT_FILES = ("model_labelled/names.dev.jsonl", "train/cmner_weibo.dev.jsonl", "train/uner_gsdsimp.iob2")
WRAP_WIDTH = 14
HAN = re.compile("[\u4e00-\u9fff]")

Span = tuple[int, int]
FindPersons = Callable[[str], list[Span]]
# A layout returns the whitespace to insert at an offset, given the two characters around it.
Layout = Callable[[int, str], str]
LAYOUTS: dict[str, Layout] = {
    "clean": lambda offset, pair: "",
    "wrapped": lambda offset, pair: "\n" if offset % WRAP_WIDTH == 0 and len(HAN.findall(pair)) == 2 else "",
    "spaced out": lambda offset, pair: " " if HAN.search(pair) else "",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus_directory", type=Path, help=f"contains {', '.join(TEST_FILES)}")
    parser.add_argument("--model", help="a model directory or a Hub id; by default the bundled model")
    parser.add_argument("--development", action="store_true", help="score the files for choosing thresholds")
    arguments = parser.parse_args()
    backend, lexicon = NumbaBackend(read_model(find_model(arguments.model))), Lexicon()

    def find_redacted_persons(text: str) -> list[Span]:
        [(_, mentions)] = find_mentions(backend, lexicon, [text], ["PER"])
        return [(mention.start, mention.end) for mention in mentions]

    print("| Set | Layout | Recall | Precision | jieba.posseg recall | jieba.posseg precision |")
    print("|---|---|--:|--:|--:|--:|")
    for file_name in DEVELOPMENT_FILES if arguments.development else TEST_FILES:
        sentences = read_persons(arguments.corpus_directory / file_name)
        for layout_name, layout in LAYOUTS.items():
            examples = [apply_layout(sentence, layout) for sentence in sentences]
            scores = (*score_persons(find_redacted_persons, examples), *score_persons(find_jieba_persons, examples))
            print(f"| {Path(file_name).stem} | {layout_name} |", *(f"{score:.1f} |" for score in scores), flush=True)


def read_persons(path: Path) -> list[Sentence]:
    return list(read_sentences(Source(path=str(path), types={"PER.NAM": "PER"})))


def apply_layout(sentence: Sentence, layout: Layout) -> tuple[str, list[Span]]:
    """Return the laid-out text, and the spans of its persons."""
    text = sentence.text
    parts = [text[0], *(layout(index, text[index - 1 : index + 1]) + text[index] for index in range(1, len(text)))]
    ends = list(accumulate(map(len, parts)))
    return "".join(parts), [(ends[start] - 1, ends[end - 1]) for start, end in iterate_person_spans(sentence)]


def iterate_person_spans(sentence: Sentence) -> Iterator[Span]:
    for word, tag, end in zip(sentence.words, sentence.tags, accumulate(map(len, sentence.words)), strict=True):
        if tag == "PER":
            yield end - len(word), end


def find_jieba_persons(text: str) -> list[Span]:
    pairs = jieba.posseg.lcut(text)
    tags = ["PER" if pair.flag.startswith("nr") else pair.flag for pair in pairs]
    return list(iterate_person_spans(Sentence([pair.word for pair in pairs], tags)))


def score_persons(find_persons: FindPersons, examples: list[tuple[str, list[Span]]]) -> tuple[float, float]:
    """Return the percentage of persons that are masked completely, and of masked characters that are in a person."""
    person_count = masked_person_count = masked_character_count = correct_character_count = 0
    for text, person_spans in examples:
        masked_offsets = collect_offsets(text, find_persons(text))
        person_count += len(person_spans)
        masked_person_count += sum(collect_offsets(text, [span]) <= masked_offsets for span in person_spans)
        masked_character_count += len(masked_offsets)
        correct_character_count += len(masked_offsets & collect_offsets(text, person_spans))
    return 100 * masked_person_count / person_count, 100 * correct_character_count / max(masked_character_count, 1)


def collect_offsets(text: str, spans: list[Span]) -> set[int]:
    return {offset for start, end in spans for offset in range(start, end) if not text[offset].isspace()}


if __name__ == "__main__":
    main()
