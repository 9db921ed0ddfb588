"""The options that export.py and publish.py share."""

import argparse
from pathlib import Path

CARD_DIRECTORY = Path(__file__).resolve().parent.parent / "model_card"


def build_export_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", help="a model directory or a Hub id; by default the bundled model")
    parser.add_argument("--onnx", action="store_true", help="include model.onnx")
    parser.add_argument(
        "--test", action="append", default=[], metavar="FILE", help="labelled text to score for the card"
    )
    return parser
