"""Kill two replicas of a learner at random moments, and then check the promise.

The events are Avro, their labels come late, a tenth get none and take the default, and a killed
replica often loses its disk. Each row has a random weight, so a lost row cannot hide a doubled one.

The broker stamps each record as it arrives. A label may be dropped only if those stamps show that
it missed its event's wait, as when the feeder or the broker has been starved.

python -m benchmarks.kafka_soak --kills 200    # SIGTERM ends the kills early, and still checks
"""

import argparse
import contextlib
import json
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
import uuid
from collections import Counter, deque
from collections.abc import Callable, Collection
from pathlib import Path

from confluent_kafka import Consumer, Message, Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from streamkde.kafka import Cluster, load
from streamkde.kafka.client import Partition, Topics, read_range
from tools.broker import HOST, Broker, free_port
from tools.registry import schema_registry

EVENT = {"id": "long", "amount": "double", "note": "string", "weight": "int"}
LABEL = {"id": "long", "label": "string"}
STAMPED_ON_ARRIVAL = {"message.timestamp.type": "LogAppendTime"}
RATE = 200  # events a second
LABEL_DELAY_SECONDS = 1.5  # by the clock, so that a slow machine does not make labels too late
TAKEOVER_SECONDS = 30
PATIENCE_SECONDS = 240

is_cut_short = threading.Event()


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


class Feed(threading.Thread):
    """Sends events and their labels until `done` is set, and notes what should be learned."""

    def __init__(self, address: str, registry: str, name: str) -> None:
        super().__init__(daemon=True)
        self.done, self.sent = threading.Event(), 0
        self._rows: list[tuple[str, int]] = []  # the label and the weight, by id
        self._arrivals: dict[str, dict[int, int]] = {"events": {}, "labels": {}}  # ms, by id
        self._producer = Producer({"bootstrap.servers": address, "enable.idempotence": True})
        self._registry, self._name = SchemaRegistryClient({"url": registry}), name

    def run(self) -> None:
        rng, late = random.Random(0), deque[tuple[float, dict]]()
        send_event, send_label = self._sender("events", EVENT), self._sender("labels", LABEL)
        while not self.done.wait(1 / RATE):
            label = rng.choices(["fraud", "ok", "silent"], [2, 7, 1])[0]
            note = rng.choice(["gift card, in a hurry", "books", "the usual weekly shopping"])
            amount, weight = rng.gauss(2 * (label == "fraud"), 1), rng.randint(1, 1000)
            send_event({"id": self.sent, "amount": amount, "note": note, "weight": weight})
            if label != "silent":
                due = time.monotonic() + LABEL_DELAY_SECONDS
                late.append((due, {"id": self.sent, "label": label}))
            self._producer.poll(0)  # frees the queue of what has been delivered
            self.sent += 1
            self._rows.append((label, weight))
            while late and late[0][0] < time.monotonic():
                send_label(late.popleft()[1])
        for _, label_record in late:
            send_label(label_record)
        assert self._producer.flush(PATIENCE_SECONDS) == 0

    def too_late(self, within: float) -> set[int]:
        """The ids whose event and label reached the broker more than `within` seconds apart."""
        events, labels = self._arrivals["events"], self._arrivals["labels"]
        return {n for n in labels if abs(labels[n] - events[n]) > 1000 * within}

    def weights(self, dropped: Collection[int]) -> Counter[str]:
        """What should be learned of each class, if the labels of these ids were dropped."""
        weights = Counter[str]()
        for number, (label, weight) in enumerate(self._rows):
            weights["silent" if number in dropped else label] += weight
        return weights

    def _sender(self, kind: str, types: dict[str, str]) -> Callable[[dict], None]:
        topic = f"{self._name}.{kind}"
        fields = [{"name": name, "type": type_} for name, type_ in types.items()]
        schema = json.dumps({"type": "record", "name": kind, "fields": fields})
        serialize = AvroSerializer(self._registry, schema)
        context = SerializationContext(topic, MessageField.VALUE)

        def note(error: object, record: Message) -> None:
            assert error is None, error
            self._arrivals[kind][int(record.key() or b"")] = record.timestamp()[1]

        return lambda row: self._producer.produce(
            topic, serialize(row, context), str(row["id"]), on_delivery=note
        )


class Results(threading.Thread):
    """Counts what a `read_committed` reader sees."""

    def __init__(self, address: str, topic: str) -> None:
        super().__init__(daemon=True)
        self.done, self.answers, self.newest = threading.Event(), Counter[int](), -1
        settings = {"bootstrap.servers": address, "isolation.level": "read_committed"}
        self._consumer = Consumer({**settings, "group.id": topic, "auto.offset.reset": "earliest"})
        self._consumer.subscribe([topic])

    def run(self) -> None:
        with contextlib.closing(self._consumer):
            while (read := self._consumer.consume(1000, 0.2)) or not self.done.is_set():
                ids = [json.loads(record.value())["id"] for record in read if not record.error()]
                self.answers.update(ids)
                self.newest = max([self.newest, *ids])


class Replica:
    """A learner with a disk of its own, under a supervisor."""

    def __init__(self, folder: Path, arguments: list[str]) -> None:
        self._disk, self._log, self._port = folder, folder.with_suffix(".log"), free_port()
        self._command = [sys.executable, "-m", "streamkde", "consume", *arguments]
        self._command += ["--model", str(folder / "model.skde"), "--metrics-port", str(self._port)]

    def start(self, save_every: float) -> None:
        with self._log.open("a") as log:
            command = [*self._command, "--save-every", str(save_every)]
            self.process = subprocess.Popen(command, stderr=log)

    def kill(self, loses_disk: bool = False) -> None:
        self.process.kill()
        self.process.wait()
        if loses_disk:
            shutil.rmtree(self._disk, ignore_errors=True)

    def has_learned(self, rows: int) -> bool:
        """Whether the model has so many rows, and nothing is left to read or to wait."""
        is_full = (self.figure("model_rows") or 0) >= rows
        return is_full and self.figure("lag") == 0 and self.figure("waiting_labels") == 0

    def figure(self, name: str) -> float | None:
        assert self.process.poll() is None, self._log.read_text()[-3000:]
        try:
            with urllib.request.urlopen(f"http://{HOST}:{self._port}/metrics") as page:
                lines = page.read().decode().splitlines()
        except OSError:
            return None
        return next(
            float(line.split()[1]) for line in lines if line.startswith(f"streamkde_{name} ")
        )


def torment(
    replicas: list[Replica], feed: Feed, results: Results, kills: int, lease: float
) -> list:
    """Returns the seconds from each timed kill to the answer to an event sent after it."""
    rng, takeovers = random.Random(kills), []

    def has_one(state: str) -> bool:
        return any(replica.figure(state) for replica in replicas)

    for kill in range(kills):
        is_timed = kill % 3 == 0
        if is_timed:  # the working replica, beside a standby
            wait_until(lambda: has_one("running") and has_one("standby"))
        # The other kills land anywhere: in a start, a takeover, a restore or a save.
        time.sleep(rng.uniform(0, 3 if kill % 3 < 2 else lease + 2))
        working = [replica for replica in replicas if not replica.figure("standby")]
        victim = rng.choice(working if working and kill % 3 < 2 else replicas)
        victim.kill(loses_disk=rng.random() < 0.5)
        killed_at, sent = time.monotonic(), feed.sent
        victim.start(save_every=rng.choice([0.3, 2, 10]))
        if is_timed:
            wait_until(lambda: results.newest > sent)  # noqa: B023
            takeovers.append(time.monotonic() - killed_at)
        answered = f": answered again after {takeovers[-1]:.1f} s" if is_timed else ""
        print(f"kill {kill + 1} of {kills}{answered}", flush=True)
        if is_cut_short.is_set():
            break
    return takeovers


def dropped_labels(cluster: Cluster, topic: str) -> set[int]:
    """The ids of the dead letters, which have kept their records' keys."""
    partition = Partition(topic, 0)
    with cluster.admin() as admin:
        end = Topics(admin).ends([partition])[partition]
    return {int(letter.key or b"") for letter in read_range(cluster, partition, 0, end)}


def soak(
    address: str, registry: str, folder: Path, kills: int, lease: float = 10, within: int = 8
) -> list[float]:
    """Raises AssertionError if the promise is broken. Returns the times of the takeovers."""
    name, cluster, config = f"soak-{uuid.uuid4().hex[:8]}", Cluster(address), folder / "client.toml"
    config.write_text(f"session_timeout_ms = {1000 * lease:.0f}")
    with cluster.admin() as admin:
        for kind, partitions in (("events", 3), ("labels", 2), ("predictions", 3)):
            Topics(admin).ensure(f"{name}.{kind}", partitions, STAMPED_ON_ARRIVAL)
    arguments = f"""--bootstrap-servers {address} --schema-registry {registry} --group {name}
        --topic {name}.events --labels-topic {name}.labels --output {name}.predictions --id id
        --target label --weight weight --label-within {within}s --default-label silent
        """.split()
    replicas = [Replica(folder / each, [*arguments, "--config", str(config)]) for each in "ab"]
    feed, results = Feed(address, registry, name), Results(address, f"{name}.predictions")
    with contextlib.ExitStack() as cleanup:
        for thread in (feed, results):
            thread.start()
            cleanup.callback(thread.join)
            cleanup.callback(thread.done.set)
        for replica in replicas:
            replica.start(save_every=2)
            cleanup.callback(replica.kill)
        wait_until(lambda: results.answers)
        takeovers = torment(replicas, feed, results, kills, lease)
        feed.done.set()
        feed.join()
        wait_until(lambda: any(replica.has_learned(feed.sent) for replica in replicas))
        for replica in sorted(replicas, key=lambda replica: replica.figure("running") or 0):
            replica.process.terminate()
            replica.process.wait()
        wait_until(lambda: len(results.answers) >= feed.sent)
    model = load(cluster, f"{name}.model")
    assert results.answers == Counter(range(feed.sent)), "an event has not exactly one prediction"
    assert model.rows == feed.sent, f"{model.rows} rows learned, of {feed.sent}"
    late = feed.too_late(within)
    dropped = dropped_labels(cluster, f"{name}.predictions.dead-letters")
    assert dropped <= late, f"{len(dropped - late)} labels came in time, and were dropped"
    weights = feed.weights(dropped)
    assert model.class_counts == weights, f"{model.class_counts} is not {weights}"
    print(f"each of {feed.sent:,} events was answered once and learned once")
    print(f"{len(late):,} labels reached the broker too late, and {len(dropped):,} were dropped")
    return takeovers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--lease", type=float, default=10, help="session_timeout_ms, in seconds")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: is_cut_short.set())
    with Broker() as broker, schema_registry() as url, tempfile.TemporaryDirectory() as folder:
        takeovers = soak(broker.address, url, Path(folder), options.kills, options.lease)
    median, longest = statistics.median(takeovers), max(takeovers)
    print(f"{len(takeovers)} timed takeovers: median {median:.1f} s, longest {longest:.1f} s")
    assert longest <= TAKEOVER_SECONDS, f"a takeover took over {TAKEOVER_SECONDS} s"


if __name__ == "__main__":
    main()
