"""The built site and a running JupyterLab, in Chromium."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import jupytext
import pytest
from bs4 import BeautifulSoup
from build_book import CHAPTERS, PAGES, ROOT, SITE, build
from playwright.sync_api import Error, expect, sync_playwright

LINKS = "all => all.map(link => link.href)"
TOO_WIDE = """() => [
  document.documentElement, ...document.querySelectorAll("article div.math")
].filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.id || e.tagName)"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(
                executable_path=shutil.which("chromium")
                or shutil.which("chromium-browser")
            )
        except Error:
            if os.environ.get("MVTUT_REQUIRE_BROWSER"):
                raise
            pytest.skip("no Chromium on PATH, and none from Playwright")
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A tab that can reach nothing beyond this machine."""
    tab = browser.new_page()
    tab.outside = []

    def refuse(route):
        tab.outside.append(route.request.url)
        route.abort()

    tab.route(
        lambda u: urlsplit(u).hostname not in (None, "127.0.0.1"), refuse
    )
    yield tab
    tab.close()


@pytest.fixture(scope="module")
def site():
    build()
    return SITE / "book"


@cache
def anchors(path):
    soup = BeautifulSoup(path.read_text("utf-8"), "html.parser")
    return {element["id"] for element in soup.select("[id]")}


def broken(link):
    url = urlsplit(link)
    if url.scheme != "file":
        return False
    path, anchor = Path(url2pathname(url.path)), unquote(url.fragment)
    return not path.is_file() or (anchor and anchor not in anchors(path))


@pytest.mark.parametrize("name", CHAPTERS)
def test_the_download_is_the_notebook_that_was_executed(site, name):
    def code(path):
        cells = jupytext.read(path).cells
        return [cell.source for cell in cells if cell.cell_type == "code"]

    download = f"_sources/book/{name}.ipynb"
    assert download in (site / f"{name}.html").read_text("utf-8")
    assert code(SITE / download) == code(CHAPTERS[name])


@pytest.mark.parametrize("name", PAGES)
def test_page_works_offline(site, page, name):
    page.goto((site / f"{name}.html").as_uri())
    formulas = page.locator("article .math")
    expect(page.locator("article mjx-container")).to_have_count(
        formulas.count(), timeout=20_000
    )
    assert page.locator("mjx-merror").count() == 0
    assert "$" not in "".join(page.locator("article p").all_inner_texts())
    assert page.eval_on_selector_all(
        "article img", "all => all.every(i => i.alt && i.naturalWidth)"
    )
    assert not page.outside
    assert not [*filter(broken, page.eval_on_selector_all("a[href]", LINKS))]
    assert page.locator("article .stderr, article .problematic").count() == 0

    page.set_viewport_size({"width": 390, "height": 800})  # a phone
    assert page.evaluate(TOO_WIDE) == []

    sliders = page.locator(".mvtut-slider").all()
    assert len(sliders) == PAGES[name].read_text("utf-8").count("\nslider(")
    for slider in sliders:
        seen = []
        for key in "Home", "End":
            slider.locator("input").press(key)
            frame = slider.locator("img:visible").get_attribute("src")
            seen.append((frame, slider.locator("output").inner_text()))
        assert all(first != last for first, last in zip(*seen, strict=True))


@pytest.fixture
def lab(tmp_path):
    """`make lab` on a copy of a chapter, since JupyterLab autosaves."""
    shutil.copy(CHAPTERS["multiview/elbo"], tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    token = secrets.token_hex()
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
        f"--ServerApp.root_dir={tmp_path}",
        f"--IdentityProvider.token={token}",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    server = subprocess.Popen(
        [sys.executable, ROOT / "scripts" / "lab.py", *options],
        env=os.environ | {"JUPYTER_CONFIG_DIR": str(tmp_path / ".config")},
    )
    try:
        for _ in range(300):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/lab/tree/elbo.md?token={token}"
    finally:
        server.terminate()
        server.wait()


def test_a_slider_makes_the_kernel_redraw_in_jupyterlab(lab, page):
    page.set_default_timeout(120_000)
    page.goto(lab)
    page.get_by_text("| Idle").wait_for()
    page.locator(".jp-CodeCell .cm-content").first.click()
    page.keyboard.press("Control+Enter")
    picture = page.locator(".widget-html img").first
    before = picture.get_attribute("src")
    page.locator(".noUi-handle").first.press("ArrowRight")
    expect(picture).not_to_have_attribute("src", before, timeout=30_000)
