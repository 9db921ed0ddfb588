"""Tag a Parquet directory's column `text` with Spark: python spark_job.py INPUT OUTPUT DICTIONARY

For a cluster, drop the `master` and `config` lines and use spark-submit; each worker needs hf-lac installed.
"""

import sys
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import SparkSession

from hf_lac import LAC

source, target, dictionary = sys.argv[1:]
spark = (
    SparkSession.builder.master("local[2]")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.ui.enabled", "false")
    .getOrCreate()
)
lac = LAC()
lac.load_customization(dictionary)
shared_lac = spark.sparkContext.broadcast(lac)  # sent to each worker once, with its dictionary


def tag_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        results = shared_lac.value.run(text or "" for text in batch["text"].to_pylist())
        for index, name in enumerate(["words", "tags"]):
            batch = batch.append_column(name, pa.array([pair[index] for pair in results], pa.list_(pa.string())))
        yield batch


texts = spark.read.parquet(source)
schema = texts.schema.toDDL() + ", words array<string>, tags array<string>"
texts.mapInArrow(tag_batches, schema).write.parquet(target)
spark.stop()
