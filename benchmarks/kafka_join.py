"""Let ten million events wait, send their labels, and watch the learner's memory.

Ids are scattered, as UUIDs are, and the labels come in another order than the events. The learner
loses its disk in between, so the time to rebuild the join from Kafka is measured too.
"""

import argparse
import hashlib
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from confluent_kafka import Producer

import streamkde
from streamkde.kafka import Cluster
from streamkde.kafka.client import Topics
from tools.broker import Broker

STRIDE = 1_000_003  # a prime, which shuffles the labels
MAX_MEGABYTES = 500


def identity(number: int) -> str:
    return hashlib.md5(b"%d" % number).hexdigest()


def events(count: int) -> Iterator[dict]:
    rng = random.Random(0)
    for number in range(count):
        amount = round(rng.gauss(50 + 20 * (number % 10 == 0), 10), 2)
        shop, country = rng.randrange(5000), rng.choice(["PL", "DE", "FR", "US"])
        yield {"id": identity(number), "amount": amount, "shop": shop, "country": country}


def labels(count: int) -> Iterator[dict]:
    for number in (step * STRIDE % count for step in range(count)):
        yield {"id": identity(number), "label": "ok" if number % 10 else "fraud"}


def send(address: str, topic: str, records: Iterator[dict]) -> None:
    with Producer({"bootstrap.servers": address}) as producer:
        for number, record in enumerate(records):
            producer.produce(topic, msgspec.json.encode(record), partition=number % 4)
            if number % 50_000 == 0:
                producer.flush()


def consume(address: str, folder: Path, title: str) -> dict:
    """Run a learner to the end of its topics, and return the figures of its last status line."""
    command = f"""-m streamkde consume --bootstrap-servers {address} --topic events --id id
        --labels-topic labels --target label --output predictions --stop-at-end --log-format json"""
    model, log, began = folder / "disk" / "model.skde", folder / "log", time.monotonic()
    with log.open("w") as output:
        learner = subprocess.Popen(
            [sys.executable, *command.split(), "--model", model], stderr=output
        )
        _, status, usage = os.wait4(learner.pid, 0)
    assert status == 0, log.read_text()[-3000:]
    figures = json.loads(log.read_text().splitlines()[-1])
    disk = sum(path.stat().st_size for path in folder.glob("disk/*.join/*"))
    megabytes = usage.ru_maxrss * 1024 / 1e6
    print(
        f"{title}: {time.monotonic() - began:,.0f} s, {sum(usage[:2]):,.0f} s of CPU, "
        f"at most {megabytes:.0f} MB of memory, {disk / 1e6:,.0f} MB on disk, "
        f"a model of {model.stat().st_size / 1e6:.1f} MB, {figures['restarts']} restarts",
        flush=True,
    )
    assert megabytes < MAX_MEGABYTES, f"the learner took over {MAX_MEGABYTES} MB"
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=10_000_000)
    count = parser.parse_args().events
    # Compile first: numba needs more memory for that than the join does.
    compile_ = [sys.executable, "-m", "streamkde", "replay", "river:ImageSegments"]
    subprocess.run(compile_, check=True, capture_output=True)
    with Broker() as broker, tempfile.TemporaryDirectory() as name:
        address, folder = broker.address, Path(name)
        with Cluster(address).admin() as admin:
            for topic in ("events", "labels"):
                Topics(admin).ensure(topic, 4)
        send(address, "events", events(count))
        assert consume(address, folder, "events")["waiting_events"] == count
        shutil.rmtree(folder / "disk")
        assert consume(address, folder, "a start without a disk")["waiting_events"] == count
        send(address, "labels", labels(count))
        figures = consume(address, folder, "labels")
        assert figures["waiting_events"] == figures["waiting_labels"] == 0
        rows = streamkde.load(folder / "disk" / "model.skde").rows
        assert rows == count
        print(f"{rows:,} of {count:,} labels learned")


if __name__ == "__main__":
    main()
