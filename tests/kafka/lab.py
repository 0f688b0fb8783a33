"""One test's topics and processes. It reads and writes with bare kafka-python."""

import contextlib
import copy
import http.server
import json
import random
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource

import streamkde
from streamkde import DensityClassifier
from streamkde.kafka import Cluster, Job, Learner, Roles, Server
from tools.broker import HOST

PATIENCE = 120  # seconds; only a failing test waits this long
CLIENT = {"retry_backoff_ms": 10, "reconnect_backoff_max_ms": 500}
# Services in this process handle a few rows each, and would mostly wait for more, or to try again.
HASTY = {"retry_backoff_ms": 5, "fetch_max_wait_ms": 10}
SHORT_LEASE = {"session_timeout_ms": 1500, "heartbeat_interval_ms": 200}
DAY = 86_400_000  # milliseconds


def make_rows(count, seed=0):
    """Three overlapping classes, with two numbers and a category."""
    rng = random.Random(seed)
    rows = []
    for _ in range(count):
        kind = rng.randrange(3)
        rows.append(
            {
                "length": round(rng.gauss(2 * kind, 1), 4),
                "width": round(rng.gauss(kind % 2, 1), 4),
                "colour": rng.choice(["red", "green", "blue"][: kind + 1]),
                "label": "abc"[kind],
            }
        )
    return rows


def without(row, *names):
    return {name: value for name, value in row.items() if name not in names}


def label_counts(rows):
    return Counter(row["label"] for row in rows)


def trained(rows, model=None):
    """Predict and then learn each row, as a learner does."""
    model = model or DensityClassifier()
    for row in rows:
        model.predict_proba_one(without(row, "label"))
        model.learn_one(without(row, "label"), row["label"])
    return model


def paused(model):
    model = copy.deepcopy(model)
    model.pause()
    return model


def assert_same_model(model, expected):
    assert model.class_counts == expected.class_counts
    model, expected = paused(model), paused(expected)
    for row in make_rows(50, seed=99):
        x = without(row, "label")
        assert model.predict_proba_one(x) == expected.predict_proba_one(x)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def get(port, path):
    """The status and the text of a page on loopback."""
    try:
        with urllib.request.urlopen(f"http://{HOST}:{port}{path}") as page:
            return page.status, page.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


@contextlib.contextmanager
def http_server(answer):
    """Serve `answer(request)`, a status and a body, on loopback. Gives the URL."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def respond(self):
            status, body = answer(self)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = respond

    with http.server.ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()


class Command:
    """A `streamkde` process."""

    def __init__(self, arguments, log, wrapper=(), **pipes):
        self._log = log
        with log.open("w") as output:
            command = [*wrapper, sys.executable, "-m", "streamkde", *map(str, arguments)]
            pipes |= {"stdout": output, "stderr": output}
            self.process = subprocess.Popen(command, cwd=log.parent, **pipes)

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, text):
        wait_until(lambda: text in self.log or self.process.poll() is not None)
        assert text in self.log
        return self

    def exit_code(self):
        return self.process.wait(PATIENCE)

    def succeeds(self):
        assert self.exit_code() == 0, self.log

    def stop(self):
        self.process.terminate()
        self.succeeds()

    def kill(self):
        assert self.process.poll() is None, self.log
        self.process.kill()
        self.process.wait()

    def close(self):
        self.process.kill()
        self.process.wait()
        print(self.log)  # pytest shows it if the test has failed


class Lab(contextlib.ExitStack):
    def __init__(self, address, folder):
        super().__init__()
        self.address, self.folder = address, folder
        self.cluster = Cluster(address, HASTY)
        self.name = uuid.uuid4().hex[:8]
        self.events, self.labels = f"{self.name}-events", f"{self.name}-labels"
        self.output = f"{self.name}-predictions"
        self.dead_letters = f"{self.output}.dead-letters"
        self.group = f"streamkde.{self.events}.{self.output}"
        self.state, self.saves = f"{self.group}.state", f"{self.group}.model"
        self.model = folder / "model.skde"
        self.sent = []  # the coordinates of every record sent
        self._threads = self.enter_context(ThreadPoolExecutor(8))

    # The broker

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.address, **CLIENT)

    def create(self, topic, partitions=1, **configs):
        with self.admin() as admin:
            configs = {"retention_ms": -1, **configs}  # some records are stamped weeks ago
            wanted = {topic: {"num_partitions": partitions, "configs": _dotted(configs)}}
            admin.create_topics(wanted, wait_for_metadata=True)

    def configure(self, topic, **configs):
        with self.admin() as admin:
            admin.alter_configs([ConfigResource("TOPIC", topic, _dotted(configs))])
            described = lambda: admin.describe_configs([ConfigResource("TOPIC", topic)])  # noqa: E731
            for name, value in _dotted(configs).items():
                wait_until(lambda: described()["topic"][topic][name]["value"] == value)  # noqa: B023

    def settings_of(self, topic, cluster=None):
        """Those that are not the broker's defaults."""
        with cluster.admin() if cluster else self.admin() as admin:
            described = admin.describe_configs([ConfigResource("TOPIC", topic)])["topic"][topic]
        return {name: setting["value"] for name, setting in described.items()}

    def delete(self, topic):
        with self.admin() as admin:
            admin.delete_topics([topic])
            wait_until(lambda: topic not in admin.list_topics())

    def expire(self, topic, before):
        """Do what retention does."""
        with self.admin() as admin:
            admin.delete_records({TopicPartition(topic, 0): before})

    def producer(self, **settings):
        return KafkaProducer(bootstrap_servers=self.address, **CLIENT, **settings)

    def send(self, values, topic=None, key=None, at=None, partition=None, **settings):
        """`key`, the timestamp `at` and `partition` may be functions of a record's number."""

        def send_one(number, value):
            own = [each(number) if callable(each) else each for each in (key, partition, at)]
            return producer.send(topic or self.events, _encode(value), own[0], None, *own[1:])

        with self.producer(linger_ms=5, **settings) as producer:
            self._note([send_one(*numbered) for numbered in enumerate(values)])

    @contextlib.contextmanager
    def feeding(self, records, rate):
        """Send pairs of a topic and a row at `rate` a second, until the block ends."""
        done, fed = threading.Event(), []

        def feed():
            with self.producer(linger_ms=20) as producer:
                futures = []
                for topic, row in records:
                    if done.wait(1 / rate):
                        break
                    futures.append(producer.send(topic, _encode(row)))
                    fed.append(row)
                self._note(futures)

        feeder = self._threads.submit(feed)
        try:
            yield fed
        finally:
            done.set()
            feeder.result(PATIENCE)

    def records(self, topic, isolation="read_committed"):
        """All that a reader can see of a topic now."""
        settings = {"isolation_level": isolation, "fetch_max_wait_ms": 10, **CLIENT}
        with self.admin() as admin:
            (described,) = admin.describe_topics([topic])
        partitions = [TopicPartition(topic, n) for n in range(len(described["partitions"]))]
        if not partitions:
            return []
        with KafkaConsumer(bootstrap_servers=self.address, **settings) as consumer:
            consumer.assign(partitions)
            consumer.seek_to_beginning()
            ends, found = consumer.end_offsets(partitions), []
            while any(consumer.position(each) < end for each, end in ends.items()):
                found += [record for read in consumer.poll(20).values() for record in read]
            return found

    def read(self, topic=None):
        return [json.loads(record.value) for record in self.records(topic or self.output)]

    def wait_for_results(self, count):
        wait_until(lambda: len(self.records(self.output)) >= count)

    def assert_one_result_each(self, topic=None):
        expected = sorted(place for place in self.sent if place[0] == (topic or self.events))
        self.wait_for_results(len(expected) - len(self.records(self.dead_letters)))
        results = self.read() + self.read(self.dead_letters)
        assert sorted((r["topic"], r["partition"], r["offset"]) for r in results) == expected

    def _note(self, futures):
        places = [future.get(PATIENCE) for future in futures]
        self.sent += [(place.topic, place.partition, place.offset) for place in places]

    # Services in this process

    def job(self, **options):
        usual = {"topic": self.events, "output": self.output, "model": self.model}
        return Job(**{**usual, "roles": Roles("label"), **options})

    def learner(self, first=None, serializer=None, **options):
        return Learner(first or DensityClassifier(), self.cluster, self.job(**options), serializer)

    def learn(self, first=None, serializer=None, **options):
        """Run a learner to the end of its topics."""
        learner = self.learner(first, serializer, stop_at_end=True, **options)
        self.start(learner).result(PATIENCE)
        return learner

    def learn_without_saving(self, **options):
        """Leave things as a crash does: the journal is ahead of the saved model."""
        learner = self.learner(stop_at_end=True, save_every=600, **options)
        learner._finish = lambda: None
        self.start(learner).result(PATIENCE)
        return learner

    def server(self, serializer=None, **options):
        return Server(self.cluster, self.job(**{"roles": Roles(), **options}), serializer)

    def start(self, service):
        running = self._threads.submit(service.run)
        self.callback(service.stop)
        return running

    def saved(self):
        return streamkde.load(self.model)

    # Commands

    def command(self, *arguments, **settings):
        command = Command(arguments, self.folder / f"{uuid.uuid4().hex}.log", **settings)
        self.callback(command.close)
        return command

    def consume(self, *more, **settings):
        config = self.folder / "short-lease.toml"
        if not config.exists():
            config.write_text("".join(f"{name} = {ms}\n" for name, ms in SHORT_LEASE.items()))
        usual = ["--target", "label", "--config", config, *self._usual()]
        return self.command("consume", *usual, *more, **settings)

    def serve(self, *more):
        return self.command("serve", *self._usual(), *more)

    def _usual(self):
        topics = ["--topic", self.events, "--output", self.output]
        return ["--bootstrap-servers", self.address, *topics, "--model", self.model]


def _dotted(configs):
    return {name.replace("_", "."): str(value) for name, value in configs.items()}


def _encode(value):
    return json.dumps(value).encode() if isinstance(value, dict) else value
