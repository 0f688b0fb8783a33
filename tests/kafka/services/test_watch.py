"""Input that cannot be used, or that teaches nothing."""

import pytest

from streamkde.kafka import Roles, ServiceError
from tests.kafka.lab import PATIENCE, assert_same_model, make_rows, trained, wait_until, without

ROWS = make_rows(300)
AVRO = b"\x00\x00\x00\x00\x07\x02"


@pytest.fixture(autouse=True)
def topic(lab):
    lab.create(lab.events)


def test_an_unreadable_topic_is_not_spent(lab):
    trained(ROWS).save(lab.model)
    lab.send([AVRO] * 200)
    for service in (lab.learner(), lab.server()):
        with pytest.raises(ServiceError, match=r"200 of the last 200 .* give --schema-registry"):
            lab.start(service).result(PATIENCE)
    assert lab.records(lab.dead_letters) == []
    assert lab.learn(force=True).status.dead_letters == 200


def test_a_topic_that_turns_unreadable_stops_a_learner_and_each_restart(lab):
    lab.send(ROWS)
    learner = lab.learner()
    running = lab.start(learner)
    wait_until(lambda: learner.status.records == len(ROWS))
    lab.send([AVRO] * 3000)
    with pytest.raises(ServiceError, match="cannot be used"):
        running.result(PATIENCE)
    with pytest.raises(ServiceError, match="cannot be used"):
        lab.learn()
    assert len(lab.records(lab.dead_letters)) <= 900


def test_a_past_burst_of_bad_records_and_any_number_of_tombstones_stop_nothing(lab):
    lab.send([*[AVRO] * 1500, *ROWS])
    lab.send([None] * 1500, key=b"deleted")
    assert_same_model(lab.learn().model, trained(ROWS))


def test_labels_that_cannot_be_read_stop_a_learner_among_good_events(lab):
    lab.create(lab.labels)
    lab.send([{"id": number, "size": 1} for number in range(1000)])
    lab.send([{"id": number, "lable": "a"} for number in range(30)], lab.labels)
    with pytest.raises(ServiceError, match=f"of {lab.labels} cannot be used.*has no 'label'"):
        lab.learn(id_field="id", labels_topic=lab.labels)


def test_a_misspelt_target_uses_up_nothing(lab):
    lab.send(ROWS)
    with pytest.raises(ServiceError, match="has the target 'lable', only length, width"):
        lab.learn(roles=Roles("lable"))
    assert_same_model(lab.learn().model, trained(ROWS))
    lab.assert_one_result_each()


def test_a_few_records_without_the_target_get_a_warning(lab, caplog):
    lab.send(ROWS[:3])
    lab.learn(roles=Roles("lable"))
    assert "has the target 'lable'" in caplog.text


def test_a_label_that_is_renamed_midway_shows(lab, caplog):
    lab.send([*ROWS, *({**without(row, "label"), "class": row["label"]} for row in ROWS)])
    learner = lab.learner()
    lab.start(learner)
    wait_until(lambda: learner.status.records_since_label == 300)
    warning = "no usable label in the last 300 records: none has the target 'label', only length"
    assert "300 learned" in learner.status.line()
    assert warning in learner.status.line()
    assert "none has the target 'label'" in caplog.text
    lab.send(ROWS[:1])
    wait_until(lambda: learner.status.warning is None)


def test_a_change_of_concept_is_a_metric(lab):
    rows = make_rows(3000)
    swapped = [{**row, "label": "bca"["abc".index(row["label"])]} for row in rows[2000:]]
    lab.send(rows[:2000])
    before = lab.learn().status.concept_changes
    lab.send(swapped)
    learner = lab.learn()
    assert before < learner.status.concept_changes == learner.model.change_count


def test_labels_that_are_always_rare_give_no_warning(lab):
    lab.send([row if n % 150 == 0 else {**row, "label": None} for n, row in enumerate(ROWS * 3)])
    assert lab.learn().status.warning is None


def test_features_that_no_record_has_use_up_nothing(lab):
    lab.send(ROWS)
    with pytest.raises(ServiceError, match=r"300 records .* has a feature .* only length, width"):
        lab.learn(roles=Roles("label", features=("lenght",)))
    assert_same_model(lab.learn().model, trained(ROWS))
    lab.assert_one_result_each()


def test_a_server_refuses_the_topic_of_another_model(lab):
    trained(ROWS).save(lab.model)
    lab.send([{"height": 1.0}] * 200)
    with pytest.raises(ServiceError, match="has a feature for the model, only height"):
        lab.start(lab.server()).result(PATIENCE)
    assert lab.read() == []
    lab.start(lab.server(force=True, stop_at_end=True)).result(PATIENCE)
    lab.assert_one_result_each()


def test_features_that_are_renamed_midway_show(lab):
    trained(ROWS).save(lab.model)
    lab.send([*ROWS, *({"data": row} for row in ROWS)])
    server = lab.server()
    lab.start(server)
    wait_until(lambda: "none of the last 300 records" in server.status.line())
    assert "only data.length" in server.status.line()
    lab.send(ROWS[:1])
    wait_until(lambda: server.status.warning is None)


def test_a_name_that_no_record_has_gets_one_warning(lab, caplog):
    lab.send([{**row, "shop": {"zip": 1}} for row in ROWS[:50]] + ROWS)
    roles = Roles("label", ignore=("colur", "shop"), categorical=("Colour",), weight="wieght")
    assert lab.learn(roles=roles, id_field="order").model.rows == 350
    assert caplog.text.count("has the field 'colur' or 'wieght' or 'order', only length") == 1


def test_the_warning_tells_labels_that_do_not_come_from_ids_that_do_not_match(lab):
    lab.create(lab.labels)
    lab.send([{"id": number, "size": 1} for number in range(200)])
    learner = lab.learner(id_field="id", labels_topic=lab.labels)
    lab.start(learner)
    wait_until(lambda: f"200 records: none has come on {lab.labels}" in learner.status.line())
    lab.send([{"id": f"order-{number}", "label": "a"} for number in range(30)], lab.labels)
    cause = f"of 30 on {lab.labels}, none has found its event by 'id'"
    wait_until(lambda: cause in learner.status.line())


def test_the_warning_says_why_updates_teach_nothing(lab):
    lab.send([{"op": "u", "before": None, "after": row} for row in ROWS])
    assert "only if its 'before' is the whole row" in lab.learn().status.warning
