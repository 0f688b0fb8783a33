from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from river import stream

from streamkde.files import Reader
from streamkde.records import Roles
from streamkde.replay.schedule import Schedule

HOURS = timedelta(hours=2)


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 20, 600).cumsum(), "m")
    known = when + pd.to_timedelta(random.integers(1, 10**5, 600), "s")
    return pd.DataFrame({"x": range(600), "when": when, "known": known, "label": ["a", "b"] * 300})


def order(frame, path, delay, **columns):
    """Each step's row, and whether it was learned."""
    frame.to_csv(path, index=False)
    return [
        (x, bool(learn))
        for steps in Schedule(Reader(path, Roles("label"), **columns), delay, learn=True)
        for x, learn in zip(steps.rows.column("x"), steps.learn, strict=True)
    ]


def rivers_order(frame, delay):
    rows = [(x, x["label"]) for x in frame.to_dict("records")]
    return [(x["x"], y is not None) for _, x, y in stream.simulate_qa(rows, "when", delay)]


def by_question(steps):
    """Each prediction with the rows learned after it, in any order: river has its own for ties."""
    groups = [set()]
    for x, learned in steps:
        groups[-1].add(x) if learned else groups.append({-x - 1})
    return groups


@pytest.mark.parametrize("unit", [None, "s", "ms"])
def test_a_delay_in_time_is_rivers(frame, tmp_path, unit):
    unix = unit and (frame["when"] - pd.Timestamp(0)) // pd.Timedelta(1, unit)
    written = frame.assign(when=unix) if unit else frame
    ours = order(written, tmp_path / "f", HOURS, time="when")
    assert by_question(ours) == by_question(rivers_order(frame, HOURS))


def test_labels_come_at_their_own_time_or_else_after_the_delay(frame, tmp_path):
    frame.loc[::3, "known"] = pd.NaT
    ours = order(frame, tmp_path / "f", HOURS, time="when", label_time="known")
    theirs = rivers_order(frame, lambda x, _: HOURS if x["x"] % 3 == 0 else x["known"] - x["when"])
    assert by_question(ours) == by_question(theirs)
    with pytest.raises(ValueError, match="line 2: the row has a label and no label time"):
        order(frame, tmp_path / "f", None, time="when", label_time="known")


@pytest.mark.parametrize("as_json", [False, True])
def test_the_label_time_is_no_feature(play, frame, as_json):
    result = play(frame, label_time="known", as_json=as_json)
    assert (result.model.rows, set(result.model.features)) == (600, {"x", "when"})
    assert result.summary()["notes"] == []


@pytest.mark.parametrize("as_json", [False, True])
def test_the_summary_owns_up_to_instant_labels(play, frame, as_json):
    frame = frame[["known", "when", "label"]]
    (note,) = play(frame, as_json=as_json).summary()["notes"]
    assert "assume instant labels" in note
    assert "--time when" in note
    assert play(frame, delay=0).summary()["notes"] == []


def test_rows_in_no_order_of_time_are_refused(play, frame):
    with pytest.raises(ValueError, match="not in order of 'when'"):
        play(frame.sample(frac=1, random_state=0), time="when", delay=HOURS)


def test_one_wrong_time_does_not_end_the_delay(play, frame, tmp_path):
    right = by_question(order(frame, tmp_path / "f", HOURS, time="when"))
    frame.loc[100, "when"] = pd.Timestamp("2099-01-01")
    assert by_question(order(frame, tmp_path / "f", HOURS, time="when"))[150:-1] == right[150:-1]
    assert "rows are out of order" in play(frame, time="when", delay=HOURS).summary()["warnings"][0]
