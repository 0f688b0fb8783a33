import copy
import datetime as dt
import enum
import os
import pickle
import struct

import numpy as np
import pytest

import streamkde
from streamkde import DensityClassifier, archive, densities
from tests.streams import mixed, replayed, trained


class Laplace(densities.Density):
    def __init__(self, width=1.0):
        self.width = width

    def start(self):
        return {"weight": 0.0, "sum": np.zeros(1)}

    def update(self, statistics, x, w):
        statistics["weight"] += w
        statistics["sum"] += w * x.get("size", 0)

    def log_density(self, statistics, x):
        mean = statistics["sum"][0] / statistics["weight"]
        return -abs(x.get("size", mean) - mean) / self.width - np.log(2 * self.width)

    def combine(self, first, second):
        return {name: first[name] + second[name] for name in first}


def small():
    return DensityClassifier(densities.Gaussian())


@pytest.fixture
def path(tmp_path):
    trained(small(), mixed(100)).save(tmp_path / "model")
    return tmp_path / "model"


def test_settings_and_odd_names_survive(tmp_path):
    labels = [("a", 1), 2.5, dt.date(2020, 1, 2), b"raw", "=1+1"]
    model = DensityClassifier(
        densities.Pool(densities.Gaussian("shared", half_life=50), densities.Naive()),
        priors={2.5: 0.5},
        prior_half_life=10,
        loss={(2.5, ("a", 1)): 3},
        reject_cost=0.4,
        reject_label=-1,
        categorical=((0, "zip"),),
    )
    rows = [({(0, "zip"): i % 5, 7: i}, labels[i % 5]) for i in range(50)]
    trained(model, rows).save(tmp_path / "model")
    loaded = streamkde.load(tmp_path / "model")
    assert repr(loaded) == repr(model)
    assert replayed(loaded, rows) == replayed(model, rows)


@pytest.mark.parametrize("density", [Laplace(2.0), densities.Pool(densities.Naive(), Laplace())])
def test_an_estimator_of_ones_own(density, tmp_path):
    model, other = (trained(DensityClassifier(density), mixed(200, seed)) for seed in (0, 1))
    model.merge(other).save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"densities=\[Laplace\]"):
        streamkde.load(tmp_path / "model")
    loaded = streamkde.load(tmp_path / "model", densities=[Laplace])
    assert loaded.predict_one({"size": 5.0}) == "c"
    assert replayed(loaded, mixed(50, 2)) == replayed(model.merge(other), mixed(50, 2))


def test_a_plain_density_is_reported_in_the_units_of_the_data():
    model = trained(DensityClassifier(Laplace(2.0)), [({"size": s}, "a") for s in (10, 20, 60)])
    assert model.log_density_one({"size": 34})["a"] == pytest.approx(-2 - np.log(4))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: b"", "empty or truncated"),
        (lambda data: data[:20], "truncated"),
        (lambda data: data[:-1], "truncated or damaged"),
        (lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:], "damaged"),
        (lambda data: pickle.dumps(small()), "not a streamkde model"),
        (lambda data: data[:12] + struct.pack("<I", 99) + data[16:], "version 99.*upgrade"),
        (lambda data: archive.pack({"other": 1}, {}), "no DensityClassifier"),
        (lambda data: archive.pack(archive.unpack(data)[0], {}), "do not fit"),
    ],
)
def test_a_bad_file_is_named(path, spoil, message):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=f"model: .*{message}"):
        streamkde.load(path)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(TypeError, match="cannot be saved"):
        trained(small(), [({}, enum.Enum("Colour", "red").red)]).save(path)

    def disk_full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        small().save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_save_clears_away_the_draft_of_one_that_was_killed(path):
    killed, busy = (path.with_name(f".model.{tag}.tmp") for tag in ("0123abcd", "4567abcd"))
    killed.touch()
    busy.touch()
    os.utime(killed, (0, 0))
    small().save(path)
    assert set(path.parent.iterdir()) == {path, busy}


def test_a_save_keeps_the_files_permissions(path):
    path.chmod(0o600)
    small().save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_merge_refuses_to_count_rows_twice(path):
    model, other = streamkde.load(path), trained(small(), mixed(100, seed=1))
    further = trained(copy.deepcopy(model), mixed(100, seed=2))
    shorter = trained(small(), mixed(100)[:10])
    for same in (model, further, shorter, other.merge(model)):
        with pytest.raises(ValueError, match="same rows"):
            model.merge(same)
    assert model.merge(small()).class_counts == small().merge(model).class_counts


def test_a_merge_refuses_unlike_models(path):
    model = streamkde.load(path)
    with pytest.raises(ValueError, match="different settings"):
        model.merge(DensityClassifier(densities.Gaussian("shared")))
    with pytest.raises(ValueError, match="'size' is a number in one model and a category"):
        model.merge(trained(small(), [({"size": "XL"}, "a")]))
