"""The rate and the latency of `streamkde consume`, against a broker on this machine.

Each loop is a process of its own, with the same client settings and the same records. Rates come
from the timestamps of the output records, after a warm-up.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kafka import TopicPartition
from river.datasets import synth

from streamkde.kafka import Cluster, produce
from streamkde.kafka.client import Topics, read_range
from streamkde.kafka.client.config import DEFAULTS
from tools.broker import Broker

WARM_UP = 10_000  # records
FOREST_RECORDS = 30_000
LATENCY_RATE = 1_000
LATENCY_RECORDS = 30_000
LATENCY_WARM_UP = 2_000
STREAMS = {
    "agrawal": lambda: synth.Agrawal(classification_function=2, perturbation=0.05, seed=0),
    "waveform": lambda: synth.Waveform(seed=0),
}


def rows(stream: str, count: int) -> Iterator[dict]:
    for x, y in itertools.islice(STREAMS[stream](), count):
        yield {**{str(name): round(value, 4) for name, value in x.items()}, "label": y}


class Bench:
    def __init__(self, address: str, topics: Topics, folder: Path) -> None:
        self.address, self.cluster = address, Cluster(address)
        self.topics, self.folder = topics, folder
        self._names = (f"topic-{number}" for number in itertools.count())

    def new_topic(self) -> str:
        name = next(self._names)
        self.topics.ensure(name, 1)
        return name

    def consume(self, source: str, sink: str) -> list[str]:
        command = [sys.executable, "-m", "streamkde", "consume", "--target", "label"]
        command += ["--bootstrap-servers", self.address, "--topic", source, "--output", sink]
        return [*command, "--model", str(self.folder / sink)]

    def timestamps(self, topic: str) -> list[int]:
        partition = TopicPartition(topic, 0)
        end = self.topics.ends([partition])[partition]
        return [record.timestamp for record in read_range(self.cluster, partition, 0, end)]

    def rate(self, loop: str, source: str, records: int) -> float:
        sink = self.new_topic()
        if loop == "consume":
            command = [*self.consume(source, sink), "--stop-at-end"]
        else:
            settings = json.dumps({**DEFAULTS, "bootstrap_servers": self.address})
            command = [sys.executable, "-m", "benchmarks.kafka_peers", loop, settings]
            command += [source, sink, str(records)]
        subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
        times = self.timestamps(sink)
        assert len(times) == records
        return 1000 * (records - WARM_UP) / (times[-1] - times[WARM_UP - 1])

    def latencies(self, stream: str) -> list[float]:
        """Milliseconds from the sending of a record to a `read_committed` reader's getting it."""
        source, sink = self.new_topic(), self.new_topic()
        learner = subprocess.Popen(self.consume(source, sink), stderr=subprocess.DEVNULL)
        try:
            produce(rows(stream, 1), self.cluster, source)
            with ThreadPoolExecutor() as thread, self.cluster.consumer(fetch_min_bytes=1) as reader:
                reader.assign([TopicPartition(sink, 0)])
                reader.seek_to_beginning()
                next(reader)  # the learner is up
                feed = rows(stream, LATENCY_RECORDS)
                thread.submit(produce, feed, self.cluster, source, rate=LATENCY_RATE)
                arrivals = [1000 * time.time() for _ in itertools.islice(reader, LATENCY_RECORDS)]
        finally:
            learner.terminate()
            learner.wait()
        pairs = zip(self.timestamps(source)[1:], arrivals, strict=True)
        return [arrived - sent for sent, arrived in pairs][LATENCY_WARM_UP:]


def report(bench: Bench, stream: str, records: int, rounds: int) -> None:
    source = bench.new_topic()
    produce(rows(stream, records), bench.cluster, source)
    sizes = {"copy": records, "forest": FOREST_RECORDS, "consume": records}
    runs = [{loop: bench.rate(loop, source, n) for loop, n in sizes.items()} for _ in range(rounds)]
    print(f"{stream}: median of {rounds} rounds (least to most)")
    for loop in sizes:
        print(f"  {loop:18}", spread([run[loop] for run in runs], ",.0f"), "records a second")
    for peer in ("copy", "forest"):
        print(f"  consume / {peer:8}", spread([run["consume"] / run[peer] for run in runs], ".2f"))
    percentiles = statistics.quantiles(bench.latencies(stream), n=100)
    median, tail = percentiles[49], percentiles[98]
    print(f"  latency at {LATENCY_RATE:,}/s: median {median:.0f} ms, 99th percentile {tail:.0f} ms")


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stream", choices=STREAMS, action="append")
    parser.add_argument("--records", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with (
        Broker() as broker,
        Cluster(broker.address).admin() as admin,
        tempfile.TemporaryDirectory() as folder,
    ):
        bench = Bench(broker.address, Topics(admin), Path(folder))
        for stream in options.stream or STREAMS:
            report(bench, stream, max(options.records, FOREST_RECORDS), options.rounds)


if __name__ == "__main__":
    main()
