"""Measure how closely `hf_lac.jieba` agrees with jieba, as F1 in percent with jieba's output as the reference."""

import argparse
from collections.abc import Callable, Hashable, Iterable
from types import ModuleType

import jieba
import jieba.posseg

import hf_lac.jieba
from hf_lac.core.files import read_lines

Extractor = Callable[[ModuleType, str], Iterable[Hashable]]


def extract_tagged_words(module: ModuleType, text: str) -> list[tuple[int, int, str]]:
    end = 0
    return [(end, end := end + len(word), flag) for word, flag in module.posseg.cut(text)]


EXTRACTORS: dict[str, Extractor] = {
    "cut": lambda module, text: module.tokenize(text),
    "cut_for_search": lambda module, text: module.tokenize(text, "search"),
    "posseg.cut": extract_tagged_words,
}


def compute_f1(extract: Extractor, texts: list[str]) -> float:
    actual, expected = (
        {(index, item) for index, text in enumerate(texts) for item in extract(module, text)}
        for module in (hf_lac.jieba, jieba)
    )
    return 200 * len(actual & expected) / (len(actual) + len(expected))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", help="a UTF-8 file with one text on each line")
    texts = list(read_lines(parser.parse_args().text))
    for name, extract in EXTRACTORS.items():
        print(f"{name}\t{compute_f1(extract, texts):.1f}")


if __name__ == "__main__":
    main()
