"""A job that release 0.1 was running when it was killed.

released/job.model is its last save, after 30,000 generated payments, with 1,500 events and 20
labels waiting. job.json.gz has its state topic, the records from that save on, rows to judge the
model by, and what that release itself made of them.
"""

import gzip
import json
import math
import shutil
from pathlib import Path

import pytest

from streamkde.kafka import Roles
from tests.kafka.lab import without

RELEASED = Path(__file__).parents[1] / "released"
JOB = json.loads(gzip.decompress((RELEASED / "job.json.gz").read_bytes()))
STATE = "streamkde.payments.verdicts.state"
OPTIONS = {
    "topic": "payments",
    "labels_topic": "chargebacks",
    "output": "verdicts",
    "id_field": "id",
    "roles": Roles("label", categorical=("shop.zip",)),
}


def split(topic):
    """The records that were committed after the save, and those that were not yet read."""
    records, count = JOB[topic]["records"], JOB[topic]["committed"] - JOB[topic]["saved"]
    return records[:count], records[count:]


def log_loss(model):
    answers = (
        model.predict_proba_one(without(row, "label"))[row["label"]] for row in JOB["judged"]
    )
    return -sum(map(math.log, answers)) / len(JOB["judged"])


@pytest.fixture
def killed(lab):
    shutil.copy(RELEASED / "job.model", lab.model)
    state = json.dumps(list(JOB["state"].items()))
    for topic, old_id in JOB["topic_ids"].items():
        lab.create(topic)
        lab.send([b""] * JOB[topic]["saved"] + split(topic)[0], topic)
        lab.expire(topic, before=JOB[topic]["saved"])
        with lab.admin() as admin:
            state = state.replace(old_id, str(admin.describe_topics([topic])[0]["topic_id"]))
    lab.create(STATE, cleanup_policy="compact")
    keys, values = zip(*json.loads(state), strict=True)
    lab.send(map(str.encode, values), STATE, key=lambda number: keys[number].encode(), at=1)
    return lab


def test_it_carries_on_with_nothing_lost_or_doubled(killed):
    lab = killed
    status = lab.learn(**OPTIONS).status
    assert lab.saved().class_counts == JOB["class_counts_at_crash"]
    assert (status.records, status.waiting_events, status.waiting_labels) == (0, 1500, 20)
    assert log_loss(lab.saved()) < JOB["log_loss_at_crash"] + 0.02

    lab.model.unlink()  # from now on Kafka holds all that the job needs
    shutil.rmtree(f"{lab.model}.join")
    for topic in JOB["topic_ids"]:
        lab.send(split(topic)[1], topic)
    status = lab.learn(**OPTIONS).status
    assert lab.saved().class_counts == JOB["class_counts_at_end"]
    assert (status.dead_letters, status.waiting_events, status.waiting_labels) == (0, 0, 0)
    assert [r["id"] for r in lab.read("verdicts")] == [e["id"] for e in split("payments")[1]]
    assert log_loss(lab.saved()) < JOB["log_loss_at_end"] + 0.02
