"""Score a model on the public test sets, and print the table beside Baidu's LAC and jieba."""

import argparse
from pathlib import Path

from hf_lac import LAC
from hf_lac.core.model_directory import find_model
from hf_lac.evaluation.public_sets import score_public_sets
from hf_lac.hub.card import comparison_table, record_results

CARD_DIRECTORY = Path(__file__).resolve().parent.parent / "model_card"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus_directory", type=Path, help="the test sets, named as in docs/accuracy.md")
    parser.add_argument("--model", help="a model directory or a Hub id; by default the bundled model")
    parser.add_argument("--record", action="store_true", help="save the results for the model card of these weights")
    arguments = parser.parse_args()
    try:
        results = score_public_sets(LAC(arguments.model).analyze, arguments.corpus_directory)
    except (ValueError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
    print(comparison_table(results, CARD_DIRECTORY))
    if arguments.record:
        record_results(results, find_model(arguments.model), CARD_DIRECTORY)


if __name__ == "__main__":
    main()
