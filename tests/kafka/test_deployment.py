"""The demo, the manual's examples, and the commands of the compose file and the manifest."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml
from river.datasets import ImageSegments

from tests.kafka.lab import DAY, get, wait_until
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
    assert "1500 tickets sent\n1500 tickets routed\n1500 labels learned" in demo.stdout
    assert "second: learning from tickets" in demo.stdout
    assert int(re.search(r"(\d+)% were routed right", demo.stdout)[1]) > 90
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


def test_the_pods_of_the_kubernetes_manifest(lab):
    shared, *others = yaml.safe_load_all((ROOT / "docker/kubernetes.yaml").read_text())
    (config := lab.folder / "client.toml").touch()
    here = {"BOOTSTRAP_SERVERS": lab.address, "CONFIG": config, "METRICS_HOST": HOST}
    names = {"TOPIC": lab.events, "LABELS_TOPIC": lab.labels, "STATE_DIR": lab.folder}
    for topic in (lab.events, lab.labels):
        lab.create(topic)
    lab.send([{"id": 1, "amount": 5.0}], at=DAY)
    lab.send([{"id": 1, "label": "fraud"}], lab.labels, at=2 * DAY)
    lab.send([{"id": 2, "amount": 7.0}], at=9 * DAY)

    pods = []
    for deployment in (each for each in others if each["kind"] == "Deployment"):
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        given = shared["data"] | {each["name"]: each["value"] for each in container["env"]}
        own = here | names | {"METRICS_PORT": (port := free_port())}
        env = {name: str(own.get(name.removeprefix("STREAMKDE_"), given[name])) for name in given}
        env |= {"STREAMKDE_SAVE_EVERY": "0"}
        pods.append((lab.command(*container["args"], env=os.environ | env), container, port))
    for pod, container, port in pods:
        pod.wait_for("learning from" if container["name"] == "learner" else "serving")
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            wait_until(lambda: get(port, container[probe]["httpGet"]["path"])[0] == 200)  # noqa: B023
    wait_until(lambda: lab.records("quotes.predictions"))
    assert lab.read("quotes.predictions")[0]["prediction"] == "fraud"
    for pod, _, _ in pods:
        pod.stop()


def test_the_examples_of_the_manual(lab, monkeypatch):
    pages = (ROOT / "docs" / name for name in ("kafka.md", "kafka-operations.md"))
    manual = "".join(page.read_text() for page in pages).replace("127.0.0.1:19092", lab.address)
    monkeypatch.chdir(lab.folder)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("STREAMKDE_BOOTSTRAP_SERVERS", lab.address)
    for script in re.findall(r"```sh\n(.*?)```", manual, re.DOTALL):
        subprocess.run(["bash", "-e", "-c", script], check=True)
    for code in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(code, {})
    for topic in ("pages.predictions", "pages.answers", "pages.linear"):
        assert len(lab.records(topic)) == 1250
