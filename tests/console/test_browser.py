"""The console in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from metaray.view.output import driver_log
from tests.cli.pod_log import PodLog
from tests.console.conftest import TOKEN
from tests.manifests import cluster, job
from tests.world.endings import exits

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
MARKUP = "</pre><img src=x onerror=alert(1)><script>alert(2)</script>{{ 7*7 }}"
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, console):
    context, strays = browser.new_context(base_url=str(console.base_url), viewport={"width": 1200, "height": 500}), []
    context.request.get(f"/?token={TOKEN}", max_redirects=0)
    page = context.new_page()
    page.on("pageerror", lambda error: strays.append(error))
    page.on("dialog", lambda dialog: strays.append(dialog))
    page.on("request", lambda request: request.url.startswith(str(console.base_url)) or strays.append(request))
    yield page
    context.close()
    assert not strays


def test_a_page_follows_its_job_and_keeps_the_readers_place_and_text_stays_text(world, api, page):
    run = world.apply(job(entrypoint=MARKUP, backoffLimit=1))
    exits(run, 1, "line\n" * 15 + MARKUP, then=40)
    page.goto("/team/rayjobs/job")
    summary = page.get_by_text("Its last lines")
    summary.press("Enter")
    page.evaluate("scrollBy(0, 100)")
    place = summary.bounding_box()["y"]
    with api.lock:
        exits(run, 2, "the second\n")
    expect(page.locator("#verdict")).to_contain_text("It has failed")
    expect(summary).to_be_focused()
    assert summary.bounding_box()["y"] == pytest.approx(place, abs=1)
    expect(page.locator("details pre")).to_be_visible()
    expect(page.locator("details pre")).to_contain_text(MARKUP)
    expect(page.locator(".command")).to_have_text(MARKUP)
    assert page.title() == "job: Failed · metaray"

    api.refusal = 503, {}
    expect(page.get_by_role("alert")).to_contain_text("Kubernetes is unreachable")
    expect(summary).to_be_focused()
    with api.lock:
        run.delete()
        api.refusal = None
    expect(page.get_by_role("heading", level=1)).to_have_text("Deleted or not found")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_the_list_works_by_keyboard_and_keeps_what_is_typed(world, api, page):
    world.apply(cluster())
    page.goto("/")
    page.keyboard.press("/")
    page.keyboard.type("sec")
    with api.lock:
        world.apply(cluster(name="second"))
    expect(page.locator(".rows li")).to_have_count(2)
    page.keyboard.type("ond\n")
    page.wait_for_url("/?*search=second&context=test")
    for key in ("/", "Tab", "Tab"):
        page.keyboard.press(key)
    expect(page.get_by_role("link", name="Clear the filters")).to_be_focused()
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):  # past a namespace, a kind and a state
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("second Ready")


def test_a_selection_stays_while_rows_go_and_move(world, api, page):
    first, _, third = (world.apply(cluster(name=name)) for name in "abc")
    page.goto("/")
    page.locator('[id="row/team/rayclusters/b"] small').select_text()
    with api.lock:
        first.delete()
        world.node.starts_pods = False
        world.delete(next(pod for pod in world.pods("head") if pod["metadata"]["name"].startswith("b-")))
        third.patch(suspend=True)
    expect(page.locator(".rows .badge")).to_have_text(["Not ready", "Suspended"])
    assert page.evaluate("String(getSelection())") == "RayCluster in team"
    assert page.evaluate("getSelection().anchorNode.parentElement.closest('li').id") == "row/team/rayclusters/b"


def test_a_log_is_held_while_it_is_read_and_says_so(world, api, page, monkeypatch):
    monkeypatch.setattr(driver_log, "_RETRY_SECONDS", 0)
    run = world.apply(job())
    log = PodLog(world, api, [f"line {number}" for number in range(100)])
    page.goto("/team/rayjobs/job")
    output = page.locator("#output")
    output.locator(".log").evaluate("log => log.scrollTop = -200")
    log.failures = 10**6
    expect(page.locator("#log")).to_contain_text("This may be out of date")
    log.lines.append("the latest")
    log.failures = 0
    expect(output.locator(".held")).to_be_visible()
    assert output.locator(".log").evaluate("log => log.scrollTop") == -200
    expect(output.locator("pre")).not_to_contain_text("the latest")
    expect(page.locator("#live")).to_have_text("Held while you read")
    output.get_by_role("button").click()
    expect(output.locator("pre")).to_contain_text("the latest")
    expect(output.locator(".held")).to_be_hidden()
    output.locator("pre").select_text()
    with api.lock:
        run.delete()
    expect(page.get_by_role("alert")).to_contain_text("Deleted or not found")
    assert "line 7" in page.evaluate("String(getSelection())")


def test_it_fits_a_narrow_window_and_follows_the_colour_scheme(world, page):
    exits(world.apply(job("a" * 47, entrypoint="x" * 300)), 1, "y" * 300)
    page.set_viewport_size({"width": 340, "height": 600})
    colours = set()
    for path, scheme in (("/", "light"), (f"/team/rayjobs/{'a' * 47}", "dark")):
        page.emulate_media(color_scheme=scheme)
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2


def test_a_shared_link_opens_once_the_printed_address_has_been_visited(world, page):
    world.apply(cluster())
    page.context.clear_cookies()
    page.goto("/team/rayclusters/demo")
    expect(page.get_by_role("heading", level=1)).to_have_text("Open the console's own address")
    printed = page.context.new_page()
    printed.goto(f"/?token={TOKEN}")
    expect(printed.locator(".rows li")).to_have_count(1)
    assert (TOKEN in printed.url, printed.evaluate("document.cookie")) == (False, "")
    page.bring_to_front()
    expect(page.get_by_role("heading", level=1)).to_have_text("demo Ready")


def test_a_page_outlasts_refused_credentials_and_stops_asking_until_it_is_told_to(world, api, page):
    world.apply(cluster())
    page.clock.install()
    page.goto("/team/rayclusters/demo")
    api.refusal = 401, {}
    api.requests.clear()
    for _ in range(12):
        page.clock.run_for(5000)
        page.wait_for_timeout(200)
    expect(page.get_by_role("alert")).to_contain_text("Not logged in")
    expect(page.get_by_role("heading", level=1)).to_have_text("demo Ready")
    assert 1 <= len(api.requests) <= 5
    api.refusal = None
    page.get_by_role("button", name="Try now").click()
    expect(page.locator("#live")).to_have_text("Live")


def test_a_console_that_does_not_answer_is_noticed_within_ten_seconds(world, page):
    page.clock.install()
    page.goto("/")
    page.route("/?context=test", lambda _: None)
    page.clock.run_for(10_000)
    expect(page.get_by_role("alert")).to_contain_text("The console does not answer", timeout=1000)
