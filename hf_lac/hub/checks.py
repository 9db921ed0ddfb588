"""Running an export as its users will: in a process that cannot import the installed package."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from ..analyzer import LAC
from ..core.files import StrPath
from ..core.model_directory import find_model
from ..core.words import Word
from ..model.modeling_lac import LacModel
from ..model.tokenization_lac import LacTokenizer
from .card import EXAMPLES

_TEXTS = [*EXAMPLES, "", "详见 https://example.com/docs 👍🏽"]
_PIPELINE_PROGRAM = """
import json, sys
sys.modules["hf_lac"] = None
from transformers import pipeline
analyze = pipeline("token-classification", sys.argv[1], trust_remote_code=True, device="cpu")
print(json.dumps([[[word["word"], word["entity_group"]] for word in words] for words in analyze(json.load(sys.stdin))]))
"""
_SPACE_PROGRAM = """
import json, sys
sys.path.insert(0, sys.argv[1])
import hf_lac
assert hf_lac.__file__.startswith(sys.argv[1])
print(json.dumps([[word[:2] for word in words] for words in hf_lac.LAC().analyze(json.load(sys.stdin))]))
"""


class CheckError(ValueError):
    """An export does not give the results of its model."""


def check_model(export_directory: Path, model_path: StrPath | None) -> None:
    model_directory = find_model(model_path)
    model, tokenizer = LacModel.from_pretrained(model_directory), LacTokenizer.from_pretrained(model_directory)
    _compare_output(_PIPELINE_PROGRAM, export_directory, model.analyze(_TEXTS, tokenizer))


def check_space(export_directory: Path, model_path: StrPath | None) -> None:
    _compare_output(_SPACE_PROGRAM, export_directory, LAC(model_path).analyze(_TEXTS))


def _compare_output(program: str, export_directory: Path, expected_analyses: list[list[Word]]) -> None:
    with tempfile.TemporaryDirectory() as cache_directory:
        cache_variables = dict.fromkeys(["HF_MODULES_CACHE", "NUMBA_CACHE_DIR"], cache_directory)
        process = subprocess.run(
            [sys.executable, "-c", program, str(export_directory.resolve())],
            input=json.dumps(_TEXTS),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=cache_directory,
            env=os.environ | cache_variables | {"HF_HUB_OFFLINE": "1"},
        )
    if process.returncode:
        raise CheckError(f"the export does not load:\n{process.stderr[-2000:]}")
    results = json.loads(process.stdout.splitlines()[-1])
    for text, actual, words in zip(_TEXTS, results, expected_analyses, strict=True):
        if actual != (expected := [[word.text, word.tag] for word in words]):
            raise CheckError(f"for {text!r} the export gives {actual}, and the model {expected}")
