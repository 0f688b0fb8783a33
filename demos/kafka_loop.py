"""Route support tickets on Kafka: free text, labels that come late, and a standby that takes over.

Run it with `make demo-kafka`. It starts a broker of its own, and leaves nothing behind. The tickets
are generated.
"""

import contextlib
import json
import random
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer

from streamkde.kafka import Cluster, load
from streamkde.kafka.client import Topics
from tools.broker import Broker

TICKETS, RATE, LABEL_DELAY = 1500, 300, 200  # the delay is in tickets
CONSUME = (
    "consume --topic tickets --labels-topic resolved --id id --target team --output routes "
    "--model kafka:model --top 1 --config client.toml"
)
CONFIG = "session_timeout_ms = 4000"  # how long a standby waits for a heartbeat; by default 10 s
SERVE = "serve --topic queries --output answers --model kafka:model --stop-at-end"
QUERY = {"text": "Why is there a second charge on my card?", "plan": "free"}
PATIENCE_MS = 180_000
TROUBLES = {
    "billing": ["my card was charged twice", "the invoice is wrong", "I am waiting for a refund"],
    "shipping": ["my parcel is late", "the box came crushed", "tracking shows the wrong town"],
    "accounts": ["I cannot log in", "the reset link has expired", "my card login is locked"],
}


def ticket(number: int, rng: random.Random) -> tuple[dict, dict]:
    """A ticket, and its label. One in twenty is resolved by another team than it suggests."""
    team = rng.choice(list(TROUBLES))
    opening = rng.choice(["Hello,", "Hi there,", "Urgent:", "Once again"])
    text = f"{opening} {rng.choice(TROUBLES[team])}. It is about order {rng.randrange(10**6)}."
    team = rng.choice(list(TROUBLES)) if rng.random() < 0.05 else team
    plan = rng.choice(["free", "pro"])
    return {"id": number, "text": text, "plan": plan}, {"id": number, "team": team}


def main(cleanup: contextlib.ExitStack) -> None:
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    (folder / "client.toml").write_text(CONFIG)
    print("Starting Apache Kafka...", flush=True)
    address = cleanup.enter_context(Broker()).address
    with Cluster(address).admin() as admin:
        for topic in ("tickets", "resolved", "queries", "routes"):
            Topics(admin).ensure(topic, 2)
    producer = cleanup.enter_context(KafkaProducer(bootstrap_servers=address))

    def send(topic: str, row: dict) -> None:
        producer.send(topic, json.dumps(row).encode())

    def reader(topic: str) -> KafkaConsumer:
        settings = {"isolation_level": "read_committed", "auto_offset_reset": "earliest"}
        settings |= {"bootstrap_servers": address, "consumer_timeout_ms": PATIENCE_MS}
        return cleanup.enter_context(KafkaConsumer(topic, **settings))

    def start(name: str, line: str, until: str) -> subprocess.Popen:
        """Run a command, show its log under `name`, and return once that has said `until`."""
        print(f"\n{name}$ streamkde {line}", flush=True)
        command = [sys.executable, "-m", "streamkde", *shlex.split(line)]
        command += ["--bootstrap-servers", address]
        process = subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)
        cleanup.callback(process.wait)
        cleanup.callback(process.kill)

        def show(until: str | None = None) -> None:
            for said in process.stderr:
                print(said.replace("streamkde", name, 1), end="", flush=True)
                if until and until in said:
                    return

        show(until)
        threading.Thread(target=show, daemon=True).start()
        return process

    first = start("first", CONSUME, until="learning from")
    second = start("second", CONSUME, until="standing by")
    rng = random.Random(0)
    tickets, labels = zip(*(ticket(number, rng) for number in range(TICKETS)), strict=True)
    print(f"\nTickets such as {json.dumps(tickets[0])}")
    print(f"get labels such as {json.dumps(labels[0])}, {LABEL_DELAY} tickets later.\n", flush=True)
    for number in range(TICKETS + LABEL_DELAY):
        time.sleep(1 / RATE)
        if number >= LABEL_DELAY:
            send("resolved", labels[number - LABEL_DELAY])
        if number < TICKETS:
            send("tickets", tickets[number])
        if number == TICKETS // 2:
            print(f"kill -9 the first learner, after {number} tickets", flush=True)
            first.kill()

    routes = reader("routes")
    seen = [json.loads(next(routes).value) for _ in range(TICKETS)]
    second.terminate()
    second.wait()
    start("last", f"{CONSUME} --stop-at-end", until="learning from").wait()
    send("queries", QUERY)
    producer.flush()
    start("server", SERVE, until="serving").wait()

    late = [route for route in seen if route["id"] >= TICKETS // 2]
    right = sum(route["prediction"] == labels[route["id"]]["team"] for route in late) / len(late)
    print(f"\n{TICKETS} tickets sent")
    print(f"{len({route['id'] for route in seen})} tickets routed")
    print(f"{load(Cluster(address), 'model').rows} labels learned")
    print(f"{right:.0%} were routed right after the takeover")
    print(f"{QUERY['text']!r} goes to {json.loads(next(reader('answers')).value)['prediction']}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        main(stack)
