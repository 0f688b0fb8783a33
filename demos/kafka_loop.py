"""The whole Kafka loop on recorded data: produce, learn through a kill -9, and serve.

Run it with `make demo-kafka`. It starts a broker of its own, and leaves nothing behind.
"""

import contextlib
import json
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer
from river.datasets import ImageSegments

import streamkde
from tools.broker import Broker

ROWS = ImageSegments().n_samples
PRODUCE = "produce river:ImageSegments --topic segments --rate 200"
CONSUME = "consume --topic segments --target label --output predictions --model model.skde"
SERVE = "serve --topic queries --output answers --model model.skde --stop-at-end"
PATIENCE_MS = 180_000


def main(cleanup: contextlib.ExitStack) -> None:
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    print("Starting Apache Kafka...", flush=True)
    address = cleanup.enter_context(Broker()).address

    def start(line: str) -> subprocess.Popen:
        print(f"\n$ streamkde {line}", flush=True)
        command = [sys.executable, "-m", "streamkde", *shlex.split(line)]
        process = subprocess.Popen([*command, "--bootstrap-servers", address], cwd=folder)
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)
        return process

    def finish(process: subprocess.Popen) -> None:
        if process.wait():
            raise SystemExit(process.returncode)

    def reader(topic: str) -> KafkaConsumer:
        settings = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        settings |= {"bootstrap_servers": address, "consumer_timeout_ms": PATIENCE_MS}
        return cleanup.enter_context(KafkaConsumer(topic, **settings))

    with KafkaProducer(bootstrap_servers=address) as sender:
        sender.send("segments", b"this record is not JSON")
    producer, learner = start(PRODUCE), start(CONSUME)
    predictions = reader("predictions")
    seen = [json.loads(next(predictions).value) for _ in range(ROWS // 3)]

    print(f"\nkill -9 after {len(seen)} predictions, and start again:", flush=True)
    learner.kill()
    learner = start(CONSUME)
    seen += [json.loads(next(predictions).value) for _ in range(ROWS - len(seen))]
    finish(producer)
    learner.terminate()
    finish(learner)

    finish(start("produce river:ImageSegments --topic queries --limit 5"))
    finish(start(SERVE))
    answer = json.loads(next(reader("answers")).value)
    letter = json.loads(next(reader("predictions.dead-letters")).value)

    print(f"\n{ROWS} rows sent")
    print(f"{len({result['offset'] for result in seen})} rows predicted")
    print(f"{streamkde.load(folder / 'model.skde').rows} rows learned")
    print(f"The dead letter: {letter['reason']}")
    print(f"An answer of serve: {answer['prediction']}, {max(answer['proba'].values()):.3f}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        main(stack)
