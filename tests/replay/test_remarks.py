import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize("as_json", [False, True])
def test_columns_that_give_the_label_away_are_pointed_out_and_no_others(play, as_json):
    random = np.random.default_rng(0)
    fraud = random.random(1500) < 0.1
    frame = pd.DataFrame(
        {
            "status": np.where(fraud, random.choice(["held", "closed"], 1500), "open"),
            "refund": fraud * random.uniform(5, 50, 1500),
            "closed_at": np.where(fraud, "2024-01-01", None),
            "honest": random.normal(2.0 * fraud),
            "order": [f"o{number}" for number in range(1500)],
            "label": fraud,
        }
    )
    summary = play(frame.loc[frame.index.repeat(2)], as_json=as_json).summary()
    assert set(summary["leaks"]) == {"status", "refund", "closed_at"}
    assert all("likely a leak" in warning for warning in summary["warnings"])


def test_a_clock_is_no_leak_where_labels_come_in_runs(play):
    frame = pd.DataFrame({"tick": range(1200), "label": np.arange(1200) // 200 % 2})
    summary = play(frame).summary()
    assert summary["leaks"] == []
    assert "Labels come in runs" in summary["notes"][0]


@pytest.mark.parametrize(
    ("form", "remedy"), [("{}/02/2024", "--date-format"), ("{},5", "--decimal")]
)
def test_json_text_that_spells_dates_or_numbers_is_pointed_out(play, form, remedy):
    frame = pd.DataFrame({"x": [form.format(day) for day in range(1, 29)], "label": "a"})
    (warning,) = play(frame, as_json=True).summary()["warnings"]
    assert "'x' holds values such as" in warning
    assert remedy in warning
