"""Fit the keyword ranker on the words and tags of a model, and save its weights in the package.

Run it again after any change to the ranker's features. It needs scikit-learn.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from hf_lac.analysis.lexicon import Lexicon
from hf_lac.analysis.segmentation import NormalizedDecoding, decode_normalized
from hf_lac.core.files import write_atomically
from hf_lac.core.model_directory import find_model
from hf_lac.engine.backend import NumbaBackend
from hf_lac.engine.compilation import Floats
from hf_lac.engine.keyword_kernel import BUCKET_COUNT, compute_features
from hf_lac.engine.keywords import WEIGHTS_PATH, build_document, extract_keywords
from hf_lac.engine.phrase_kernel import find_candidates, get_word_range
from hf_lac.engine.weights import read_model

HELD_OUT_FRACTION = 0.2
L2_PENALTY = 10.0
NEGATIVE_STRIDE = 3  # of the phrases that are not keywords, one in this many is used
TOP_K = 5


class Example(NamedTuple):
    decoding: NormalizedDecoding
    keywords: set[str]  # only those that occur in the text


def read_examples(path: Path, model_path: str | None) -> list[Example]:
    records = [json.loads(line) for line in path.read_bytes().splitlines()]
    backend = NumbaBackend(read_model(find_model(model_path)))
    decodings = decode_normalized(backend, Lexicon(), (record["text"] for record in records), with_scores=False)
    return [
        Example(decoding, {keyword for keyword in record["keywords"] if keyword in record["text"]})
        for record, decoding in zip(records, decodings, strict=True)
    ]


def fit_weights(examples: list[Example]) -> Floats:
    bucket_rows, log_counts, labels = [], [], []
    for decoding, keywords in examples:
        document = build_document(decoding)
        candidates = find_candidates(document)
        features = compute_features(document, candidates)
        bucket_rows.append(features.buckets)
        log_counts.append(features.log_counts)
        offsets = document.offsets.tolist()
        for first, last in map(get_word_range.py_func, candidates.phrases.tolist()):
            labels.append(decoding.text[offsets[first] : offsets[last + 1]] in keywords)

    is_keyword = np.array(labels)
    is_used = is_keyword | (np.arange(len(labels)) % NEGATIVE_STRIDE == 0)
    buckets = np.concatenate(bucket_rows)[is_used]
    row_starts = np.arange(0, buckets.size + 1, buckets.shape[1])
    one_hot = sparse.csr_array((np.ones(buckets.size), buckets.ravel(), row_starts), (len(buckets), BUCKET_COUNT))
    matrix = sparse.hstack([one_hot, np.concatenate(log_counts)[is_used, None]], format="csr")
    model = LogisticRegression(alpha=L2_PENALTY, max_iter=300).fit(matrix, is_keyword[is_used])
    bias = model.intercept_ - np.log(NEGATIVE_STRIDE)
    return np.append(model.coef_, bias).astype(np.float32)


def compute_f1(examples: list[Example], weights: Floats) -> float:
    correct_count = expected_count = 0
    for decoding, keywords in examples:
        predicted = extract_keywords(decoding, weights, TOP_K, tags=None, stop_words=())
        correct_count += sum(phrase in keywords for phrase, _ in predicted)
        expected_count += len(keywords)
    return 200 * correct_count / (TOP_K * len(examples) + expected_count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help='JSON Lines with "text" and "keywords"')
    parser.add_argument("--model", help="a model directory or a Hub id; by default the bundled model")
    parser.add_argument("--output", type=Path, default=WEIGHTS_PATH)
    arguments = parser.parse_args()
    examples = read_examples(arguments.corpus, arguments.model)
    held_out_count = round(HELD_OUT_FRACTION * len(examples))
    f1 = compute_f1(examples[:held_out_count], fit_weights(examples[held_out_count:]))
    print(f"F1 of the top {TOP_K} on {held_out_count} held-out texts: {f1:.2f}")
    with write_atomically(arguments.output) as path:
        path.write_bytes(safetensors.numpy.save({"weights": fit_weights(examples).astype(np.float16)}))
    print(f"Saved the weights fitted on all {len(examples)} texts to {arguments.output}")


if __name__ == "__main__":
    main()
