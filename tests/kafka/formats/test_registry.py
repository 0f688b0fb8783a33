"""Records that confluent-kafka wrote, with their schemas in a real registry."""

import base64
import importlib
import json
import subprocess
import sys
import urllib.request
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest
from confluent_kafka import Producer
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext

from streamkde.kafka import Cluster, ServiceError
from streamkde.kafka.formats import Decoder
from streamkde.kafka.formats.registry import Registry
from tests.kafka.lab import (
    PATIENCE,
    assert_same_model,
    http_server,
    label_counts,
    make_rows,
    trained,
    wait_until,
    without,
)

ROWS = make_rows(90)
TYPES = {"length": "double", "width": "double", "colour": "string", "label": "string"}
MOMENT = datetime(2026, 3, 1, 8, 30, tzinfo=UTC)
PROTO = {
    "shop.proto": """
        syntax = "proto3";
        message Shop { int64 zip = 1; }
    """,
    "payment.proto": """
        syntax = "proto3";
        import "google/protobuf/timestamp.proto";
        import "google/protobuf/wrappers.proto";
        import "shop.proto";
        message Row { double length = 1; double width = 2; string colour = 3; string label = 4; }
        message Outer {
            message Payment {
                enum Channel { WEB = 0; APP = 1; }
                int64 items = 1;
                optional double tip = 2;
                Channel channel = 3;
                repeated string tags = 4;
                map<string, int32> cart = 5;
                google.protobuf.Timestamp at = 6;
                google.protobuf.Int64Value age = 7;
                Shop shop = 8;
            }
        }
    """,
}
PAYMENT = {
    "items": 0,
    "tip": None,
    "channel": "WEB",
    "tags": ["gift"],
    "cart": {"sku1": 2},
    "at": "2026-03-01T08:30:00Z",
    "age": 41,
    "shop": {"zip": 75001},
}


def record_of(name, types):
    fields = [{"name": field, "type": type_} for field, type_ in types.items()]
    return {"type": "record", "name": name, "fields": fields}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proto")
    for name, text in PROTO.items():
        (folder / name).write_text(text)
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", *PROTO]
    subprocess.run(protoc, cwd=folder, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("payment_pb2")


@pytest.fixture
def client(lab, registry):
    lab.create(lab.events)
    lab.cluster = Cluster(lab.address, schema_registry=registry)
    return SchemaRegistryClient({"url": registry})


def avro(client, types, name="Row"):
    return AvroSerializer(client, json.dumps(record_of(name, types)))


def write(lab, serialize, rows, topic=None, keys=None):
    topic = topic or lab.events
    with Producer({"bootstrap.servers": lab.address}) as producer:
        for number, row in enumerate(rows):
            key = keys and keys({"id": number}, SerializationContext(topic, "key"))
            producer.produce(topic, serialize(row, SerializationContext(topic, "value")), key)


def decode(registry, value):
    decoder = Decoder(Registry({"url": registry}, wait=lambda cause: cause and pytest.fail(cause)))
    return decoder.fields(SimpleNamespace(value=value, key=None, headers=()))


def test_each_format_gives_the_model_that_json_does(lab, client, messages):
    """One topic even mixes them."""
    write(lab, avro(client, TYPES), ROWS[:30])
    subjects = {"subject.name.strategy": lambda context, name: f"{lab.name}-{name}"}
    json_schema = json.dumps(
        {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Json"}
    )
    write(lab, JSONSerializer(json_schema, client, conf=subjects), ROWS[30:50])
    protobuf = ProtobufSerializer(messages.Row, client, subjects)
    write(lab, protobuf, [messages.Row(**row) for row in ROWS[50:80]])
    lab.send(ROWS[80:])
    lab.learn_without_saving()
    assert_same_model(lab.learn().model, trained(ROWS))

    server = lab.server(output=f"{lab.name}-served", stop_at_end=True)
    lab.start(server).result(PATIENCE)
    assert len(lab.read(server.job.output)) == len(ROWS)


def test_a_schema_that_evolves(lab, client):
    rows = [without(row, "width") for row in ROWS[:30]]
    rows += [*ROWS[30:60], *(without(row, "colour") for row in ROWS[60:])]
    for first in (0, 30, 60):
        write(lab, avro(client, {name: TYPES[name] for name in rows[first]}), rows[first:][:30])
    assert_same_model(lab.learn().model, trained(rows))


def test_the_values_of_avro(lab, client, registry):
    client.register_schema(lab.name, Schema(json.dumps(record_of("Shop", {"zip": "long"}))))
    types = {
        "items": "long",
        "tip": ["null", "double"],
        "channel": {"type": "enum", "name": "Channel", "symbols": ["WEB", "APP"]},
        "tags": {"type": "array", "items": "string"},
        "cart": {"type": "map", "values": "int"},
        "at": {"type": "long", "logicalType": "timestamp-millis"},
        "age": {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 1},
        "seen": ["null", {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}],
        "shop": "Shop",
    }
    references = [SchemaReference("Shop", lab.name, 1)]
    serialize = AvroSerializer(
        client, Schema(json.dumps(record_of("P", types)), "AVRO", references)
    )
    row = {**PAYMENT, "at": MOMENT, "age": Decimal("41.5"), "seen": int(MOMENT.timestamp() * 1e6)}
    value = serialize(row, SerializationContext(lab.events, "value"))
    assert decode(registry, value) == {**PAYMENT, "age": "41.5", "seen": MOMENT.isoformat()}
    for damaged in (value[:-2], value + b"more"):
        with pytest.raises(ValueError, match="Avro schema"):
            decode(registry, damaged)


@pytest.mark.parametrize("form", ["descriptor", "text"])
def test_the_values_of_protobuf(lab, client, registry, messages, form):
    given = {**PAYMENT, "at": MOMENT, "age": {"value": 41}}
    serialize = ProtobufSerializer(messages.Outer.Payment, client)
    value = serialize(messages.Outer.Payment(**given), SerializationContext(lab.events, "value"))
    if form == "text":  # as Java's clients register it
        client.register_schema(f"{lab.name}-shop", Schema(PROTO["shop.proto"], "PROTOBUF"))
        references = [SchemaReference("shop.proto", f"{lab.name}-shop", 1)]
        schema = Schema(PROTO["payment.proto"], "PROTOBUF", references)
        value = b"\0" + client.register_schema(lab.name, schema).to_bytes(4) + value[5:]
    assert decode(registry, value) == PAYMENT
    with pytest.raises(ValueError, match="Protobuf schema"):
        decode(registry, value[:-1])


def test_keys_with_schemas_of_their_own_are_joined(lab, client):
    lab.create(lab.labels)
    events, keys = avro(client, without(TYPES, "label")), avro(client, {"id": "long"}, "EventKey")
    write(lab, events, [without(row, "label") for row in ROWS], keys=keys)
    labels, keys = avro(client, {"label": "string"}), avro(client, {"id": "int"}, "LabelKey")
    write(lab, labels, [{"label": row["label"]} for row in ROWS], lab.labels, keys)
    assert lab.learn(labels_topic=lab.labels).model.class_counts == label_counts(ROWS)


def test_an_unknown_schema_makes_a_dead_letter(lab, client):
    lab.send([b"\x00\x00\x0f\x42\x40\x02", *ROWS])
    assert lab.learn().model.rows == len(ROWS)
    assert "has no schema 1000000" in lab.read(lab.dead_letters)[0]["reason"]


def test_the_wrong_registry_is_not_asked_for_every_record(lab, client):
    requests = []

    def answer(request):
        requests.append(request.path)
        return 404, b'{"error_code": 40403, "message": "Schema not found"}'

    lab.send([b"\x00\x00\x00\x00\x07\x02"] * 5000)
    with http_server(answer) as url:
        lab.cluster = Cluster(lab.address, schema_registry=url)
        with pytest.raises(ServiceError, match=r"cannot be used: .* has no schema 7"):
            lab.learn()
    assert len(requests) < 10


def test_a_schema_that_was_unknown_is_asked_for_again(monkeypatch):
    answers = [(200, b'{"schema": "\\"long\\""}'), (404, b'{"error_code": 40403, "message": ""}')]
    monkeypatch.setattr("streamkde.kafka.formats.registry.ASK_AGAIN_SECONDS", 0)
    with http_server(lambda _: answers.pop()) as url:
        schemas = Registry({"url": url}, lambda _: None)
        with pytest.raises(ValueError, match="has no schema 7"):
            schemas.reader(7)
        assert schemas.reader(7)(b"\x02") == 1


def test_a_login_and_an_outage_during_recovery(lab, client, registry):
    write(lab, avro(client, TYPES), ROWS)
    lab.learn_without_saving()
    failures = [404]

    def gateway(request):
        if request.headers["Authorization"] != f"Basic {base64.b64encode(b'app:sesame').decode()}":
            return 401, b"{}"
        if failures:
            return failures[0], b"no server behind this gateway"
        with urllib.request.urlopen(registry + request.path) as page:
            return 200, page.read()

    lab.cluster = Cluster(lab.address)
    with pytest.raises(ServiceError, match="has been run with --schema-registry"):
        lab.learn()
    with http_server(gateway) as url:
        lab.cluster = Cluster(lab.address, schema_registry=url)
        with pytest.raises(ServiceError, match=r"registry refused us \(401\)"):
            lab.learn()
        login = {"basic": {"auth": {"user": {"info": "app:sesame"}}}}  # as TOML reads dotted names
        lab.cluster = Cluster(lab.address, {"schema_registry": login}, url)
        learner = lab.learner(stop_at_end=True)
        running = lab.start(learner)
        wait_until(lambda: "the schema registry (it answered 404)" in learner.status.line())
        assert learner.status.is_alive
        assert not learner.status.is_ready
        failures.clear()
        running.result(PATIENCE)
    assert_same_model(learner.model, trained(ROWS))
    assert lab.records(lab.dead_letters) == []
