"""The handler for Hugging Face Inference Endpoints. It runs the engine, so the host's transformers does not matter."""

import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).with_name("runtime")))

from hf_lac import LAC

MAX_TEXTS, MAX_CHARACTERS = 1_000, 100_000


class EndpointHandler:
    def __init__(self, path: str = "") -> None:
        self._lac = LAC(path or Path(__file__).parent)
        self._lac.run("预热")  # compile before the first request

    def __call__(self, request: Any) -> list[Any]:
        """{"inputs": text or texts} -> words in the token-classification shape. The host turns errors into a 400."""
        inputs = request.get("inputs") if isinstance(request, dict) else None
        texts = [inputs] if isinstance(inputs, str) else inputs
        if not isinstance(texts, list):
            raise ValueError('expected {"inputs": "text"} or {"inputs": ["text", ...]}')
        if len(texts) > MAX_TEXTS:
            raise ValueError(f"{len(texts):,} texts are too many: send at most {MAX_TEXTS:,}")
        for index, text in enumerate(texts):
            if not isinstance(text, str):
                raise ValueError(f"inputs[{index}] is {type(text).__name__}, not a string")
        if (character_count := sum(map(len, texts))) > MAX_CHARACTERS:
            raise ValueError(f"{character_count:,} characters are too many: send at most {MAX_CHARACTERS:,}")
        ignored_labels = _parse_ignored_labels(request.get("parameters") or {})
        analyses = self._lac.analyze(texts)
        results = [[word.as_entity_group() for word in words if word.tag not in ignored_labels] for words in analyses]
        return results[0] if isinstance(inputs, str) else results


def _parse_ignored_labels(parameters: Any) -> set[str]:
    labels = (parameters.get("ignore_labels") or []) if isinstance(parameters, dict) else None
    if not (isinstance(labels, list) and all(isinstance(label, str) for label in labels)):
        raise ValueError('"parameters" must be an object, and its "ignore_labels" a list of tags')
    return set(labels)
