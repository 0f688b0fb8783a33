"""Learning on one and on two executors, and the sizes and times that a large job is made of.

python -m benchmarks.spark [ROWS]
python -m benchmarks.spark merges      # the log-loss of many partitions, as in merges.py
"""

import pickle
import sys
import tempfile
import time

import streamkde
import streamkde.spark
from benchmarks import merges, streams
from streamkde.spark import FAN_IN
from tools.spark import local_cluster

PARTITIONS, RUNS = 2, 2
SHARD_ROWS = 100_000


def timed(clock, function, *arguments):
    start = clock()
    return function(*arguments), clock() - start


def parts(rows):
    """CPU times in this process."""
    first, *others = (merges.fitted(rows[part::FAN_IN][:SHARD_ROWS]) for part in range(FAN_IN))
    _, learning = timed(time.process_time, merges.fitted, rows[:SHARD_ROWS])
    content, saving = timed(time.process_time, pickle.dumps, first)
    _, loading = timed(time.process_time, pickle.loads, content)
    streamkde.merge([first, others[0]])  # compiles
    _, merging = timed(time.process_time, streamkde.merge, [first, *others])
    print(
        f"A row: {learning / SHARD_ROWS * 1e6:.1f} us. A model: {len(content) / 1e6:.1f} MB, "
        f"{saving:.2f} s to write, {loading:.2f} s to read. Merging {FAN_IN}: {merging:.2f} s."
    )


def partitioned(spark, folder, rows, shard):
    """A DataFrame with a partition for each shard."""
    for name, each in rows.groupby(shard):
        each.to_parquet(f"{folder}/{name}.parquet", index=False)
    spark.conf.set("spark.sql.files.maxPartitionBytes", 2**40)
    spark.conf.set("spark.sql.files.openCostInBytes", 2**40)
    return spark.read.parquet(folder)


def on_spark(rows, executors):
    """The model, and the seconds of each run."""
    with local_cluster(executors) as spark, tempfile.TemporaryDirectory() as folder:
        df = partitioned(spark, folder, rows, merges.shard_of(rows, "at random", PARTITIONS))
        streamkde.spark.fit(df.sample(0.05, seed=0), "label")  # starts the workers
        runs = [timed(time.perf_counter, streamkde.spark.fit, df, "label") for _ in range(RUNS)]
    return runs[0][0], [seconds for _, seconds in runs]


def speed(count=3_000_000):
    frame = streams.visits(int(count) + merges.TEST_ROWS)
    test, rows = frame[: merges.TEST_ROWS], frame[merges.TEST_ROWS :]
    parts(rows)
    model, seconds = timed(time.perf_counter, merges.fitted, rows)
    one_pass = merges.log_loss(model, test)
    print(f"One pass without Spark: {seconds:.1f} s.")
    for executors in (1, 2):
        model, runs = on_spark(rows, executors)
        times, ratio = ", ".join(f"{s:.1f}" for s in runs), merges.log_loss(model, test) / one_pass
        print(f"Executors: {executors}. {times} s, log-loss {ratio:.3f} of one pass's.", flush=True)


def quality():
    def fitted(rows, shard):
        with tempfile.TemporaryDirectory() as folder:
            return streamkde.spark.fit(partitioned(spark, folder, rows, shard), "label")

    with local_cluster(2) as spark:
        merges.print_table(merges.long_streams(), merges.MERGES[:3], fitted)
        merges.print_table(merges.long_streams(800_000), merges.MERGES[3:], fitted)


if __name__ == "__main__":
    quality() if sys.argv[1:] == ["merges"] else speed(*sys.argv[1:])
