import pickle
import signal

import pytest

from streamkde import archive, classifier
from streamkde.kafka import Roles, ServiceError
from tests.kafka.lab import PATIENCE, make_rows, paused, trained, wait_until, without

ROWS = make_rows(300)
QUERIES = [without(row, "label") for row in ROWS]


def stream(lab):
    return lab.feeding(((lab.events, query) for query in QUERIES * 300), rate=200)


def serve_to_end(lab, **options):
    lab.start(lab.server(stop_at_end=True, **options)).result(PATIENCE)


def members(lab):
    """How many servers the group has, once it has settled."""
    group = f"streamkde.serve.{lab.events}.{lab.output}"
    with lab.admin() as admin:
        described = admin.describe_groups([group])[group]
    return len(described["members"]) if described["group_state"] == "Stable" else None


def test_a_server_gives_a_record_one_answer_from_its_first_row_on(lab):
    model = trained(ROWS)
    model.save(lab.model)
    lab.create(lab.events)
    lab.send([*ROWS[:50], b"not JSON", *ROWS[:50]])
    serve_to_end(lab, roles=Roles("label"))
    expected = [paused(model).predict_proba_one(query) for query in QUERIES[:50]]
    assert [result["proba"] for result in lab.read()] == 2 * expected
    serve_to_end(lab)
    lab.assert_one_result_each()


def test_a_server_does_not_take_a_learners_offsets_for_its_own(lab):
    lab.create(lab.events)
    lab.send(ROWS)
    lab.learn(group=lab.name)
    with pytest.raises(ServiceError, match="is a learner's; give another --group"):
        serve_to_end(lab, group=lab.name, output=f"{lab.name}-answers")


@pytest.mark.parametrize("where", ["file", "topic"])
def test_a_server_waits_for_a_model_and_takes_up_each_newer_one(lab, where):
    model = lab.model if where == "file" else f"kafka:{lab.name}-model"
    lab.create(lab.events)
    lab.create(lab.labels)
    lab.send([{"zip": 75001}])
    server = lab.server(model=model)
    lab.start(server)
    wait_until(lambda: "a trained model" in server.status.line())

    def teach(*rows):
        lab.send(rows, lab.labels)
        roles = Roles("label", categorical=("zip",))
        return lab.learn(topic=lab.labels, output=f"{lab.name}-other", model=model, roles=roles)

    teach()
    first = teach(*[{"zip": 75001 + n % 2, "label": "ab"[n % 2]} for n in range(40)]).model
    lab.wait_for_results(1)
    assert lab.read()[0]["proba"] == paused(first).predict_proba_one({"zip": "75001"})

    with lab.feeding(((lab.events, {"zip": 1}) for _ in range(10_000)), rate=50):
        teach({"zip": 1, "label": "c"})
        wait_until(lambda: "c" in lab.read()[-1]["proba"])
    lab.assert_one_result_each()


def from_a_later_release():
    header, arrays = classifier.to_parts(trained(ROWS))
    header["model"]["settings"]["dict"].append(["a_later_setting", 1])
    return archive.pack(header, arrays)


@pytest.mark.parametrize("make_save", [lambda: b"not a model", from_a_later_release])
def test_a_save_that_cannot_be_used_leaves_the_model_in_use(lab, caplog, make_save):
    trained(ROWS).save(lab.model)
    lab.create(lab.events)
    server = lab.server()
    lab.start(server)
    wait_until(lambda: server.status.running)
    archive.write(lab.model, make_save())
    wait_until(lambda: "keeping the model in use" in caplog.text)
    lab.send(QUERIES)
    lab.assert_one_result_each()
    assert lab.read(lab.dead_letters) == []
    trained(ROWS[:7]).save(lab.model)
    wait_until(lambda: server.status.model_rows == 7)


def test_servers_that_die_freeze_and_stop(lab):
    trained(ROWS).save(lab.model)
    lab.create(lab.events, partitions=4)
    config = lab.folder / "client.toml"
    config.write_text("session_timeout_ms = 3000\ntransaction_timeout_ms = 3000")
    with stream(lab) as fed:
        killed, frozen, last = (lab.serve("--config", config) for _ in range(3))
        wait_until(lambda: members(lab) == 3)
        lab.wait_for_results(len(fed) + 100)
        killed.kill()
        frozen.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: members(lab) == 1)
        lab.wait_for_results(len(fed) + 100)
        frozen.process.send_signal(signal.SIGCONT)
        wait_until(lambda: members(lab) == 2)
        last.stop()
        lab.wait_for_results(len(fed) + 100)
    lab.assert_one_result_each()
    frozen.stop()
    lab.assert_one_result_each()


def test_no_partition_goes_silent_as_servers_come_and_go(lab):
    trained(ROWS).save(lab.model)
    lab.create(lab.events, partitions=4)
    lab.start(lab.server())
    with stream(lab):
        for _ in range(3):
            visitor = lab.server()
            running = lab.start(visitor)
            wait_until(lambda: visitor.status.records)  # noqa: B023
            visitor.stop()
            running.result(PATIENCE)
    lab.send(QUERIES)
    lab.assert_one_result_each()


def test_rebalances_during_a_slow_restore_start_no_crash_loop(lab):
    class Slow:
        """Loads a model only when it is let."""

        let = False
        dumps = staticmethod(pickle.dumps)

        def loads(self, data):
            wait_until(lambda: self.let)
            return pickle.loads(data)

    lab.create(lab.events, partitions=4)
    lab.send(ROWS)
    lab.learn(serializer=pickle, output=f"{lab.name}-other")
    slow = Slow()
    restoring = lab.server(slow)
    lab.start(restoring)
    serve_to_end(lab, serializer=pickle)
    lab.start(lab.server(pickle))
    with stream(lab):
        slow.let = True
        wait_until(lambda: restoring.status.records)
    lab.assert_one_result_each()
    assert restoring.status.restarts == 0


def test_retention_passes_the_groups_offset(lab):
    trained(ROWS).save(lab.model)
    lab.create(lab.events)
    lab.send(QUERIES[:100])
    serve_to_end(lab)
    lab.send(QUERIES[100:])
    lab.expire(lab.events, before=250)
    with pytest.raises(ServiceError, match=r"retention has deleted offset 100 .*--force"):
        serve_to_end(lab)
    serve_to_end(lab, force=True)
    assert [result["offset"] for result in lab.read()] == [*range(100), *range(250, 300)]
