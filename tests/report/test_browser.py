"""Pages in a real browser. It opens only files that these tests wrote."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from selenium import webdriver
from selenium.webdriver import Keys

import nearkin as nk

BUILD = Path(__file__).parents[2] / "build"


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs Debian's chromium and chromium-driver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    # Chromium's sandbox refuses to start as root, as in CI. No host name resolves.
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture(scope="module")
def firefox():
    program, driver = shutil.which("firefox-esr") or shutil.which("firefox"), BUILD / "gecko/bin/geckodriver"
    if not (program and driver.exists()):
        pytest.skip("needs Firefox, and the driver from `make browser-tools`")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(str(driver))) as browser:
        yield browser


def visit(browser, path, width=1000):
    browser.get("about:blank")
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    complaints(browser, path)
    browser.get(path.as_uri())


def complaints(browser, path):
    """Console messages, and requests for anything but the page, since the last call."""
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    asked = [e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"]
    others = [url for url in asked if url != path.as_uri() and not url.startswith("data:")]
    return [entry["message"] for entry in browser.get_log("browser")] + others


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)"
    return browser.execute_script(script, selector)


def drawing(browser, name):
    return browser.find_element("id", name).get_attribute("outerHTML")


def test_an_error_and_a_request_would_be_noticed(browser, tmp_path):
    page = tmp_path / "page.html"
    page.write_text('<img src="absent.png"><script>missing()</script>')
    visit(browser, page)
    found = complaints(browser, page)
    assert (tmp_path / "absent.png").as_uri() in found
    assert any("missing is not defined" in line for line in found)


@pytest.mark.parametrize(
    "command",
    [["describe"], ["evaluate", "-l", "tree"], ["compare", "-l", "tree", "-x", "3"], ["lab"]],
    ids=lambda c: c[0],
)
def test_a_page_is_quiet_fits_a_phone_and_shows_words_as_typed(
    browser, nearkin, odd_file, odd_words, command
):
    page, (columns, labels) = odd_file.with_suffix(".html"), odd_words
    assert nearkin(*command, odd_file, "--report", page).status == 0
    visit(browser, page, 375)
    [shown] = texts(browser, "main")
    shown = shown.replace("".join(texts(browser, "script")), "")
    assert all(word in shown for word in [*labels, *columns])
    assert browser.execute_script("return document.scripts.length") == (2 if command == ["lab"] else 0)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert complaints(browser, page) == []


KINDS = ["regions", "points", "classes", "curve", "scatter"]


def lab_of(kind):
    X, y = nk.read("sample:diabetes" if kind in ("curve", "scatter") else "sample:iris")
    X = {"regions": X[:, :2], "curve": X[:, 2:3]}.get(kind, X)
    if kind == "classes":
        X = X.select((pl.all() > pl.all().median()).replace_strict({True: "high", False: "low"}))
    return nk.lab("knn", X, y, values=[1, 5, 25, 71])


@pytest.mark.parametrize("kind", KINDS)
def test_the_sliders_move_the_picture_and_the_marker(browser, tmp_path, kind):
    result, page = lab_of(kind), tmp_path / "lab.html"
    result.save_report(page)
    visit(browser, page)
    assert browser.execute_script("return lab.kind") == kind
    assert texts(browser, "#value-shown") == [str(result.recommended)]
    value, size = (browser.find_element("id", name) for name in ("value", "size"))
    assert (value.accessible_name, size.accessible_name) == ("number of neighbours", "training rows")
    value.send_keys(Keys.HOME)
    simple = [drawing(browser, name) for name in ("picture", "marker")]
    value.send_keys(Keys.END)
    flexible = [drawing(browser, name) for name in ("picture", "marker", "curves")]
    assert simple[0] != flexible[0]
    assert simple[1] != flexible[1]
    size.send_keys(Keys.HOME)
    assert texts(browser, "#size-shown") == [str(result.sizes[0])]
    assert drawing(browser, "picture") != flexible[0]
    assert drawing(browser, "curves") != flexible[2]
    value.send_keys(Keys.HOME)
    assert "Too few rows" in texts(browser, "#verdict")[0]
    assert complaints(browser, page) == []


EVERY_POSITION = """
    const set = (id, place) => {
      document.getElementById(id).value = place;
      document.getElementById(id).dispatchEvent(new Event("input"));
    };
    const text = (id) => document.getElementById(id).textContent, lab = JSON.parse(text("data"));
    return lab.sizes.map((_, size) => lab.values.map((_, value) => {
      set("size", size);
      set("value", value);
      const rings = document.querySelectorAll("#picture .wrong").length;
      return { words: text("verdict"), caption: text("picture-errors"), rings };
    }))"""
ORDER = ["Underfitting", "A good fit", "Overfitting"]


def check_every_position(browser, result):
    kind, errors = json.loads(texts(browser, "#data")[0])["kind"], result.test_error
    for size, positions in enumerate(browser.execute_script(EVERY_POSITION)):
        verdicts = []
        for error, shown in zip(errors[size], positions, strict=True):
            if np.isnan(error):
                assert shown["words"].startswith("Too few rows")
                continue
            figure = re.search(r"and (\S+) on test rows", shown["words"])[1]
            assert shown["caption"].endswith(f" {figure}.")
            number = float(figure.replace(",", "").rstrip("%")) / (100 if "%" in figure else 1)
            assert number == pytest.approx(error, rel=1e-3, abs=5.01e-4)
            if kind in ("regions", "points"):
                assert shown["caption"].startswith(f"{shown['rings']} of {result.n_used} ")
                assert shown["rings"] / result.n_used == pytest.approx(error)
            verdicts.append(ORDER.index(shown["words"].split(".")[0]))
        assert verdicts == sorted(verdicts)


@pytest.mark.parametrize(
    ("learner", "sample", "columns"),
    [
        ("knn", "wine", None),
        ("tree", "wine", ["alcohol", "hue"]),
        ("svm", "breast_cancer", ["mean radius", "mean texture"]),
        ("linear", "diabetes", ["bmi"]),
        ("tree", "diabetes", None),
    ],
)
def test_picture_and_words_agree_and_verdicts_are_in_order(browser, tmp_path, learner, sample, columns):
    result = nk.lab(learner, *nk.read(f"sample:{sample}"), columns=columns)
    result.save_report(tmp_path / "lab.html")
    visit(browser, tmp_path / "lab.html")
    check_every_position(browser, result)
    assert complaints(browser, tmp_path / "lab.html") == []


def test_the_verdict_stays_in_sight_on_a_phone(browser, tmp_path):
    lab_of("regions").save_report(tmp_path / "lab.html")
    visit(browser, tmp_path / "lab.html", 360)
    script = """
        document.getElementById("curves").scrollIntoView({ block: "end" });
        const box = document.getElementById("verdict").getBoundingClientRect();
        return [scrollY > 0, box.top >= 0, box.bottom < innerHeight / 3]"""
    assert browser.execute_script(script) == [True] * 3


def test_the_regions_lie_under_their_rows(browser, tmp_path):
    """With one neighbour, a row is in its own class's region for the four models that learned from it."""
    X = [[x + x * x / 9, 100 * y + 17 * y * y] for x in range(5) for y in range(4)]
    result = nk.lab("knn", X, [("a", "b", "c")[(x + y > 269) + (x > 3)] for x, y in X], values=[1, 3])
    result.save_report(tmp_path / "lab.html")
    visit(browser, tmp_path / "lab.html")
    browser.find_element("id", "value").send_keys(Keys.END)
    script = """
        const regions = [...document.querySelectorAll("#picture .model path")];
        const [x, y] = lab.columns, area = regions[0].closest("svg").viewBox.baseVal;
        return lab.truth.map((code, row) => {
          const [across, down] = [area.width * x.points[row], area.height * (1 - y.points[row])];
          const spot = new DOMPoint(area.x + across, area.y + down);
          const back = (path) => path.parentNode.transform.baseVal.consolidate().matrix.inverse();
          const holds = (path) => path.isPointInFill(spot.matrixTransform(back(path)));
          const isOwn = (path) => path.getAttribute("fill") === lab.colours[code];
          return regions.filter(holds).filter(isOwn).length;
        })"""
    counts = browser.execute_script(script)
    assert counts.count(5) == round(20 * (1 - result.test_error[-1, -1]))
    assert counts.count(4) + counts.count(5) == 20


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """One of each kind, with names that are long and have no space to break at."""
    folder, (X, y) = tmp_path_factory.mktemp("pages"), nk.read("sample:breast_cancer")
    X = X[:, :5].rename({"mean radius": "the_mean_radius_of_the_nuclei_in_the_picture_in_micrometres"})
    X = X.with_columns(ward=pl.Series([f"ward_number_{row % 13}" for row in range(len(X))]), site=1)
    y = np.char.add(np.asarray(y, str), "_according_to_the_biopsy")
    amounts = nk.read("sample:diabetes")
    model = nk.LogisticRegression().fit(X[::2], y[::2])
    results = {
        "describe": nk.describe(X, y),
        "compare": nk.compare(X, y, learners=["tree", "logistic", "bayes"], folds=3),
        "regression": nk.compare(*amounts, learners=["ridge", "tree"], folds=3),
        "importance": nk.importance(model, X[1::2], y[1::2]),
        "check": nk.check(model, X.with_columns(pl.col("mean area") * 60), y),
    }
    results |= {name: nk.evaluate(name, X, y, folds=3) for name in ("tree", "rules", "logistic", "bayes")}
    results |= {kind: lab_of(kind) for kind in KINDS}
    for name, result in results.items():
        result.save_report(folder / f"{name}.html")
    return {folder / f"{name}.html": result for name, result in results.items()}


OPEN_ALL = 'document.querySelectorAll("details").forEach((each) => { each.open = true; });'
SMALLEST_TEXT = """
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), sizes = [];
    while (walker.nextNode()) {
      const holder = walker.currentNode.parentElement;
      if (!walker.currentNode.data.trim() || !holder.getClientRects().length) continue;
      sizes.push(parseFloat(getComputedStyle(holder).fontSize) * (holder.getScreenCTM?.().a ?? 1));
    }
    return Math.min(...sizes)"""
FITS = "return document.documentElement.scrollWidth <= innerWidth"


def test_pages_are_legible_on_a_phone(browser, pages):
    for page in pages:
        visit(browser, page, 360)
        browser.execute_script(OPEN_ALL)
        assert 11 <= browser.execute_script(SMALLEST_TEXT) <= 16, page.name
        assert browser.execute_script(FITS), page.name
        assert complaints(browser, page) == []


def faults_of_accessibility(browser):
    if not (checker := BUILD / "axe/node_modules/axe-core/axe.min.js").exists():
        pytest.skip("needs axe-core, from `make browser-tools`")
    browser.execute_script(OPEN_ALL + checker.read_text("utf-8"))
    found = browser.execute_async_script("axe.run().then((report) => arguments[0](report.violations))")
    return {each["id"]: each["nodes"][0]["html"] for each in found}


def test_a_fault_of_accessibility_would_be_noticed(browser, tmp_path):
    (tmp_path / "page.html").write_text('<input type="range"><p style="color:#ddd">faint')
    visit(browser, tmp_path / "page.html")
    assert {"label", "color-contrast"} <= set(faults_of_accessibility(browser))


@pytest.mark.parametrize("width", [360, 1000])
def test_pages_are_accessible(browser, pages, width):
    for page in pages:
        visit(browser, page, width)
        assert faults_of_accessibility(browser) == {}, page.name


def test_a_tree_opens_to_every_leaf(browser, tmp_path):
    result = nk.evaluate("tree", *nk.read("sample:digits"), folds=2)
    result.save_report(tmp_path / "tree.html")
    visit(browser, tmp_path / "tree.html", 360)
    shown = 'return [...document.querySelectorAll(".leaf")].filter((each) => each.checkVisibility()).length'
    assert browser.execute_script(shown) < 10
    assert browser.execute_script(OPEN_ALL + shown) == result.model.get_n_leaves() > 50
    assert browser.execute_script(FITS)


def test_pages_open_in_firefox(firefox, pages):
    for page, result in pages.items():
        firefox.get(page.as_uri())
        assert firefox.find_element("tag name", "h1").text
        assert firefox.execute_script(OPEN_ALL + FITS), page.name
        marks = (
            'return [...document.querySelectorAll("svg path")].filter((each) => each.getBBox().width).length'
        )
        assert (firefox.execute_script(marks) > 0) == ("<path" in page.read_text() or page.stem in KINDS)
        if page.stem in KINDS:
            check_every_position(firefox, result)
