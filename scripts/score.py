"""Score a model on labelled files, or on a recipe's development data, and print JSON."""

import argparse
import json

from hf_lac import LAC, InputError
from hf_lac.corpora.readers import READERS, read_sentences
from hf_lac.corpora.sentence import Sentence
from hf_lac.corpora.source import Source
from hf_lac.evaluation.report import build_report


def main() -> None:
    arguments = build_parser().parse_args()
    try:
        references_by_name: dict[str, list[Sentence]] = {}
        for path in arguments.files:
            load_references = load_recipe_references if path.endswith(".toml") else load_file_references
            references_by_name |= load_references(path, arguments)
        analyze = LAC(arguments.model).analyze
        reports = {name: build_report(analyze, references) for name, references in references_by_name.items()}
    except (ValueError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
    rounded_reports = json.loads(json.dumps(reports), parse_float=lambda text: round(float(text), 3))
    print(json.dumps(rounded_reports, indent=2))


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", nargs="+", help="labelled text in any corpus format, or a recipe (.toml)")
    add("--model", help="a model directory or a Hub id; by default the bundled model")
    add("--format", default="", choices=sorted(READERS.keys() - {"text"}), help="by default detected from the file")
    add("--encoding", default="utf-8")
    add("--types", nargs="+", action="extend", default=[], type=parse_renaming, metavar="OLD=NEW", help="rename tags")
    add("--corpora", default="corpora", help="the value of $corpora in a recipe")
    add("--runs", default="runs", help="the value of $runs in a recipe")
    return parser


def parse_renaming(argument: str) -> tuple[str, str]:
    old_tag, separator, new_tag = argument.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{argument!r} is not OLD=NEW")
    return old_tag, new_tag


def load_file_references(path: str, arguments: argparse.Namespace) -> dict[str, list[Sentence]]:
    source = Source(path=path, format=arguments.format, encoding=arguments.encoding, types=dict(arguments.types))
    if references := list(read_sentences(source)):
        return {path: references}
    raise InputError(f"{path}: contains no labelled sentences")


def load_recipe_references(path: str, arguments: argparse.Namespace) -> dict[str, list[Sentence]]:
    # Imported here because training imports torch, which scoring a file does not need.
    from hf_lac.training.data import load_development_sets
    from hf_lac.training.recipe import read_recipe

    return load_development_sets(read_recipe(path, {"corpora": arguments.corpora, "runs": arguments.runs}))


if __name__ == "__main__":
    main()
