"""Learns from a Spark DataFrame, and scores one. It needs the `spark` extra, on executors too.

A task has no effect but its output, so a task that Spark runs again counts once.

What shards have tuned does not quite suit their sum. So each task also hands on a uniform sample of
rows that it has not learned, and each merge ends by learning some of those.
"""

from __future__ import annotations

import copy
import io
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext, cloudpickle
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from streamkde.classifier import DensityClassifier, merge
from streamkde.engine import batches

FAN_IN = 8  # models that one task merges
HELD_ROWS = 4096  # by each task that learns
DRAW = "draw"  # a column of random numbers; the rows with the lowest are held back
LONGEST_DENSE = 2048  # a longer vector is taken for hashed words or one-hot ids
SHARDS = "place long, model binary, held binary"
SQL_TYPES = {bool: "boolean", int: "long", float: "double", str: "string"}
ARROW_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


def fit(
    df: DataFrame,
    target: str,
    *,
    weight: str | None = None,
    model: DensityClassifier | None = None,
) -> DensityClassifier:
    """Learn each partition on an executor, and merge the models in a tree.

    Parameters
    ----------
    df
        Every column but the target and the weight is a feature.
    target
        The column of labels. A row where it is null or NaN is passed over.
    weight
        A column of weights.
    model
        Gives the settings. What it has learned is merged in, and it is left as it is.

    Returns
    -------
    An ordinary `DensityClassifier`.
    """
    if df.isStreaming:
        raise ValueError("fit needs a DataFrame that ends: for a stream, call it in foreachBatch")
    for name in filter(None, (target, weight)):
        if name not in df.columns:
            raise ValueError(f"no column is named {name!r}: there are {', '.join(df.columns)}")
    start = DensityClassifier() if model is None else model
    learner = Learner(start.clone(), df.columns, target, weight)
    has_label = _column(target).isNotNull()
    if dict(df.dtypes)[target] in ("float", "double"):
        has_label &= ~sql.isnan(_column(target))
    labelled = df.where(has_label).select(_readable(df))
    labelled = labelled.toDF(*map(str, range(len(df.columns))))  # mapInArrow trips over dots
    shards = labelled.mapInArrow(learner.learn_partition, SHARDS).persist()
    try:
        last = learner.merge_in_a_tree(shards)
    finally:
        shards.unpersist()
    if not last:
        raise ValueError(f"no row has a label in the column {target!r}")
    return learner.join(start, last, held_rows=0)[0]


def predict(
    model: DensityClassifier,
    df: DataFrame,
    *,
    prediction: str = "prediction",
    probability: str = "probability",
) -> DataFrame:
    """Score a DataFrame, which may be a streaming one, with the model as it is now.

    Returns
    -------
    `df` with two more columns: the decision, and a map from each label to its probability. Labels
    keep their type if all are bools, integers, floats or strings, and are otherwise strings.
    """
    if not model.rows:
        raise ValueError("the model has learned nothing yet")
    for name in (prediction, probability):
        if name in df.columns:
            raise ValueError(f"a column is named {name!r}: pass prediction= or probability=")
    frozen = copy.deepcopy(model)
    frozen.pause()
    actions = [*model.classes, *(action for action, _ in model.loss or ())]
    actions += [] if model.reject_cost is None else [model.reject_label]
    action_type, label_type = _type_of(actions), _type_of(model.classes)

    def score(structs: Iterator[pa.Array]) -> Iterator[pa.Array]:
        batches.CORES = _task().cpus()
        for struct in structs:
            X = _rows(pa.Table.from_struct_array(struct))
            proba = frozen.process_many(X, None, learn=False)
            decisions = _array(frozen.decide_many(proba), action_type)
            yield pa.StructArray.from_arrays(
                [decisions, _maps(_array(frozen.classes, label_type), proba)], ["action", "proba"]
            )

    schema = f"action {SQL_TYPES[action_type]}, proba map<{SQL_TYPES[label_type]}, double>"
    answer = sql.arrow_udf(score, schema)(sql.struct(_readable(df)))  # type: ignore[call-overload]
    return df.withColumns({prediction: answer.action, probability: answer.proba})


@dataclass
class Learner:
    """The steps of `fit`. A shard is a row of `SHARDS`."""

    blank: DensityClassifier
    names: list[str]
    target: str
    weight: str | None

    def learn_partition(self, partition: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        place, model, held = _task().partitionId(), self.blank.clone(), None
        rng = np.random.default_rng(place)
        for batch in partition:
            table = pa.table(batch).append_column(DRAW, [rng.random(len(batch))])
            table = table if held is None else pa.concat_tables([held, table])
            held = self._learn(model, table, HELD_ROWS)
        if held:
            yield _shard(place, model, held)

    def merge_in_a_tree(self, shards: DataFrame) -> list[dict[str, Any]]:
        """The few shards that are left for the driver."""
        last = shards.agg(sql.max("place")).collect()[0][0] or 0
        while last >= FAN_IN:
            last //= FAN_IN
            groups = shards.withColumn("place", sql.floor(shards.place / FAN_IN)).groupBy("place")
            shards = groups.applyInArrow(self._merger(groups=last + 1), SHARDS)
        return [row.asDict() for row in shards.collect()]

    def _merger(self, groups: int) -> Callable[[pa.Table], pa.Table]:
        def merge_group(group: pa.Table) -> pa.Table:
            held_rows = HELD_ROWS * max(FAN_IN // groups, 1)  # the driver gets as many in any case
            joined = self.join(self.blank, group.to_pylist(), held_rows)
            return pa.table(_shard(group["place"][0].as_py(), *joined))

        return merge_group

    def join(
        self, start: DensityClassifier, shards: list[dict[str, Any]], held_rows: int
    ) -> tuple[DensityClassifier, pa.Table]:
        """One model of all, and the rows that it has still not learned."""
        shards = sorted(shards, key=lambda shard: shard["held"])  # however they arrived
        models = (pickle.loads(shard["model"]) for shard in shards)
        model = merge(itertools.chain([start], models), check=False)
        held = pa.concat_tables(pa.ipc.open_stream(shard["held"]).read_all() for shard in shards)
        # The lowest draws come last: they are a fair sample, whatever the partitions' sizes.
        return model, self._learn(model, held.sort_by([(DRAW, "descending")]), held_rows)

    def _learn(self, model: DensityClassifier, table: pa.Table, held_rows: int) -> pa.Table:
        """Learn rows in their order, but for those of the lowest draws, which are returned."""
        held, others = np.split(np.argsort(table[DRAW].to_numpy()), [held_rows])
        rows = table.take(np.sort(others)).drop_columns(DRAW).rename_columns(self.names)
        X = rows.drop_columns([name for name in (self.target, self.weight) if name])
        weights = rows[self.weight].to_pylist() if self.weight else 1.0
        model.learn_many(_rows(X), rows[self.target].to_pylist(), weights)
        return table.take(held)


def _task() -> TaskContext:
    task = TaskContext.get()
    assert task is not None
    return task


def _column(name: str) -> Column:
    """A dot in its name is only a dot."""
    return sql.col("`{}`".format(name.replace("`", "``")))


def _readable(df: DataFrame) -> list[Column]:
    """Its columns, with MLlib's vectors as the structs that hold them."""
    return [
        sql.unwrap_udt(_column(field.name)).alias(field.name)
        if isinstance(field.dataType, VectorUDT)
        else _column(field.name)
        for field in df.schema
    ]


def _rows(table: pa.Table) -> Any:
    """A table, or its records if it has vectors, or maps, which Arrow gives as lists of pairs."""
    structs = (field for field in table.schema if pa.types.is_struct(field.type))
    vectors = [field.name for field in structs if field.type.names == VectorUDT.sqlType().names]
    if not vectors and not any("map<" in str(kind) for kind in table.schema.types):
        return table
    records = table.to_pylist(maps_as_pydicts="strict")
    for record, name in itertools.product(records, vectors):
        record[name] = record[name] and _vector(record[name])
    return records


def _vector(stored: dict[str, Any]) -> list[float] | dict[int, float]:
    """Its size decides the form, since MLlib stores each row in whichever is smaller."""
    values, indices = stored["values"], stored["indices"]
    size = len(values) if indices is None else stored["size"]
    entries = dict(enumerate(values) if indices is None else zip(indices, values, strict=True))
    if size > LONGEST_DENSE:
        return {index: value for index, value in entries.items() if value}
    return [entries.get(index, 0.0) for index in range(size)]


def _shard(place: int, model: DensityClassifier, held: pa.Table) -> pa.RecordBatch:
    sink = io.BytesIO()
    with pa.ipc.new_stream(sink, held.schema) as writer:
        writer.write_table(held)
    content = cloudpickle.dumps(model)
    return pa.record_batch({"place": [place], "model": [content], "held": [sink.getvalue()]})


def _type_of(labels: Iterable[Any]) -> type:
    first, *others = set(map(type, labels))
    return first if first in SQL_TYPES and not others else str


def _array(labels: Iterable[Any], kind: type) -> pa.Array:
    return pa.array(map(kind, labels), ARROW_TYPES[kind])


def _maps(labels: pa.Array, proba: np.ndarray) -> pa.Array:
    rows, classes = proba.shape
    keys = labels.take(np.tile(np.arange(classes), rows))
    return pa.MapArray.from_arrays(
        np.arange(rows + 1, dtype=np.int32) * classes, keys, proba.ravel()
    )
