import sys
from pathlib import Path

import pytest

from streamkde import densities
from streamkde.cli.density import describe_density, parse_density

OWN = """
from streamkde.densities import Density

class NearestMean(Density):
    def __init__(self, feature="id"):
        self.feature = feature

    def start(self):
        return {"weight": 0.0, "sum": 0.0}

    def update(self, statistics, x, w):
        statistics["weight"] += w
        statistics["sum"] += w * x[self.feature]

    def log_density(self, statistics, x):
        return -((x[self.feature] - statistics["sum"] / statistics["weight"]) ** 2) / 2
"""


@pytest.mark.parametrize("name", densities.catalog())
def test_every_estimator_has_a_name(name):
    assert type(parse_density(name)) is densities.catalog()[name]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Adaptive-Parzen", densities.AdaptiveParzen()),
        ("adaptive_parzen(max_points=64)", densities.AdaptiveParzen(max_points=64)),
        ("Gaussian(covariance='shared', half_life=none)", densities.Gaussian(covariance="shared")),
        (
            "pool(naive(half_life=1e3), gaussian(covariance=diagonal))",
            densities.Pool(
                densities.Naive(half_life=1e3), densities.Gaussian(covariance="diagonal")
            ),
        ),
    ],
)
def test_settings_and_pools(text, expected):
    assert repr(parse_density(text)) == repr(expected)
    assert repr(parse_density(describe_density(expected))) == repr(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gaussian(", "cannot read --density"),
        ("gaussian(width=1)", "it takes covariance, half_life"),
        ("gaussian(covariance=round)", "covariance"),
        ("gaussian(shared)", "give settings by name"),
        ("gaussian(half_life=len('a'))", "not a number or a word"),
        ("nowhere:Mine", "cannot import nowhere:Mine"),
        ("json:JSONDecoder", "not a subclass"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        parse_density(text)


@pytest.mark.parametrize("form", ["{}", "pool(gaussian, {})"])
def test_an_estimator_of_your_own_is_run_saved_and_loaded(run, monkeypatch, form):
    monkeypatch.delitem(sys.modules, "own", raising=False)
    Path("own.py").write_text(OWN)
    density = form.format("own:NearestMean(feature=amount)")
    line = f"replay first.csv --target label --ignore id --density '{density}' --save m.skde --json"
    assert run(line).json["accuracy"] > 0.85
    refused = run("predict m.skde second.csv")
    assert refused.status == 1
    assert "NearestMean" in refused.err
    assert "feature='amount'" in run("inspect m.skde --import own:NearestMean").out
    assert run("predict m.skde second.csv --import own:NearestMean").out.count("\n") == 201
