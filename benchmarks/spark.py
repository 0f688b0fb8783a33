"""Learning on one and on two executors, and the sizes and times that a large job is made of.

python -m benchmarks.spark [ROWS]
"""

import pickle
import sys
import tempfile
import time

import streamkde
import streamkde.spark
from benchmarks import merges, streams
from tools.spark import local_cluster

PARTITIONS = 2
SHARD_ROWS = 100_000


def timed(clock, function, *arguments):
    start = clock()
    return function(*arguments), clock() - start


def parts(rows):
    """CPU times in this process."""
    shards = [rows[start : start + SHARD_ROWS] for start in (0, SHARD_ROWS)]
    first = merges.fitted(shards[0])
    second, learning = timed(time.process_time, merges.fitted, shards[1])
    first.merge(second)  # compiles
    content, saving = timed(time.process_time, pickle.dumps, second)
    _, loading = timed(time.process_time, pickle.loads, content)
    _, merging = timed(time.process_time, first.merge, second)
    print(
        f"A row: {learning / SHARD_ROWS * 1e6:.1f} us. A model: {len(content) / 1e6:.1f} MB, "
        f"{saving:.2f} s to write, {loading:.2f} s to read, {merging:.2f} s to merge."
    )


def on_spark(folder, executors):
    spark = local_cluster(executors)
    try:
        df = spark.read.parquet(folder).coalesce(PARTITIONS)
        streamkde.spark.fit(df.sample(0.05, seed=0), "label")  # starts the workers
        return timed(time.perf_counter, streamkde.spark.fit, df, "label")
    finally:
        spark.stop()


def main(count=2_000_000):
    frame = streams.visits(int(count) + merges.TEST_ROWS)
    test, rows = frame[: merges.TEST_ROWS], frame[merges.TEST_ROWS :]
    parts(rows)
    one_pass = merges.log_loss(merges.fitted(rows), test)
    with tempfile.TemporaryDirectory() as folder:
        for part in range(PARTITIONS):
            rows[part::PARTITIONS].to_parquet(f"{folder}/{part}.parquet", index=False)
        for executors in (1, 2):
            model, seconds = on_spark(folder, executors)
            ratio = merges.log_loss(model, test) / one_pass
            print(f"Executors: {executors}. {seconds:.1f} s, log-loss {ratio:.3f} of one pass's.")


if __name__ == "__main__":
    main(*sys.argv[1:])
