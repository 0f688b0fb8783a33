"""A throwaway Apache Kafka broker on loopback, run from its Maven jars.

`python -m tools.broker` runs one in the foreground. The tests, the Kafka demo and the Kafka
benchmark each start their own on a free port.
"""

import contextlib
import hashlib
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

POM = Path(__file__).with_name("pom.xml")
CACHE = POM.parent.parent / ".kafka_cache"
HOST = "127.0.0.1"
FOREGROUND_PORT = 19092
CLUSTER_ID = "c3RyZWFta2RlLWJyb2tlcg"  # any 16 bytes in base64
START_SECONDS = 120  # a few are enough, unless the machine is very busy
STARTED = "Kafka Server started"
# The quick compiler and the serial collector leave the cores to the clients.
JAVA = ["java", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]

ONE_NODE = {
    "node.id": 1,
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 2,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "broker.heartbeat.interval.ms": 500,
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
}


def missing_tools() -> list[str]:
    return [tool for tool in ("java", "mvn") if shutil.which(tool) is None]


def free_port(port: int = 0) -> int:
    """`port` if nothing listens on it; by default, any such port."""
    try:
        with socket.create_server((HOST, port)) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        raise SystemExit(f"Cannot listen on {HOST}:{port}: {error.strerror}") from None


def fetch(name: str, *goal: str) -> Path:
    """A folder of the cache, which Maven's `goal` fills on first use."""
    if missing := missing_tools():
        raise SystemExit(f"A broker needs Java 17+ and Maven; not found: {', '.join(missing)}.")
    folder = CACHE / name
    if not folder.exists():
        print("Fetching jars with Maven...", file=sys.stderr)
        partial = CACHE / f"{name}.partial"
        command = ["mvn", "--quiet", "--batch-mode", "--file", POM, *goal]
        subprocess.run([*command, f"-DoutputDirectory={partial}"], check=True)
        partial.rename(folder)
    return folder


def fetch_jars() -> Path:
    return fetch(hashlib.sha256(POM.read_bytes()).hexdigest()[:12], "dependency:copy-dependencies")


def launch(command: list[str], log: Path, ready: str) -> subprocess.Popen:
    """Start a server, and wait until its log says `ready`."""
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, cwd=log.parent)
    deadline = time.monotonic() + START_SECONDS
    try:
        while ready not in log.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"A server did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.1)
    except BaseException:
        process.kill()
        process.wait()
        raise
    return process


class Broker:
    """A Kafka node that runs for the length of a `with` block, and then leaves nothing behind.

    `settings` are server properties. `listener` is one more listener, and `join` is a running
    broker whose cluster this one joins.
    """

    def __init__(
        self,
        port: int = 0,
        settings: Mapping[str, object] | None = None,
        listener: str | None = None,
        join: "Broker | None" = None,
    ) -> None:
        self.address = f"{HOST}:{free_port(port)}"
        self._controller: str = join._controller if join else f"{HOST}:{free_port()}"
        self._standalone = join is None
        listeners = [f"PLAINTEXT://{self.address}", listener]
        self._settings = {**ONE_NODE, "controller.quorum.bootstrap.servers": self._controller}
        if join:
            self._settings |= {"node.id": 2, "process.roles": "broker"}
        else:
            listeners.append(f"CONTROLLER://{self._controller}")
        self._settings |= {"listeners": ",".join(filter(None, listeners)), **(settings or {})}

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            self._folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kafka-")))
            self._format()
            self.start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._cleanup:
            self.kill()

    def start(self) -> None:
        """Start the process on the data it has, and wait until it serves clients."""
        command = self._java("kafka.Kafka", str(self._properties))
        self._process = launch(command, self._folder / "server.log", STARTED)

    def stop(self) -> None:
        """Shut down in good order."""
        self._process.terminate()
        self.wait()

    def kill(self) -> None:
        self._process.kill()
        self.wait()

    def wait(self) -> None:
        self._process.wait()

    def _format(self) -> None:
        self._properties = self._folder / "server.properties"
        settings = {**self._settings, "log.dirs": self._folder / "data"}
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        quorum = "--standalone" if self._standalone else "--no-initial-controllers"
        arguments = ["format", quorum, "-t", CLUSTER_ID, "-c", str(self._properties)]
        command = self._java("kafka.tools.StorageTool", *arguments)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    @staticmethod
    def _java(*arguments: str) -> list[str]:
        return [*JAVA, "-Dlog4j2.level=INFO", "-cp", f"{fetch_jars()}/*", *arguments]


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), Broker(FOREGROUND_PORT) as broker:
        print(f"Kafka is at {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
        broker.wait()
        raise SystemExit("Kafka has stopped by itself.")


if __name__ == "__main__":
    main()
