"""The report, in a real browser."""

import csv
import itertools
import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from streamkde import DensityClassifier
from streamkde.files import Reader
from streamkde.records import Roles
from streamkde.replay import replay
from streamkde.report import write_report

CHARTS = ["accuracy", "log-loss", "confusion", "calibration", "features", "estimators", "density-1"]
MARKUP = ["<b>bold</b>", "</svg><h1>", "$x^$", "_hidden", "{{ 1 + 1 }}", "猫"]


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "install Chromium to test the report"
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Replay a stream with these labels, and open its report. Nothing may be fetched or logged."""
    page, events = browser.new_page(), []

    def show(labels, rows=1200, names=("size", "town", "member"), **settings):
        random = np.random.default_rng(0)
        with (tmp_path / "data.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerow([*names, "label"])
            csv.writer(file).writerows(
                [random.normal(c, 0.4), random.choice(MARKUP), random.random() < 0.5, labels[c]]
                for c in random.integers(len(labels), size=rows)
            )
        reader = Reader(tmp_path / "data.csv", Roles("label"))
        result = replay(DensityClassifier(), reader, staleness=True, **settings)
        write_report(result, tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        return page, result.summary()

    page.on("console", events.append)
    page.on("request", lambda r: r.is_navigation_request() or events.append(r))
    yield show
    page.close()
    assert events == []


def overlap(first, second):
    """By more than the blank margin of a line of text."""
    return all(
        min(first[end], second[end]) - max(first[start], second[start]) > 2
        for start, end in (("left", "right"), ("top", "bottom"))
    )


@pytest.mark.parametrize("classes", [2, 40])
def test_every_chart_is_there_and_legible(show, classes):
    labels = [f"species {number}" for number in range(classes)]
    page, summary = show(labels)
    assert f"{summary['accuracy']:.2%}" in page.inner_text("#scores")
    for chart in [*CHARTS, "staleness", *["precision-recall"] * (classes == 2)]:
        assert page.locator(f"#{chart} svg").bounding_box()["width"] > 400
        texts = page.locator(f"#{chart} svg text")
        boxes = texts.evaluate_all("all => all.map(text => text.getBoundingClientRect().toJSON())")
        assert min(min(box["width"], box["height"]) for box in boxes) > 3
        assert not any(itertools.starmap(overlap, itertools.combinations(boxes, 2))), chart
    matrix = page.locator("#confusion svg text").all_text_contents()
    assert all(matrix.count(label) == 2 for label in labels)
    assert (
        sum(int(text.replace(",", "")) for text in matrix if text[0].isdigit()) == summary["scored"]
    )
    assert page.locator("#thresholds tbody tr").count() == len(summary["thresholds"])
    assert page.inner_text("#density-1 h3") == "size"
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_labels_and_names_stay_text(show):
    page, _ = show(MARKUP, names=("<i>size</i>", "$a$ & b", "<!--"))
    assert page.locator("b, i, script").count() == 0
    assert page.locator("h1").count() == 1
    for chart in ("confusion", "density-1"):
        assert set(MARKUP) <= set(page.locator(f"#{chart} svg text").all_text_contents())
    assert "$a$ & b" in page.locator("#features svg text").all_text_contents()
    assert "<i>size</i>" in page.inner_text("#columns")


def test_the_words_that_tell_most_are_shown_as_text(browser, tmp_path):
    random, words = np.random.default_rng(0), ["refund", "<b>thanks</b>"]
    with (tmp_path / "data.csv").open("w") as file:
        print("note,tag,label", file=file)
        for c in random.integers(2, size=600):
            print(f"order {random.integers(10**6)} {words[c]} now,{words[c]},{'ab'[c]}", file=file)
    result = replay(DensityClassifier(), Reader(tmp_path / "data.csv", Roles("label")))
    write_report(result, tmp_path / "report.html")
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    assert "note\trefund\ta" in page.inner_text("#telling")
    assert "tag\t<b>thanks</b>\tb" in page.inner_text("#telling")
    assert "'tag' alone gives the label away" in page.inner_text("body")


def test_peers_are_in_the_table_and_the_curves(show):
    page, summary = show(["a", "b"], rows=200, compare=True)
    forest = summary["peers"]["adaptive random forest"]
    assert f"adaptive random forest\t{forest['accuracy']:.2%}" in page.inner_text("#scores")
    chart = page.locator("#accuracy svg").bounding_box()
    for name in summary["peers"]:
        entry = page.locator("#accuracy svg text", has_text=name).bounding_box()
        assert entry["x"] + entry["width"] < chart["x"] + chart["width"]


@pytest.mark.parametrize(("labels", "rows"), [(["a"], 1), (["a"], 30), ([""], 30), (["a", "b"], 3)])
def test_a_stream_with_little_to_show_still_gets_its_page(show, labels, rows):
    page, _ = show(labels, rows)
    assert page.inner_text("body").count(f"{rows} row") >= 1
    assert "nan" not in page.inner_text("body").split()
