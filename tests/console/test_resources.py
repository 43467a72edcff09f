"""Jobs, trees and the timeline, in headless Chromium."""

import itertools
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from browsing import SCREENSHOTS, follow, look, press, sign_in_with_a_project
from story import play_nights, play_repository


def assert_labels_do_not_collide(page):
    """Those of the axis, the slots and the gaps. A bar clips its own."""
    boxes = page.locator(".timeline > text, .lane > text, .gap > text").evaluate_all(
        "labels => labels.map(label => label.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) > 2
    for one, other in itertools.combinations(boxes, 2):
        overlap_x = min(one["right"], other["right"]) - max(one["left"], other["left"])
        overlap_y = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
        assert overlap_x <= 0 or overlap_y <= 1, (one, other)


def test_someone_finds_the_job_that_failed_and_clears_its_run(page, node, address):
    api = sign_in_with_a_project(page, node, address)
    api.on(api.acquire("hourly", run_id="9"), "DELETE", "", outcome="completed")
    play_nights(node, api)
    api.acquire("backup", run_id="2026-12-14", agent_id="db-2", ttl_seconds=60)
    node.step_clock(300)
    follow(page, "Needs attention")
    expect(page.locator("#list tbody th")).to_have_text(["backup", "nightly"])
    for news in ["died 2026-12-14 on db-2", "overdue", "SIGKILL"]:
        expect(page.locator("#list")).to_contain_text(news)
    look(page, "attention")
    page.get_by_role("row", name="nightly").get_by_role("link", name="Find a run").click()
    look(page, "runs")
    page.get_by_role("searchbox").fill("12-12")
    press(page, "Search")
    expect(page.locator("#runs tbody th")).to_have_text(["2026-12-12"])
    follow(page, "nightly")
    expect(page.locator("#runs")).to_contain_text("exit code 3")
    look(page, "job")
    page.set_viewport_size({"width": 360, "height": 720})
    assert_labels_do_not_collide(page)

    follow(page, "Clear")
    look(page, "clear")
    press(page, "Clear the run")
    expect(page.locator("#recent-runs tbody tr").first).to_contain_text("nothing saved")
    expect(page.get_by_label("Expected interval")).to_have_value("26h")
    page.get_by_label("Expected interval").fill("7d")
    press(page, "Save the policy")
    expect(page.locator("#glance")).to_contain_text("Expected every 7d")


def test_a_tree_shows_its_holders_and_waiters(page, node, address):
    api = sign_in_with_a_project(page, node, address)
    play_repository(node, api)
    follow(page, "repo")
    with ThreadPoolExecutor() as pool:
        terms = {"agent_id": "audit-deps", "paths": ["Cargo.lock"], "wait_seconds": 60}
        waiter = pool.submit(api.acquire, "repo", **terms)
        expect(page.locator("#waiters")).to_contain_text("Cargo.lock")
        expect(page.locator("#blocked")).to_contain_text("bump-deps")
        look(page, "tree")
        page.get_by_label("A file's path").fill("./Cargo.lock")
        press(page, "Look up")
        expect(page.get_by_role("row", name="audit-deps")).to_contain_text("bump-deps")
        look(page, "paths")
        follow(page, "Free the slot")
        press(page, "Free the slot")
        assert waiter.result()["status"] == "GRANTED"


def test_a_phone_opens_the_timeline_at_the_present(page, node, address):
    api = sign_in_with_a_project(page, node, address)
    api.acquire("job", agent_id="brief", ttl_seconds=5)
    node.step_clock(6)
    api.acquire("job", agent_id="lasting", ttl_seconds=600)
    page.set_viewport_size({"width": 360, "height": 720})
    follow(page, "job")
    assert page.locator(".lease.expired .whole").bounding_box()["width"] > 200
    for seconds in (0, 300):
        node.step_clock(seconds)
        page.reload()
        for label in ("text.now", ".lease.live .holder"):
            box = page.locator(label).bounding_box()
            assert 0 < box["x"] < box["x"] + box["width"] < 360, (seconds, label)
        assert_labels_do_not_collide(page)
    page.locator("#timeline").screenshot(path=SCREENSHOTS / "timeline-phone.png")
