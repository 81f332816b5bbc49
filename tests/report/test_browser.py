import io
import os
import shutil

import numpy as np
import pytest
from matplotlib.colors import to_rgba_array
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from report import mazes, toys

import symfactor
from benchmarks.games import Sokoban
from benchmarks.look_alikes import Room
from symfactor import worlds
from symfactor.kinds.rules.words import symbol_names
from symfactor.report import render_report
from symfactor.report.figures.canvas import FACTOR_COLOURS, MUTED
from symfactor.report.figures.map import TERMINAL
from symfactor.report.player.rules import new_layouts
from symfactor.report.scene import Scene

PIXELS = """canvas => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    return [...copy.getImageData(0, 0, canvas.width, canvas.height).data];
}"""
# Each piece of text: its words, its colour, its size as rendered, and the middle of its box on the page.
TEXTS = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
    while (walker.nextNode()) {
        const node = walker.currentNode, element = node.parentElement, style = getComputedStyle(element);
        const range = document.createRange();
        range.selectNode(node);
        const box = range.getClientRects()[0], drawn = element.getScreenCTM?.();
        if (!node.data.trim() || !box?.width || !element.checkVisibility()) continue;
        const size = parseFloat(style.fontSize) * (drawn ? Math.hypot(drawn.a, drawn.b) : 1);
        const colour = (drawn ? style.fill : style.color).match(/[\\d.]+/g).map(Number);
        found.push([node.data, colour, size, box.x + box.width / 2, box.y + box.height / 2 + scrollY]);
    }
    return found;
}"""
# The shapes of the map that lie under the middle of the player's dot.
BENEATH = """dot => {
    const box = dot.getBoundingClientRect();
    const found = document.elementsFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return found.filter(shape => shape.href).map(shape => document.querySelector(shape.href.baseVal).innerHTML).join();
}"""
PHONE = {"width": 390, "height": 700}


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


def test_the_player_steps_along_columns_and_rests_at_an_end_stop(show):
    model = toys.stopped()
    page = show(model)
    press(page, "column 3: +30", "column 0: +1.57", "column 1: -1.57")
    assert page.locator(".row.moved b").all_inner_texts() == ["SO(3)"]
    assert picture_error(page, model, np.diag([np.pi / 2, -np.pi / 2, 0, 30, 0])[[3, 0, 1]]) < 0.01
    press(page, "Back to the start", "column 4: -0.2")
    expect(page.locator(".status")).to_contain_text("moved only z[5–6]")
    press(page, *["column 4: -0.2"] * 6)
    expect(page.locator(".status")).to_contain_text("was blocked")
    assert picture_error(page, model, [[0, 0, 0, 0, -9]]) < 0.01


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


def test_undo_names_the_step_that_it_takes_back_and_the_picture_stays_in_sight(show):
    parts = [toys.cyclic(5, {"left": 1}), toys.cyclic(4, {"down": 1}), *(toys.cyclic(2, {k: 1}) for k in "abcde")]
    page = show(toys.finite(parts, (8, 8)))
    press(page, "left", "down", "Undo")
    assert page.locator(".status").inner_text() == "Undid step 2: “down” moved only z[2–3] (C4)."
    assert page.locator(".row.moved b").all_inner_texts() == ["C4"]
    for size in (PHONE, {"width": 1200, "height": 600}):
        page.set_viewport_size(size)
        page.evaluate("scrollTo(0, 0)")
        page.get_by_role("button", name="e", exact=True).click()
        expect(page.locator("canvas")).to_be_in_viewport(ratio=1)


def test_the_player_walks_the_map_as_the_model_predicts(show):
    model = mazes.maze()
    page, pressed = show(model), []
    for action, words, place in [
        ("up", "was blocked", (0, 0, 0)),
        ("right", "moved only z[2–3]", (0, 1, 0)),
        ("turn", "moved only z[4–5]", (0, 1, 1)),
        ("down", "was blocked", (0, 1, 1)),
        ("left", "moved", (0, 0, 1)),
        ("down", "moved only z[0–1]", (1, 0, 1)),
        ("down", "jumped", (0, 0, 1)),
    ]:
        assert ("blocked" in words) == (action in page.locator("button.blocked").all_inner_texts())
        press(page, action)
        pressed.append(action)
        assert words in page.locator(".status").inner_text()
        assert page.locator(".position").inner_text() == "Z[down,up] = {}, Z[right,left] = {}, C3[turn] = {}".format(
            *place
        )
        assert picture_error(page, model, pressed) < 0.01
    press(page, "turn", "turn", "right", "down", "right", "right", "down")
    expect(page.locator(".position")).to_contain_text("Terminal")
    assert page.locator(".rows").get_by_role("button", disabled=False).count() == 0
    page.locator(".minimap").scroll_into_view_if_needed()
    assert TERMINAL in page.locator(".minimap circle").evaluate(BENEATH)


def luminance(colour):
    linear = np.divide(colour[:3], 255)
    return np.where(linear <= 0.04045, linear / 12.92, ((linear + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722]


def guessed():
    """An inconclusive run with a best guess."""
    model = toys.finite([toys.cyclic(2, {f"switch-{k}": 1}) for k in range(3)], identities=["wait"])
    return toys.changed(model, structure={"verdict": "inconclusive", "explained": False, "reasons": ["Too few."]})


def shaded():
    """Red marks, and numbers on many shades."""
    model = toys.failed(toys.continuous())
    return toys.changed(model, evidence={"distances": np.linspace(0.35, 1, 25).reshape(5, 5)})


def test_every_factors_colour_is_legible_on_its_own_tint():
    for colour in 255 * to_rgba_array([*FACTOR_COLOURS, MUTED]):
        assert (luminance(0.08 * colour + 0.92 * 255) + 0.05) / (luminance(colour) + 0.05) >= 4.5


@pytest.mark.parametrize("make", [mazes.steered, guessed, shaded])
def test_a_phone_can_read_and_press_everything(show, make):
    page = show(make())
    page.set_viewport_size(PHONE)
    page.add_style_tag(content="* { transition: none !important; }")
    page.locator(".rows button").first.dispatch_event("click")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.locator(".drawing").evaluate_all("all => all.every(box => box.scrollWidth <= box.clientWidth + 1)")
    assert page.locator("svg, canvas").evaluate_all("all => all.every(figure => figure.role && figure.ariaLabel)")
    sides = page.locator("button").evaluate_all("all => all.map(button => [button.offsetWidth, button.offsetHeight])")
    assert np.min(sides) >= 44

    texts = page.evaluate(TEXTS)
    page.add_style_tag(content="* { -webkit-text-fill-color: transparent !important; } text { fill: none !important; }")
    behind = Image.open(io.BytesIO(page.screenshot(full_page=True, type="jpeg", quality=100)))
    assert len(texts) > 100
    for words, colour, size, x, y in texts:
        dark, light = sorted(luminance(some) for some in (colour, behind.getpixel((x, y))))
        assert size >= 10 and (light + 0.05) / (dark + 0.05) >= 4.5, words


@pytest.mark.parametrize(("name", "rows"), [("cube-2x2-pictures", 300), ("cube-and-dial", 500)])
def test_the_player_paints_any_state_of_a_puzzle(show, name, rows):
    model = symfactor.fit(worlds.make(name, count=rows).transitions())
    page, pressed = show(model), np.random.default_rng(0).choice(model.actions, 25).tolist()
    press(page, *pressed)
    assert picture_error(page, model, pressed) < 0.01 < picture_error(page, model, pressed[:-1])
    assert page.locator(".row.moved b").all_inner_texts() == ["C5" if "dial" in pressed[-1] else "pieces"]
    press(page, "Undo")
    assert picture_error(page, model, pressed[:-1]) < 0.01
    assert "an orbit of 7 pieces of 3 sites" in page.locator("#pieces").text_content()
    assert page.locator(".missing").count() == 0


def test_the_player_follows_the_rules_in_a_new_layout_as_the_model_does(show):
    model = symfactor.fit(symfactor.collect(Sokoban(None, episode=40), 4000))
    page, scene = show(model), Scene(model)
    codec, state = model.codec, new_layouts(scene, model.dynamics)[:1]
    frame, names = codec.decode(codec.board.encode(state)), symbol_names(codec)
    assert not (scene.sample.frames == frame).all((1, 2)).any()
    for action in np.random.default_rng(0).integers(4, size=25).tolist():
        page.locator("#player .buttons button").nth(action).click()
        frame = model.predict(frame, [action])
    shown = page.locator("#player .grid img").evaluate_all("cells => cells.map(cell => cell.alt)")
    assert shown == [f"[{value:g}]" for value in frame.ravel()]
    expect(page.locator("#rules .symbols img")).to_have_count(len(names))
    expect(page.locator("#rules")).to_contain_text("the cell 2 ahead")
    assert "bug in symfactor" not in page.content()


def test_the_map_shows_the_views_and_the_player_narrows_its_belief(show):
    page = show(symfactor.fit(symfactor.collect(Room((4, 5)), 1500)))
    expect(page.locator("#map")).to_contain_text("what is seen there")
    expect(page.locator("#player .position")).to_contain_text("states fit the views so far")
    press(page, *"020213130202")
    expect(page.locator("#player .position")).to_contain_text("1 state fits the views so far")
    assert page.locator("#player .belief").get_attribute("d").count("M") == 1
    assert "bug in symfactor" not in page.content()


def test_a_button_that_is_spent_keeps_the_focus_and_the_page_stays(show):
    page = show(mazes.maze([".T"]))
    for name, status in [("right", "Step 1"), ("Undo", "Undid step 1")]:
        button = page.get_by_role("button", name=name, exact=True)
        button.focus()
        page.keyboard.press("Space")
        top = page.evaluate("scrollY")
        page.keyboard.press("Space")
        expect(button).to_be_disabled()
        expect(button).to_be_focused()
        assert page.locator(".status").inner_text().startswith(status) and page.evaluate("scrollY") == top


def test_the_player_of_a_short_log_makes_its_moves_and_owns_up_to_the_others(show):
    steps = {"right": (1, 0), "left": (-1, 0), "down": (0, 1), "up": (0, -1)}
    actions = np.array([*steps])[np.random.default_rng(2).integers(4, size=40)].tolist()
    cells = np.cumsum([(0, 0), *map(steps.get, actions)], axis=0) % 7
    logged = {(*cell, action) for cell, action in zip(cells.tolist(), actions, strict=False)}
    page = show(symfactor.fit(symfactor.Transitions(1.0 * cells[:-1], actions, 1.0 * cells[1:]), time_limit=2))
    count, outcomes = len(np.unique(cells, axis=0)), set()
    expect(page.locator("#gaps")).to_contain_text(f"lacks {4 * count - len(logged)} of the {4 * count} moves")

    def here():
        return [int(value) for value in page.locator(".numbers").inner_text().split()]

    for action in [*steps, "down", "down", "left", "left", "up", "up", "right", "right"]:
        before, marked = here(), page.locator("button.unlogged").all_inner_texts()
        press(page, action)
        outcomes.add(is_logged := (*before, action) in logged)
        assert (action not in marked) == is_logged
        assert ("as in the log" if is_logged else "never tried") in page.locator(".status").inner_text()
        assert here() == (np.add(before, np.multiply(is_logged, steps[action])) % 7).tolist()
    assert outcomes == {True, False}
