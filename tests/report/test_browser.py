"""Pages in a real browser. It opens only files that these tests wrote."""

import json
import shutil

import polars as pl
import pytest
from selenium import webdriver
from selenium.webdriver import Keys

import nearkin as nk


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
    drawn = " ".join(texts(browser, "svg text, .key"))
    assert all(word in drawn for word in [*labels, *columns])
    assert browser.execute_script("return document.scripts.length") == (2 if command == ["lab"] else 0)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    assert complaints(browser, page) == []


def lab_of(kind):
    X, y = nk.read("sample:iris" if kind in ("regions", "classes") else "sample:diabetes")
    if kind in ("classes", "scatter"):
        X = X.select((pl.all() > pl.all().median()).replace_strict({True: "high", False: "low"}))
    return nk.lab("knn", X, y, values=[1, 5, 25, 71])


@pytest.mark.parametrize("kind", ["regions", "classes", "curve", "scatter"])
def test_the_sliders_move_the_picture_and_the_marker(browser, tmp_path, kind):
    result, page = lab_of(kind), tmp_path / "lab.html"
    result.save_report(page)
    visit(browser, page)
    assert browser.execute_script("return lab.kind") == kind
    assert texts(browser, "#value-shown") == [str(result.best)]
    value, size = (browser.find_element("id", name) for name in ("value", "size"))
    value.send_keys(Keys.HOME)
    simple = [drawing(browser, name) for name in ("picture", "marker")]
    value.send_keys(Keys.END)
    flexible = [drawing(browser, name) for name in ("picture", "marker", "curves")]
    assert simple[0] != flexible[0]
    assert simple[1] != flexible[1]
    error = result.test_error[-1, -1]
    assert (f"{error:.1%}" if result.metric == "error_rate" else f"{error:.4g}") in texts(
        browser, "#verdict"
    )[0]
    size.send_keys(Keys.HOME)
    assert texts(browser, "#size-shown") == [str(result.sizes[0])]
    assert drawing(browser, "picture") != flexible[0]
    assert drawing(browser, "curves") != flexible[2]
    value.send_keys(Keys.HOME)
    assert "Too few rows" in texts(browser, "#verdict")[0]
    assert complaints(browser, page) == []


def test_the_regions_lie_under_their_rows(browser, tmp_path):
    """With one neighbour, a training row is in its own class's region."""
    X = [[x, 100 * y] for x in range(5) for y in range(4)]
    result = nk.lab("knn", X, [("a", "b", "c")[(x + y > 201) + (x > 2)] for x, y in X], values=[1, 3])
    result.save_report(tmp_path / "lab.html")
    visit(browser, tmp_path / "lab.html")
    browser.find_element("id", "value").send_keys(Keys.END)
    script = """
        const regions = [...document.querySelectorAll("#picture path[transform]")];
        const [x, y] = lab.columns, area = regions[0].parentNode.viewBox.baseVal;
        return lab.truth.slice(0, lab.sizes.at(-1)).map((code, row) => {
          const [across, down] = [area.width * x.points[row], area.height * (1 - y.points[row])];
          const spot = new DOMPoint(area.x + across, area.y + down);
          const back = (path) => path.transform.baseVal.consolidate().matrix.inverse();
          const holds = (path) => path.isPointInFill(spot.matrixTransform(back(path)));
          return regions.find(holds).getAttribute("fill") === lab.colours[code];
        })"""
    assert browser.execute_script(script) == [True] * 16
