"""Train a model from a recipe: accelerate launch scripts/train.py RECIPE"""

import argparse

from hf_lac.training.recipe import read_recipe
from hf_lac.training.trainer import train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", help="a TOML file; see docs/training.md")
    parser.add_argument("--corpora", default="corpora", help="the directory that $corpora stands for")
    parser.add_argument("--runs", default="runs", help="the directory that $runs stands for, where results go")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="such as training.steps=100")
    arguments = parser.parse_args()
    try:
        recipe = read_recipe(arguments.recipe, {"corpora": arguments.corpora, "runs": arguments.runs}, arguments.set)
        print(f"The model is in {train(recipe)}")
    except (ValueError, OSError, FloatingPointError) as error:
        raise SystemExit(f"error: {error}") from None


if __name__ == "__main__":
    main()
