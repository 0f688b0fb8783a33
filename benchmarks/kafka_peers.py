"""The two loops that `consume` is measured against. Both are exactly-once; neither saves a model.

python -m benchmarks.kafka_peers bare|quix SETTINGS_JSON INPUT OUTPUT RECORDS
"""

import json
import sys
import tempfile


def bare(settings: dict, source: str, sink: str, records: int) -> None:
    """Copy each poll's records in one transaction, with the client settings of `consume`."""
    from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition

    def connect(client: type, **own: object):
        return client(**{k: v for k, v in settings.items() if k in client.DEFAULT_CONFIG}, **own)

    partition = TopicPartition(source, 0)
    with (
        connect(KafkaConsumer, group_id=sink, enable_auto_commit=False) as consumer,
        connect(KafkaProducer, transactional_id=sink) as producer,
    ):
        consumer.assign([partition])
        consumer.seek(partition, 0)
        producer.init_transactions()
        while records > 0:
            if batch := consumer.poll(100).get(partition, [])[:records]:
                producer.begin_transaction()
                for record in batch:
                    producer.send(sink, record.value, record.key)
                offsets = {partition: OffsetAndMetadata(batch[-1].offset + 1)}
                producer.send_offsets_to_transaction(offsets, consumer.group_metadata())
                producer.commit_transaction()
                records -= len(batch)


def quix(settings: dict, source: str, sink: str, records: int) -> None:
    """Predict and learn with river's adaptive random forest, inside Quix Streams."""
    from quixstreams import Application
    from river.forest import ARFClassifier

    model = ARFClassifier(seed=0)

    def predict_and_learn(x: dict) -> dict:
        y = x.pop("label")
        proba = model.predict_proba_one(x)
        model.learn_one(x, y)
        return {str(label): p for label, p in proba.items()}

    with tempfile.TemporaryDirectory() as folder:
        app = Application(
            settings["bootstrap_servers"],
            consumer_group=sink,
            auto_offset_reset="earliest",
            processing_guarantee="exactly-once",
            state_dir=folder,
        )
        app.dataframe(app.topic(source)).apply(predict_and_learn).to_topic(app.topic(sink))
        app.run(count=records, collect=False)


if __name__ == "__main__":
    name, settings, source, sink, records = sys.argv[1:]
    {"bare": bare, "quix": quix}[name](json.loads(settings), source, sink, int(records))
