"""On two real executors."""

import datetime as dt
import math
import os
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark import TaskContext
from pyspark.ml.linalg import Vectors

import streamkde
import streamkde.spark
from streamkde import DensityClassifier
from tests.streams import held_out_loss, mixed
from tests.test_docs import run_examples
from tools.spark import local_cluster


def table(rows, seed=0):
    records, labels = zip(*mixed(rows, seed), strict=True)
    return (
        pd.DataFrame(records)
        .drop(columns="late")
        .assign(label=labels)
        .sample(frac=1, random_state=0)
    )


@pytest.fixture(scope="module")
def spark():
    if not shutil.which("java") and not os.environ.get("CI"):
        pytest.skip("Spark needs Java")
    session = local_cluster(2)
    yield session
    session.stop()


@pytest.fixture(scope="module")
def whole():
    model, rows = DensityClassifier(), table(4000)
    model.learn_many(rows.drop(columns="label"), rows.label)
    return model


def test_a_tree_of_merges_equals_one_pass_though_a_task_is_run_again(spark, whole, tmp_path):
    def fail_once(batches):
        yield from batches
        task = TaskContext.get()
        if task.partitionId() == 3 and task.attemptNumber() == 0:
            Path(tmp_path / "failed").touch()
            raise OSError("a disk went away")

    df = spark.createDataFrame(table(4000)).repartition(streamkde.spark.FAN_IN + 2)
    streamkde.spark.fit(df.mapInArrow(fail_once, df.schema), target="label").save(
        tmp_path / "model"
    )
    model, test = streamkde.load(tmp_path / "model"), table(3000, seed=1)
    assert (tmp_path / "failed").exists()
    assert model.class_counts == whole.class_counts
    X = test.drop(columns="label")
    assert held_out_loss(model, X, test.label) < 1.03 * held_out_loss(whole, X, test.label)
    model.learn_one({"size": 1.0}, "a")
    assert model.rows == 4001


def test_predictions_are_the_models_own_also_in_a_stream(spark, whole, tmp_path):
    rows = table(300, seed=1).reset_index(drop=True)
    df = spark.createDataFrame(rows).coalesce(2)
    df.write.parquet(str(tmp_path / "rows"))
    stream = spark.readStream.schema(df.schema).parquet(str(tmp_path / "rows"))
    writer = streamkde.spark.predict(whole, stream).writeStream.format("memory")
    writer.queryName("scored").trigger(availableNow=True).start().awaitTermination()
    for scored in (streamkde.spark.predict(whole, df), spark.table("scored")):
        found = scored.toPandas()
        assert list(found) == [*rows, "prediction", "probability"] and len(found) == 300
        X = found[list(rows)]
        assert found.prediction.tolist() == whole.predict_many(X).tolist()
        proba = pd.DataFrame(found.probability.tolist())[list(whole.classes)]
        np.testing.assert_allclose(proba, whole.predict_proba_many(X))


def test_sparks_types_weights_and_a_model_to_start_from(spark):
    def row(index):
        y = index % 2
        return (
            dt.datetime(2024, 3, 1 + index % 28, 3 + 12 * y),
            Decimal(index) / 100,
            {"plan": "ab"[y]},
            (float(y), [f"t{y}"]),
            Vectors.sparse(2, {y: 1.0}),
            7 + y,
            2.0,
            None if index >= 100 else y,
        )

    columns = ["at", "price", "tags", "user", "vector", "shop.id", "w", "y"]
    once = spark.createDataFrame(map(row, range(110)), columns).coalesce(1)
    start = DensityClassifier(categorical=["shop.id"], reject_cost=0.0, reject_label=-1)
    start.learn_one({"price": 1.0}, 0)
    model = streamkde.spark.fit(once.union(once), "y", weight="w", model=start)
    assert (model.class_counts, start.rows) == ({0: 201, 1: 200}, 1)
    kinds = {str(name): kind for name, kind in model.features.items()}
    expected = {"at": "time", "price": "number", "tags.plan": "category", "shop.id": "category"}
    assert kinds.items() >= (expected | {"user._1": "number", "user._2": "list"}).items()
    assert kinds["vector"] == "list"
    for scored in streamkde.spark.predict(model, once.where("y is not null")).collect():
        assert scored.probability[scored.y] > 0.8 and scored.prediction in (-1, scored.y)


def test_long_sparse_vectors_stay_sparse_and_a_label_of_nan_is_none(spark):
    def row(index):
        words = Vectors.sparse(2**18, {index % 50: 1.0, 1000 + index % 2: 1.0})
        short = Vectors.dense([0, index % 7]) if index % 3 else Vectors.sparse(2, {1: index % 7})
        return words, short if index else None, index % 2 * 1.0 if index < 400 else math.nan

    df = spark.createDataFrame(map(row, range(410)), ["words", "short", "y"]).coalesce(1)
    model = streamkde.spark.fit(df, "y")
    assert model.class_counts == {0: 200, 1: 200}
    assert [name for name in model.features if "short" in name] == ["short"]
    assert streamkde.spark.predict(model, df).where("prediction = y").count() == 400


def test_mistakes_are_named(spark, whole):
    df = spark.createDataFrame([(1.0, None)], "prediction double, y string").coalesce(1)
    with pytest.raises(ValueError, match="no column is named 'label': there are prediction, y"):
        streamkde.spark.fit(df, "label")
    with pytest.raises(ValueError, match="no row has a label"):
        streamkde.spark.fit(df, "y")
    with pytest.raises(ValueError, match="a column is named 'prediction'"):
        streamkde.spark.predict(whole, df)


def test_the_manuals_examples_run(spark):
    run_examples("docs/integrations.md", spark=spark)
