import math

import numpy as np
import pytest
from scipy import special

from streamkde import DensityClassifier, densities
from tests.streams import as_rows, blobs, mixed, trained

X, Y = blobs(1500, classes=3, gap=1.5)
ROWS = as_rows(X, Y)
QUERIES = X[:200] * 0.7


def model_with(density=None, **settings):
    return trained(DensityClassifier(density or densities.Gaussian(), **settings), ROWS)


def bayes_rule(model, x, priors):
    log_density = model.log_density_one(x)
    joint = [math.log(priors[label]) + log_density[label] for label in model.classes]
    return dict(zip(model.classes, special.softmax(joint), strict=True))


@pytest.mark.parametrize("density", [densities.Gaussian(), densities.Pool()])
@pytest.mark.parametrize("priors", [None, {0: 0.8, 1: 0.15, 2: 0.05}, {0: 8, 1: 1, 2: 1}])
def test_a_prediction_is_the_bayes_rule(density, priors):
    model = model_with(density, priors=priors)
    for x, _ in as_rows(QUERIES, Y[:200]):
        expected = bayes_rule(model, x, priors or model.class_counts)
        assert model.predict_proba_one(x) == pytest.approx(expected, rel=1e-6)


def test_classes_without_a_prior_divide_what_is_left():
    model, x = model_with(priors={0: 0.9}), {0: 1.0, 1: 0.0}
    counts = model.class_counts
    rest = {label: 0.1 * counts[label] / (counts[1] + counts[2]) for label in (1, 2)}
    assert model.predict_proba_one(x) == pytest.approx(bayes_rule(model, x, {0: 0.9} | rest))


def test_a_class_with_no_prior_is_never_predicted():
    model = DensityClassifier(densities.Gaussian(), priors={0: 1, 1: 0})
    model.learn_many(*blobs(200, gap=100))
    assert model.predict_proba_one({0: 100.0, 1: 0.0})[1] < 1e-100


def test_priors_can_be_changed_later():
    model, priors = model_with(), {0: 0.1, 1: 0.1, 2: 0.8}
    model.mutate({"priors": priors})
    np.testing.assert_array_equal(
        model.predict_proba_many(QUERIES), model_with(priors=priors).predict_proba_many(QUERIES)
    )


def test_a_prior_half_life_fades_the_counts():
    model, x = model_with(prior_half_life=20), {0: 1.0, 1: 0.0}
    faded = np.bincount(Y, 0.5 ** (np.arange(len(Y))[::-1] / 20))
    assert model.predict_proba_one(x) == pytest.approx(bayes_rule(model, x, faded))


@pytest.mark.parametrize("reject_cost", [None, 0.45])
def test_the_action_has_the_least_expected_loss(reject_cost):
    loss = {(0, 2): 20, (1, 2): 3, ("ask", 0): 0.5, ("ask", 1): 0.4, ("ask", 2): 0.5}
    model = model_with(loss=loss, reject_cost=reject_cost, reject_label="pass")
    actions = [0, 1, 2, "ask"]
    table = [[loss.get((action, y), action != y) for action in actions] for y in model.classes]
    risks = model.predict_proba_many(QUERIES) @ np.array(table, float)
    expected = [
        "pass" if reject_cost and risk.min() > reject_cost else actions[risk.argmin()]
        for risk in risks
    ]
    assert {"ask", 0, 2} <= set(expected)
    assert ("pass" in expected) == bool(reject_cost)
    assert model.predict_many(QUERIES).tolist() == expected
    assert [model.predict_one(x) for x, _ in as_rows(QUERIES, Y[:200])] == expected


def test_trust_fades_gradually_away_from_the_data():
    model = model_with()
    certainty = [model.predict_proba_one({0: x, 1: 0.0})[2] for x in np.linspace(6, 12, 40)]
    assert certainty[0] > 0.99
    assert certainty[-1] == pytest.approx(np.mean(Y == 2), abs=1e-3)
    assert np.abs(np.diff(certainty)).max() < 0.4


def test_novelty_is_uniform_on_rows_like_the_stream():
    model = model_with()
    fresh = as_rows(*blobs(1000, classes=3, gap=1.5, seed=1))
    quartiles = np.quantile([model.novelty_one(x) for x, _ in fresh], [0.25, 0.5, 0.75])
    np.testing.assert_allclose(quartiles, [0.25, 0.5, 0.75], atol=0.08)


def test_explanations_name_what_decided():
    model = trained(DensityClassifier(), mixed(1500))
    account = model.debug_one({"size": 5.5, "age": 40, "colour": "b"})
    assert "Prediction: 'c'" in account
    assert "Histograms" in account or "kernel" in account
    assert account.split("Value")[1].split()[1] == "size"
    importances = model.feature_importances
    assert importances["size"] > importances["colour"] > importances["age"]
    assert sum(importances.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"priors": {"a": -1}}, "prior of 'a'"),
        ({"priors": [0.5, 0.5]}, "priors must be a dict"),
        ({"loss": {"a": 1}}, "action, true label"),
        ({"reject_cost": math.nan}, "reject_cost"),
        ({"prior_half_life": 0}, "prior_half_life"),
        ({"categorical": "zip"}, r"\('zip',\)"),
        ({"density": densities.Gaussian}, "must be an estimator"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        DensityClassifier(**settings)


@pytest.mark.parametrize(
    ("name", "value"), [("reject_cost", -1), ("loss", {"a": 1}), ("priors", [1])]
)
def test_a_bad_setting_is_refused_when_it_is_assigned(name, value):
    model = DensityClassifier()
    with pytest.raises((ValueError, TypeError), match=name):
        setattr(model, name, value)
    with pytest.raises((ValueError, TypeError), match=name):
        model.mutate({name: value})
    assert getattr(model, name) is None


def test_a_clone_with_what_was_learned_takes_new_priors():
    model = DensityClassifier(priors={"a": 0.9})
    for label in "ab" * 20:
        model.learn_one({}, label)
    twin = model.clone({"priors": {"a": 0.1}}, include_attributes=True)
    assert (twin.priors, twin.class_counts) == ({"a": 0.1}, model.class_counts)
    assert (model.predict_one({}), twin.predict_one({})) == ("a", "b")
