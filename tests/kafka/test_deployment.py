"""The demo, the manual's examples, and the command lines of the compose file."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml
from river.datasets import ImageSegments

from tests.kafka.lab import wait_until
from tools.broker import HOST, free_port

ROOT = Path(__file__).parents[2]
ROWS = ImageSegments().n_samples


def test_the_demo_runs_and_cleans_up(java_and_maven, tmp_path):
    demo = subprocess.run(
        [sys.executable, "-m", "demos.kafka_loop"],
        cwd=ROOT,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    assert f"{ROWS} rows sent\n{ROWS} rows predicted\n{ROWS} rows learned" in demo.stdout
    assert list(tmp_path.iterdir()) == []


def test_the_command_lines_of_the_compose_file(lab, monkeypatch):
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
    (variable,) = services["learner"]["environment"]
    monkeypatch.setenv(variable, lab.address)
    lab.create("segments", partitions=4)

    def start(name, *overrides):
        return lab.command(*shlex.split(services[name]["command"]), *overrides)

    running = [start("server") for _ in range(services["server"]["deploy"]["replicas"])]
    metrics = ["--metrics-host", HOST, "--metrics-port", free_port()]
    running.append(start("learner", *metrics, "--save-every", 1))
    start("producer", "--rate", 1000).succeeds()
    for topic in ("predictions", "answers"):
        wait_until(lambda: len(lab.records(topic)) >= ROWS)  # noqa: B023
        assert len({(r["partition"], r["offset"]) for r in lab.read(topic)}) == ROWS
    for command in running:
        command.stop()


def test_the_examples_of_the_manual(lab, monkeypatch):
    manual = (ROOT / "docs/kafka.md").read_text().replace("127.0.0.1:19092", lab.address)
    monkeypatch.chdir(lab.folder)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("STREAMKDE_BOOTSTRAP_SERVERS", lab.address)
    for script in re.findall(r"```sh\n(.*?)```", manual, re.DOTALL):
        subprocess.run(["bash", "-e", "-c", script], check=True)
    for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(code, {})
    for topic in ("pages.predictions", "pages.answers", "pages.linear"):
        assert len(lab.records(topic)) == 1250
