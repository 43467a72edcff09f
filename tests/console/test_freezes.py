"""A freeze, a cancel and the thaw, in headless Chromium."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from browsing import follow, look, press, sign_in_with_a_project

NAME = "deploy/web"
REASON = "incident 4711: checkout fails for one in ten, so no deploys until further notice"


def test_an_admin_freezes_a_name_cancels_a_wait_and_lets_the_hotfix_through(page, node, address):
    api = sign_in_with_a_project(page, node, address)
    api.on(api.acquire(NAME, agent_id="build-11", supersede=11), "DELETE")
    follow(page, NAME)
    follow(page, "Freeze")
    page.get_by_label("Reason").fill(REASON)
    press(page, "Freeze the resource")
    with ThreadPoolExecutor() as pool:

        def wait(agent_id, **terms):
            return pool.submit(api.acquire, NAME, agent_id=agent_id, wait_seconds=60, **terms)

        nightly = wait("nightly")
        hotfix = wait("hotfix", priority=100, supersede=12, metadata={"commit": "9f3c2ab"})
        expect(page.locator("#waiters li")).to_contain_text(["hotfix", "nightly"])
        expect(page.locator("#freeze")).to_contain_text(REASON)
        look(page, "frozen")
        page.locator("#waiters li", has_text="nightly").get_by_role("link", name="Cancel").click()
        press(page, "Cancel the wait")
        assert nightly.result()["status"] == "CANCELLED"

        follow(page, "Resources")
        expect(page.get_by_role("row", name=NAME)).to_contain_text(REASON)
        look(page, "frozen-in-list")
        follow(page, NAME)
        follow(page, "Unfreeze")
        press(page, "Unfreeze the resource")
        assert hotfix.result()["status"] == "GRANTED"
    expect(page.locator("#freeze")).to_be_empty()
