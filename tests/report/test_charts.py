import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from scipy.stats import norm

from streamkde import DensityClassifier, report
from streamkde.files import Reader
from streamkde.records import Roles
from streamkde.replay import replay


def test_densities_show_each_class_also_in_a_sorted_file(tmp_path):
    random = np.random.default_rng(0)
    early = [
        f"{x},{'ab'[row % 4 == 0]},early\n" for row, x in enumerate(random.normal(1, size=2000))
    ]
    late = [f"{x},b,late\n" for x in random.normal(size=6000)]
    (tmp_path / "sorted.csv").write_text("".join(["x,kind,label\n", *early, *late]))
    result = replay(DensityClassifier(), Reader(tmp_path / "sorted.csv", Roles("label")))
    assert result.sample.size == 4000

    ax = report.plot_densities(result, "x")
    assert [text.get_text() for text in ax.get_legend().texts] == ["late", "early"]
    for line, mean in zip(ax.lines, (0, 1), strict=True):
        np.testing.assert_allclose(line.get_ydata(), norm.pdf(line.get_xdata(), mean), atol=0.04)
    bars = report.plot_densities(result, "kind").patches
    assert [bar.get_width() for bar in bars] == [1, 0, 0.25, 0.75]
    pyplot.close("all")


def test_a_useless_time_does_not_seem_to_part_a_rare_class_from_a_common_one(tmp_path):
    rare = np.random.default_rng(0).random(12_000) < 0.05
    times = np.datetime64("2024-01-01T00:00") + 30 * np.arange(len(rare))
    rows = "".join(f"{time},{label}\n" for time, label in zip(times, rare, strict=True))
    (tmp_path / "times.csv").write_text("when,label\n" + rows)
    result = replay(DensityClassifier(), Reader(tmp_path / "times.csv", Roles("label")))
    common, seldom = report.plot_densities(result, "when").lines
    np.testing.assert_allclose(seldom.get_ydata(), common.get_ydata(), rtol=0.3)
    for line in (common, report.plot_log_loss(result).lines[0]):
        ends = line.get_xdata()[[0, -1]]
        assert (abs(ends - times[[0, -1]]) < np.timedelta64(7, "D")).all()
    pyplot.close("all")


def test_a_change_of_concept_is_marked_where_its_labels_came(tmp_path):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=6000)
    sizes = random.normal(4 * (labels ^ (np.arange(6000) >= 4000)))
    rows = (
        f"{x},{y if row % 2 else ''}\n"
        for row, (x, y) in enumerate(zip(sizes, labels, strict=True))
    )
    (tmp_path / "flip.csv").write_text("x,label\n" + "".join(rows))
    result = replay(DensityClassifier(), Reader(tmp_path / "flip.csv", Roles("label")), delay=300)
    learned = result.model.changes[0]
    assert 4300 < result.summary()["changes"][0] == 2 * learned + 300 < 4600
    assert report.plot_accuracy(result).lines[-1].get_xdata()[0] == 2 * learned + 300
    pyplot.close("all")


@pytest.mark.parametrize(
    "values", [[1e308, -1e308, 1, 2], [5, 5, 5, 5], [0, 0, 0, 0], [1, 2, 3, 1e9]]
)
def test_wild_and_constant_values_can_be_drawn(tmp_path, values):
    (tmp_path / "odd.csv").write_text("x,label\n" + "".join(f"{x},a\n" for x in values))
    result = replay(DensityClassifier(), Reader(tmp_path / "odd.csv", Roles("label")))
    ax = report.plot_densities(result, "x")
    ax.figure.canvas.draw()
    assert 0 < ax.lines[0].get_ydata().max() < np.inf
    pyplot.close("all")


def test_without_the_extra_the_command_says_what_to_install(tmp_path):
    script = "import sys; sys.modules['matplotlib'] = None; import streamkde.cli as c; c.main()"
    line = [
        sys.executable,
        "-c",
        script,
        "replay",
        "river:Bananas",
        "--report",
        tmp_path / "r.html",
    ]
    ran = subprocess.run(line, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1)
    assert "pip install matplotlib" in ran.stderr
