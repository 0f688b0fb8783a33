"""Each demo runs, and shows what it claims to."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from matplotlib import pyplot

DEMOS = Path(__file__).parents[1] / "demos"


@pytest.fixture
def demo(tmp_path, monkeypatch):
    """Run a script in an empty folder, and return its variables."""
    monkeypatch.chdir(tmp_path)
    yield lambda name: SimpleNamespace(**runpy.run_path(str(DEMOS / f"{name}.py")))
    pyplot.close("all")


def test_risk_falls_to_the_bayes_risk(demo):
    ran = demo("bayes_risk")
    assert ran.risks.pop("Gaussian (wrong shape)")[-1] > ran.bayes_risk + 0.1
    for name, risks in ran.risks.items():
        assert ran.bayes_risk <= risks[-1] < ran.bayes_risk + 0.01 < risks[0], name
    assert Path("bayes_risk.png").exists()


def test_the_pipeline_leads_rivers_classifiers(demo):
    accuracies = demo("river_pipeline").accuracies
    assert max(accuracies, key=accuracies.get) == "streamkde"


def test_the_default_recovers_from_a_drift(demo):
    accuracies = demo("drift").accuracies
    before, _, later = accuracies["default pool"]
    assert later > before - 0.04
    assert accuracies["Parzen(), no half-life"][-1] < 0.5 < accuracies["Parzen(half_life=200)"][-1]
    assert Path("drift.png").exists()


def test_a_loss_table_and_rejection_each_lower_the_cost(demo):
    ran = demo("rare_class")
    for plain, with_loss, with_rejection in (ran.missed.values(), ran.costs.values()):
        assert plain > with_loss > with_rejection


def test_far_from_the_data_we_give_the_prior(demo):
    ran = demo("thin_regions")
    for end in (0, -1):
        assert abs(ran.posteriors["plain kernels"][end] - 0.5) > 0.49
        for name in ran.MODELS:
            assert ran.posteriors[name][end] == pytest.approx(ran.prior, abs=0.1), name
        assert ran.novelty[end] > 0.95
    assert Path("thin_regions.png").exists()
