import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from report import toys

from symfactor.report import render_report
from symfactor.report.scene import Scene

PIXELS = """canvas => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    return [...copy.getImageData(0, 0, canvas.width, canvas.height).data];
}"""


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a model's report offline; afterwards the page must have fetched nothing and logged nothing."""
    page, file, events = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(event))

    def open_report(model):
        file.write_text(render_report(model), "utf-8")
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert events == [file.as_uri()]


def press(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).dispatch_event("click")


def picture_error(page, model, actions):
    """The mean difference, in levels of 255, between the player's picture and the model's prediction."""
    scene = Scene(model)
    expected = scene.painter.paint(model.predict(model.decode(scene.start[None]), [actions]))[0]
    pixels = np.reshape(page.locator("canvas").evaluate(PIXELS), (*expected.shape[:2], 4))
    return np.abs(pixels[..., :3] - expected).mean()


@pytest.mark.parametrize(("shape", "error"), [((12,), 0.01), ((35, 43), 5)])
def test_the_player_shows_the_prediction_and_the_one_block_that_moves(show, shape, error):
    parts = [toys.cyclic(5, {"left": -1, "right": 1}), toys.symmetric(3, {"swap": (1, 0, 2), "cycle": (1, 2, 0)})]
    model = toys.finite(parts, shape, identities=["wait"], static=1)
    page, pressed = show(model), []
    for action, moved in [("left", ["C5"]), ("cycle", ["S3"]), ("wait", []), ("left", ["C5"]), ("cycle", ["S3"])]:
        press(page, action)
        pressed.append(action)
        assert page.locator(".row.moved b").all_inner_texts() == moved
        assert picture_error(page, model, pressed) < error
    assert picture_error(page, model, pressed[:-1]) > 2 * error
    press(page, "Undo")
    assert picture_error(page, model, pressed[:-1]) < error
    press(page, "Back to the start")
    assert picture_error(page, model, ["wait"]) < error


def test_in_a_large_world_the_latent_goes_on_where_the_pictures_end(show):
    model = toys.finite([toys.cyclic(10, {f"dial{k}": 1}) for k in range(6)])
    page = show(model)
    expect(page.locator("#player")).to_contain_text("of the 1,000,000 states")
    press(page, *["dial2"] * 9)
    assert picture_error(page, model, ["dial2"] * 9) < 0.01
    expect(page.locator(".picture p")).to_be_hidden()
    press(page, *["dial0", "dial1", "dial5"] * 5)
    expect(page.locator(".picture p")).to_be_visible()
    assert not any(page.locator("canvas").evaluate(PIXELS))
    expect(page.locator(".status")).to_contain_text("only z[10–11]")


def test_the_player_steps_along_continuous_coordinates(show):
    model = toys.continuous()
    page = show(model)
    press(page, "column 3 +30", "column 0 +1.57", "column 1 -1.57")
    assert page.locator(".row.moved b").all_inner_texts() == ["SO(3)"]
    assert picture_error(page, model, np.diag([np.pi / 2, -np.pi / 2, 0, 30, 0])[[3, 0, 1]]) < 0.01


@pytest.mark.parametrize("fails", [False, True])
def test_labels_stay_text(show, fails):
    model = toys.finite([toys.cyclic(9, {label: k + 1 for k, label in enumerate(toys.AWKWARD)})])
    model = toys.changed(toys.failed(model) if fails else model, structure={"notes": toys.AWKWARD[:1]})
    page = show(model)
    names = {*toys.AWKWARD[:-1], "'a\\nb'"}
    assert set(page.locator(".rows button").all_text_contents()) == names
    assert set(page.locator("#structure .chip").all_text_contents()) == (set() if fails else names)
    assert set(page.locator("#distances text").all_text_contents()) >= names - {toys.AWKWARD[0]}
    press(page, toys.AWKWARD[0])
    expect(page.locator(".status")).to_contain_text(toys.AWKWARD[0])
    assert page.locator("script").count() == 2
    assert page.evaluate("window.hacked") is None
    sections = page.locator("section").evaluate_all("all => all.map(section => section.id)")
    if fails:
        assert sections == ["contradictions", "run", "distances", "matrices", "predictions", "player"]
    else:
        assert sections == ["structure", "distances", "factors", "matrices", "predictions", "player", "run"]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
