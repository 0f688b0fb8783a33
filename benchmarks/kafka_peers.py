"""The two loops that `consume` is measured against. Neither uses transactions or keeps state.

python -m benchmarks.kafka_peers copy|forest SETTINGS_JSON INPUT OUTPUT RECORDS
"""

import json
import sys
from collections.abc import Callable

import msgspec
from kafka import KafkaConsumer, KafkaProducer, TopicPartition


def forest() -> Callable[[bytes], bytes]:
    from river.forest import ARFClassifier

    model = ARFClassifier(seed=0)

    def predict_and_learn(value: bytes) -> bytes:
        x = msgspec.json.decode(value)
        y = x.pop("label")
        proba = model.predict_proba_one(x)
        model.learn_one(x, y)
        return msgspec.json.encode({str(label): p for label, p in proba.items()})

    return predict_and_learn


def main(name: str, settings: str, source: str, sink: str, records: str) -> None:
    def connect(client: type):
        return client(
            **{k: v for k, v in json.loads(settings).items() if k in client.DEFAULT_CONFIG}
        )

    answer = forest() if name == "forest" else None
    partition, left = TopicPartition(source, 0), int(records)
    with connect(KafkaConsumer) as consumer, connect(KafkaProducer) as producer:
        consumer.assign([partition])
        consumer.seek(partition, 0)
        while left > 0:
            batch = consumer.poll(100).get(partition, [])[:left]
            for record in batch:
                producer.send(sink, answer(record.value) if answer else record.value, record.key)
            left -= len(batch)


if __name__ == "__main__":
    main(*sys.argv[1:])
