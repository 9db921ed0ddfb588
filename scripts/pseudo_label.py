"""Label raw text with a teacher, into Parquet shards. Run it again to resume."""

import argparse
from pathlib import Path

from hf_lac.distillation.pseudo_labels import pseudo_label
from hf_lac.distillation.shard_inputs import LabellingJob
from hf_lac.training.recipe import validate_settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    add = parser.add_argument
    add("inputs", nargs="+", help="text files, JSON Lines with a field text, or Parquet with a column text or words")
    add("--teacher", required=True, help="a model directory or a Hub id")
    add("--output", required=True, type=Path, help="the directory for the shards")
    add("--student", help="the model that selects sentences")
    add("--keep", type=float, help="label only this fraction, where the student is uncertain or disagrees")
    add("--fill", action="store_true", help="the inputs are labelled corpora: keep their labels, and complete them")
    add("--augment", type=int, metavar="N", help="the inputs are labelled: label N variations on each sentence")
    add("--name-templates", metavar="FILE", help="the TOML file that composes the names for --augment")
    add("--name-directory", metavar="DIRECTORY", help="the word lists that the templates name")
    add("--shard-characters", type=int)
    add("--max-shards", type=int)
    add("--int8", action="store_true", help="quantize the teacher, for speed on a CPU")
    add("--encoding")
    settings = vars(parser.parse_args())
    output_directory, max_shards = settings.pop("output"), settings.pop("max_shards", None)
    try:
        pseudo_label(validate_settings(LabellingJob, settings), output_directory, max_shards)
    except (ValueError, OSError) as error:
        raise SystemExit(f"error: {error}") from None


if __name__ == "__main__":
    main()
