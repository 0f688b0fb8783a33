"""Learns from a Spark DataFrame, and scores one. It needs the `spark` extra, on executors too.

A task's model is its output and nothing else, so a task that Spark runs again counts once.
"""

from __future__ import annotations

import copy
import itertools
import math
import pickle
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import TaskContext, cloudpickle
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from streamkde.classifier import DensityClassifier, merge
from streamkde.engine import batches

FAN_IN = 8  # models that one task merges
# What shards have tuned does not quite suit their sum. So each task holds back some rows, and the
# merged model ends by learning those of a few tasks.
HELD_ROWS, HOLDING_TASKS = 4096, 8
SHARDS = "place long, is_held boolean, model binary"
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
        The column of labels. A row where it is null is passed over.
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
    blank, names = start.clone(), df.columns

    def fitted(tables: Iterable[pa.Table]) -> DensityClassifier:
        shard = blank.clone()
        for table in tables:
            table = table.rename_columns(names)
            X = table.drop_columns([name for name in (target, weight) if name])
            weights = table[weight].to_pylist() if weight else 1.0
            shard.learn_many(_rows(X), table[target].to_pylist(), weights)
        return shard

    def learn(partition: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        place, held = _task().partitionId(), list[pa.Table]()
        for is_held, tables in ((False, _holding_back(partition, held, place)), (True, held)):
            if (shard := fitted(tables)).rows:
                yield _shard(place, shard, is_held)

    labelled = df.where(_column(target).isNotNull()).select(_readable(df))
    labelled = labelled.toDF(*map(str, range(len(names))))  # mapInArrow trips over dots
    shards = labelled.mapInArrow(learn, SHARDS).persist()
    try:
        models = _merge_in_a_tree(shards)
    finally:
        shards.unpersist()
    if not models:
        raise ValueError(f"no row has a label in the column {target!r}")
    return merge(itertools.chain([start], map(pickle.loads, models)), check=False)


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


def _task() -> TaskContext:
    task = TaskContext.get()
    assert task is not None
    return task


def _column(name: str) -> Column:
    """A dot in its name is only a dot."""
    return sql.col("`{}`".format(name.replace("`", "``")))


def _readable(df: DataFrame) -> list[Column]:
    """Its columns, with MLlib's vectors as arrays."""
    return [
        vector_to_array(_column(field.name)).alias(field.name)
        if isinstance(field.dataType, VectorUDT)
        else _column(field.name)
        for field in df.schema
    ]


def _rows(table: pa.Table) -> Any:
    """A table, or its records if it has maps, which Arrow would give as lists of pairs."""
    has_maps = any("map<" in str(kind) for kind in table.schema.types)
    return table.to_pylist(maps_as_pydicts="strict") if has_maps else table


def _holding_back(
    partition: Iterable[pa.RecordBatch], held: list[pa.Table], seed: int
) -> Iterator[pa.Table]:
    """All rows but a uniform sample, which is left in `held`."""
    rng, draws = np.random.default_rng(seed), np.zeros(0)
    for batch in partition:
        table = pa.concat_tables([*held, pa.table(batch)])
        draws = np.concatenate([draws, rng.random(len(batch))])
        kept, others = np.split(np.argsort(draws), [HELD_ROWS])
        held[:], draws = [table.take(kept)], draws[kept]
        yield table.take(np.sort(others))


def _shard(place: int, model: DensityClassifier, is_held: bool = False) -> pa.RecordBatch:
    content = cloudpickle.dumps(model)
    return pa.record_batch({"place": [place], "is_held": [is_held], "model": [content]})


def _merge_in_a_tree(shards: DataFrame) -> list[bytes]:
    """The few models that are left for the driver."""
    places = sorted(row.place for row in shards.where("is_held").select("place").collect())
    spread = places[:: max(math.ceil(len(places) / HOLDING_TASKS), 1)]
    is_last = shards.is_held & shards.place.isin(spread)
    level, last = shards.where(~is_last), max(places, default=0)
    while last >= FAN_IN:
        groups = level.withColumn("place", sql.floor(sql.col("place") / FAN_IN)).groupBy("place")
        level, last = groups.applyInArrow(_merge_group, SHARDS), last // FAN_IN
    return [row.model for row in sorted(level.union(shards.where(is_last)).collect())]


def _merge_group(group: pa.Table) -> pa.Table:
    models = (pickle.loads(content.as_py()) for content in group.sort_by("model")["model"])
    return pa.table(_shard(group["place"][0].as_py(), merge(models, check=False)))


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
