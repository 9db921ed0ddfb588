"""Tag a Parquet directory's column `text` on two cores: python datasets_map.py INPUT OUTPUT"""

import sys

import datasets

from hf_lac import LAC


def tag_batch(batch: dict[str, list[str]], lac: LAC) -> dict[str, list[list[str]]]:
    results = lac.run(text or "" for text in batch["text"])
    return {"words": [words for words, _ in results], "tags": [tags for _, tags in results]}


if __name__ == "__main__":
    texts = datasets.Dataset.from_parquet(f"{sys.argv[1]}/*.parquet")
    strings = datasets.List(datasets.Value("string"))
    features = datasets.Features(texts.features, words=strings, tags=strings)
    tagged = texts.map(tag_batch, batched=True, num_proc=2, features=features, fn_kwargs={"lac": LAC()})
    tagged.to_parquet(sys.argv[2])
