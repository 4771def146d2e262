import json
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tests.support import random_corpus, write_csv

HOSTILE = [
    "</script><script>alert(1)</script>",
    '<img src="//example.invalid/x" onerror="alert(2)">',
    "<!--",
    "{{7*7}}",
]


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("there is no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def report(browser):
    """Opens a run's report. It must log no error, open no dialog and ask for nothing but itself."""
    page = browser.new_page(offline=True)
    faults = []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.endswith("/report.html") or faults.append(request.url))

    def visit(done):
        page.goto((done.folder / "report.html").as_uri())
        return page

    yield visit
    page.close()
    assert faults == []


def column(page, number):
    return page.locator(f"#features tbody td:nth-child({number})").all_text_contents()


def test_search_and_sort(cli, eight, report):
    page = report(cli("select", eight, "-m", "chi2"))
    assert column(page, 2) == ["bank", "goal", "loan", "team", "rain", "the", "win"]
    page.get_by_role("button", name="df").click()
    assert column(page, 4) == ["2", "2", "2", "3", "4", "4", "8"]
    page.get_by_role("button", name="df").click()
    page.fill("#search", "AN")
    assert column(page, 2) == ["bank", "loan"]
    assert page.inner_text("#shown") == "2 of 7"
    assert page.locator("#markers tr").first.locator(".term").all_text_contents() == ["bank", "loan"]


def test_a_phone_shows_the_verdict_and_only_a_close_column_as_a_stand_in(cli, tmp_path, report):
    cause, near, far, chance = np.random.default_rng(0).normal(size=(4, 4000))
    columns = {"cause": cause, "twin": cause + near / 3, "echo": cause + 2 * far, "label": cause + chance > 0}
    pd.DataFrame(columns).to_csv(tmp_path / "in.csv", index=False)
    page = report(cli("select", tmp_path / "in.csv", "--table"))
    page.set_viewport_size({"width": 390, "height": 800})
    shown = page.locator("#features tbody td:visible").all_text_contents()
    assert shown[1] == "cause"
    assert shown[3:] == ["confirmed", "twin"]
    assert page.locator("#columns tr", has_text="echo").locator("td").nth(1).inner_text() == "redundant"
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_hostile_names_stay_text(cli, tmp_path, report):
    lines = [json.dumps({"label": name, "text": [name]}) for name in HOSTILE * 2] + HOSTILE[:1]
    (tmp_path / "<b>.jsonl").write_text("\n".join(lines))
    page = report(cli("select", tmp_path / "<b>.jsonl", "-m", "mst", "--tree", "--on-bad-record", "skip"))
    assert sorted(column(page, 2)) == sorted(HOSTILE)
    assert sorted(page.locator("#markers th").all_text_contents()) == sorted(HOSTILE)
    assert page.locator("img, b").count() == 0
    assert page.locator("#tree tr").count() == 3
    assert "<b>.jsonl, line 9" in page.inner_text("#read")


def test_a_long_selection_is_drawn_a_page_at_a_time(cli, tmp_path, report):
    path = write_csv(tmp_path / "in.csv", [("a", " ".join(f"t{at}" for at in range(60_000))), ("b", "x")])
    page = report(cli("select", path, "--min-df", 1, "-m", "df", "--percent", 100))
    assert len(column(page, 1)) == 200
    page.click("#more")
    assert len(column(page, 1)) == 1200
    assert "first 50,000 of 60,001" in page.inner_text("#selection")


def test_curves_and_progress(cli, tmp_path, report):
    path = write_csv(tmp_path / "in.csv", [(labels[0], text) for labels, text in random_corpus(0)])
    page = report(cli("evaluate", path, "--test", path, "-m", "df,ig", "-k", "2,4,8", "--classifier", "naive-bayes"))
    assert page.locator("#curves svg").first.locator("circle").count() == 6
    assert report(cli("search", path, "--strategy", "greedy")).locator("#progress polyline").count() == 1
