"""The cost, the rate and the latency of `streamkde consume`, against a broker on this machine.

Each loop is a process of its own, with the same records. Its CPU time is what a long run takes
beyond a short one, so starting up does not count. Rates come from the output's timestamps.
"""

import argparse
import itertools
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from river.datasets import synth

from streamkde.kafka import Cluster, produce
from streamkde.kafka.client import Partition, Topics, read_range
from streamkde.kafka.client.config import DEFAULTS
from tools.broker import Broker
from tools.registry import schema_registry

WARM_UP = 10_000  # records
QUIX_RECORDS = 30_000
LATENCY_RATE = 1_000
LATENCY_RECORDS = 30_000
LATENCY_WARM_UP = 2_000


def rows(features: int, count: int) -> Iterator[dict]:
    stream = synth.RandomRBF(seed_model=0, seed_sample=0, n_features=features)
    for x, y in itertools.islice(stream, count):
        yield {**{f"x{name}": round(value, 4) for name, value in x.items()}, "label": y}


class Bench:
    def __init__(self, address: str, registry: str, topics: Topics, folder: Path, quix: str):
        self.address, self.registry, self.cluster = address, registry, Cluster(address)
        self.topics, self.folder, self.quix = topics, folder, quix
        self._names = (f"topic-{number}" for number in itertools.count())

    def new_topic(self) -> str:
        name = next(self._names)
        self.topics.ensure(name, 1, {"message.timestamp.type": "LogAppendTime"})
        return name

    def topic_of(self, records: list[dict], is_avro: bool) -> str:
        topic = self.new_topic()
        fields = [{"name": n, "type": "int" if n == "label" else "double"} for n in records[0]]
        schema = json.dumps({"type": "record", "name": "Row", "fields": fields})
        avro = AvroSerializer(SchemaRegistryClient({"url": self.registry}), schema)
        context = SerializationContext(topic, MessageField.VALUE)
        settings = {"bootstrap.servers": self.address, "queue.buffering.max.messages": 0}
        with Producer(settings) as producer:
            for row in records:
                producer.produce(topic, avro(row, context) if is_avro else json.dumps(row))
        return topic

    def consume(self, source: str, sink: str) -> list[str]:
        command = [sys.executable, "-m", "streamkde", "consume", "--target", "label"]
        command += ["--bootstrap-servers", self.address, "--topic", source, "--output", sink]
        return [*command, "--model", str(self.folder / sink), "--schema-registry", self.registry]

    def timestamps(self, topic: str) -> list[int]:
        partition = Partition(topic, 0)
        end = self.topics.ends([partition])[partition]
        return [record.timestamp for record in read_range(self.cluster, partition, 0, end)]

    def run(self, loop: str, source: str, records: int) -> tuple[float, list[int]]:
        """The CPU seconds of a loop, and the times of its output."""
        sink = self.new_topic()
        if loop in ("json", "avro"):
            command = [*self.consume(source, sink), "--stop-at-end"]
        else:
            settings = json.dumps({**DEFAULTS, "bootstrap_servers": self.address})
            command = [self.quix if loop == "quix" else sys.executable, "-m"]
            command += ["benchmarks.kafka_peers", loop, settings, source, sink, str(records)]
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run(command, capture_output=True, text=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        assert done.returncode == 0, done.stderr
        times = self.timestamps(sink)
        assert len(times) == records
        return seconds, times

    def measure(self, loop: str, short: str, long: str, records: int) -> tuple[float, float]:
        """Microseconds of CPU a record, and records a second."""
        (start, _), (whole, times) = self.run(loop, short, WARM_UP), self.run(loop, long, records)
        more = records - WARM_UP
        return 1e6 * (whole - start) / more, 1000 * more / (times[-1] - times[WARM_UP - 1])

    def latencies(self, features: int) -> list[float]:
        """Milliseconds from a record's arrival at the broker to a reader's getting its answer."""
        source, sink = self.new_topic(), self.new_topic()
        learner = subprocess.Popen(self.consume(source, sink), stderr=subprocess.DEVNULL)
        try:
            produce(rows(features, 1), self.cluster, source)
            with ThreadPoolExecutor() as thread, self.cluster.consumer(fetch_min_bytes=1) as reader:
                reader.assign([Partition(sink, 0)])
                reader.seek_to_beginning()
                next(reader)  # the learner is up
                feed = rows(features, LATENCY_RECORDS)
                thread.submit(produce, feed, self.cluster, source, rate=LATENCY_RATE)
                arrivals = [1000 * time.time() for _ in itertools.islice(reader, LATENCY_RECORDS)]
        finally:
            learner.terminate()
            learner.wait()
        pairs = zip(self.timestamps(source)[1:], arrivals, strict=True)
        return [arrived - sent for sent, arrived in pairs][LATENCY_WARM_UP:]


def report(bench: Bench, features: int, count: int, rounds: int) -> None:
    records = list(rows(features, count))
    json_topics, avro_topics = (
        [bench.topic_of(part, is_avro) for part in (records[:WARM_UP], records)]
        for is_avro in (False, True)
    )
    loops = dict.fromkeys(("bare", "json"), (*json_topics, count))
    loops["avro"] = (*avro_topics, count)
    if bench.quix:
        loops["quix"] = (*json_topics, QUIX_RECORDS)
    bench.run("json", json_topics[0], WARM_UP)  # compiles
    runs = [{name: bench.measure(name, *loops[name]) for name in loops} for _ in range(rounds)]
    print(f"{features} features: median of {rounds} rounds (least to most)")
    for loop in loops:
        cost, rate = zip(*(run[loop] for run in runs), strict=True)
        print(f"  {loop:5}", spread(cost, ".1f"), "us of CPU;", spread(rate, ",.0f"), "a second")
    for peer in loops.keys() - {"json"}:
        cost, rate = ([run["json"][n] / run[peer][n] for run in runs] for n in (0, 1))
        print(f"  json / {peer}: CPU", spread(cost, ".2f"), "rate", spread(rate, ".2f"), flush=True)


def spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, nargs="+", default=[10, 20])
    parser.add_argument("--records", type=int, default=200_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--quix", help="a Python that has quixstreams and river")
    options = parser.parse_args()
    with (
        Broker() as broker,
        schema_registry() as registry,
        Cluster(broker.address).admin() as admin,
        tempfile.TemporaryDirectory() as folder,
    ):
        bench = Bench(broker.address, registry, Topics(admin), Path(folder), options.quix)
        for features in options.features:
            report(bench, features, max(options.records, QUIX_RECORDS), options.rounds)
        percentiles = statistics.quantiles(bench.latencies(options.features[0]), n=100)
    median, tail = percentiles[49], percentiles[98]
    print(f"latency at {LATENCY_RATE:,}/s: median {median:.0f} ms, 99th percentile {tail:.0f} ms")


if __name__ == "__main__":
    main()
