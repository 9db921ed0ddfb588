"""Keyword extraction: the input of its kernels, and the fitted weights."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from ..analysis.segmentation import NormalizedDecoding, slice_text
from ..core.characters import get_code_points
from ..core.tags import TAGS, get_confident_tag
from .compilation import Floats, skip_dispatch
from .keyword_kernel import rank_phrases
from .phrase_kernel import Document

Keywords = list[tuple[str, float]]

WEIGHTS_PATH = Path(__file__).with_name("keyword_weights.safetensors")
_FUNCTION_TAGS = frozenset(["TIME", "t", "f", "m", "q", "d", "p", "c", "r", "u", "xc", "w"])
# Nouns and verbs that name no topic. Abstracts rarely use them, so the ranker cannot learn that.
_GENERIC_WORDS = frozenset(
    "时候 东西 事情 样子 地方 方面 感觉 觉得 知道 认为 表示 没有 可以 应该 "  # noqa: SIM905
    "星期 小时 分钟 本报 本报讯 通讯员 是 说".split()
)
_ID_BY_TAG = {tag: TAGS.index(get_confident_tag(tag)) for tag in TAGS}
_ADDED_TAG_ID = TAGS.index("nz")
_rank_phrases = skip_dispatch(rank_phrases)


def extract_keywords(
    decoding: NormalizedDecoding,
    weights: Floats,
    top_k: int | None,
    tags: Collection[str] | None,
    stop_words: Collection[str],
) -> Keywords:
    """See `LAC.keywords`."""
    # A stop word can span several words, so it can also be among the selected phrases.
    limit = len(decoding.text) if top_k is None else min(top_k + len(stop_words), len(decoding.text))
    spans = _rank_phrases(build_document(decoding, tags, stop_words), weights, limit)
    keywords = [(decoding.text[start:end], weight) for start, end, weight in spans]
    return [keyword for keyword in keywords if keyword[0] not in stop_words][:top_k]


def build_document(
    decoding: NormalizedDecoding, tags: Collection[str] | None = None, stop_words: Collection[str] = ()
) -> Document:
    ends, word_tags, _ = decoding.segmentation
    is_content = [
        (tag not in _FUNCTION_TAGS if tags is None else tag in tags)
        and word not in _GENERIC_WORDS
        and word not in stop_words
        for word, tag in zip(slice_text(decoding.text, ends), word_tags, strict=True)
    ]
    tag_ids = [_ID_BY_TAG.get(tag, _ADDED_TAG_ID) for tag in word_tags]
    return Document(
        get_code_points(decoding.text),
        np.array([0, *ends], np.int64),
        bytes(tag_ids),
        bytes(is_content),
    )


@cache
def load_keyword_weights() -> Floats:
    return safetensors.numpy.load_file(WEIGHTS_PATH)["weights"].astype(np.float32)
