"""The whole journey in headless Chromium."""

import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from playwright.sync_api import expect

from browsing import follow, look, press, sign_in_with_a_project, tab_to
from servers import BINARY, ROOT, SOURCE_URL, Api, Node, command_in, link_in, paste
from story import RESOURCE, play_pool, play_takeover


def test_a_stranger_gets_a_lease_by_keyboard_alone(page, node, mailpit, address):
    page.goto(node.url)
    look(page, "front")
    tab_to(page, "Get a free key")
    page.keyboard.press("Enter")
    page.wait_for_url("**/signup")
    tab_to(page, "Email address")
    page.keyboard.type("ops@example")
    tab_to(page, "Project name")
    page.keyboard.type("nightly-jobs\n")
    expect(page.get_by_label("Email address")).to_have_accessible_description(
        re.compile("one address")
    )
    expect(page.get_by_label("Email address")).to_be_focused()
    look(page, "signup")
    page.keyboard.press("Control+a")
    page.keyboard.type(f"{address}\n")
    expect(page.locator("h1")).to_have_text("Check your mail")

    page.goto(link_in(mailpit.take(address)["Text"]))
    tab_to(page, "Make the project")
    page.keyboard.press("Enter")
    page.wait_for_url("**/console/projects/*")
    look(page, "first-key")
    tab_to(page, "Copy the command")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")

    page.reload()
    assert "fp_" not in page.content() and page.evaluate("document.cookie") == ""
    expect(page.locator("#list")).to_contain_text("No leases yet")
    look(page, "empty")
    assert paste(command)["status"] == "GRANTED"
    expect(page.get_by_role("row", name="hello held")).to_be_visible()


def test_the_front_pages_quickstart_works_as_printed(page, node, mailpit):
    page.goto(node.url)
    sign_up, acquire, write, release = page.locator("#quickstart pre").all_inner_texts()
    assert paste(sign_up)["status"] == "ACCEPTED"
    key = paste(command_in(mailpit.take("you@example.com")["Text"]))["api_key"]
    lease = paste(f"KEY={key}; {acquire}")

    with closing(sqlite3.connect(":memory:")) as store:
        store.execute("create table reports as select 1 as id, '' as body, 0 as fence")
        token = int(lease["fencing_token"])
        for writer, rows in [(token, 1), (token - 1, 0), (token, 1)]:
            assert store.execute(write, {"id": 1, "body": "x", "token": writer}).rowcount == rows
    assert paste(f"KEY={key}; LEASE_ID={lease['lease_id']}; {release}")["status"] == "RELEASED"


def test_the_manuals_commands_work_as_printed(page, node, tmp_path):
    page.goto(node.url)
    follow(page, "Manual")
    expect(page.locator("h1")).to_have_text("Manual")
    look(page, "manual")
    expect(page.get_by_role("link", name="Fencepost's source")).to_have_attribute(
        "href", SOURCE_URL
    )
    clone, install = page.locator("#install pre").inner_text().splitlines()
    # The README's tests run that command.
    assert SOURCE_URL in clone and f"\n{install} && " in (ROOT / "README.md").read_text()
    (tmp_path / "job.sh").write_text("#!/bin/sh\necho worked\n")
    (tmp_path / "job.sh").chmod(0o755)
    (tmp_path / "fencepost").symlink_to(BINARY)
    key = node.admin("project", "create", "manual")["api_key"]
    output = subprocess.check_output(
        ["sh", "-ec", "\n".join(page.locator("article > pre").all_inner_texts())],
        cwd=tmp_path,
        env={"PATH": f"{tmp_path}:/usr/bin:/bin", "KEY": key},
        text=True,
    )
    assert output.count("worked\n") == 2
    policy = Api(node, key).call("GET", "/v1/resources/nightly/policy")
    assert policy["expect_every_seconds"] == 26 * 3600


def test_someone_on_call_watches_a_takeover_and_revokes_the_holder(page, node, address):
    api = sign_in_with_a_project(page, node, address)
    done = api.acquire("reports/2026-12-24", agent_id="cron-a")
    api.on(done, "DELETE", "", outcome="completed", result={"rows": 1204})
    play_pool(node, api)
    play_takeover(node, api)
    markup = "<img src=x onerror=alert(1)>" + "x" * 80
    api.acquire(markup, agent_id=markup, ttl_seconds=3600)
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(api.acquire, RESOURCE, agent_id="worker-4", wait_seconds=60)
        expect(page.locator("#totals")).to_contain_text("Waiting1")
        expect(page.get_by_role("row").filter(has_text=markup)).to_have_count(1)
        assert page.locator("main img").count() == 0
        look(page, "resources")

        page.get_by_role("searchbox").fill("export")
        press(page, "Search")
        expect(page.locator("#list tbody tr")).to_have_count(1)
        follow(page, RESOURCE)
        for answer in ["worker-3", "2 rejected", "Up to 27 s", "1 waiting"]:
            expect(page.locator("#glance")).to_contain_text(answer)
        expect(page.locator("#waiters")).to_contain_text("worker-4")
        look(page, "resource")

        follow(page, "Revoke")
        page.get_by_label("Reason").fill("stuck on page 8")
        page.get_by_label("Free the slot at once").check()
        look(page, "revoke")
        press(page, "Revoke the lease")
        assert waiter.result()["checkpoint"]["data"] == {"page": 7}
    expect(page.locator("#holders")).to_contain_text("worker-4")
    expect(page.locator("#history")).to_contain_text("stuck on page 8")

    follow(page, "Resources")
    follow(page, "gpu-pool")
    page.get_by_label("Pinned capacity").fill("5")
    press(page, "Save the policy")
    expect(page.locator("#glance")).to_contain_text("3 of 5 slots")
    look(page, "semaphore")


def test_the_page_updates_for_free_and_says_when_it_cannot(page, node, address):
    api = sign_in_with_a_project(page, node, address)
    api.on(api.acquire("job", agent_id="first"), "DELETE")
    follow(page, "job")
    page.get_by_label("Lock delay").fill("12")
    api.acquire("job", agent_id="second")
    expect(page.locator("#glance")).to_contain_text("second")
    expect(page.locator("#timeline .lease")).to_have_count(2)
    expect(page.get_by_label("Lock delay")).to_have_value("12")
    expect(page.get_by_label("Lock delay")).to_be_focused()

    press(page, "Pause")
    expect(page.locator("#live")).to_contain_text("Paused")
    press(page, "Resume")
    page.context.set_offline(True)
    expect(page.locator("#live")).to_contain_text("Out of date")
    page.context.set_offline(False)
    expect(page.locator("#live")).to_contain_text("Live")
    assert api.call("GET", "/v1/usage")["units_used"] == 2
    page.context.clear_cookies()
    page.wait_for_url("**/login")


def test_an_owner_manages_keys_pays_cancels_and_leaves(page, node, fake, address):
    api = sign_in_with_a_project(page, node, address)
    for calls in (3, 8, 0, 5):
        node.step_clock(86_400)
        for _ in range(calls):
            api.acquire("job")
    follow(page, "Keys")
    page.get_by_label("Name", exact=True).fill("ci")
    page.get_by_label("Prefix").fill("it's/")
    press(page, "Make the key")
    assert paste(page.locator("#curl").inner_text())["resource"] == "it's/hello"
    follow(page, "Back to the keys")
    page.get_by_role("row", name="it's/").get_by_role("link", name="Rotate").click()
    press(page, "Rotate the key")
    assert Api(node, page.locator("#api-key").inner_text()).call("GET", "/v1/leases")["leases"]
    follow(page, "Back to the keys")
    page.get_by_role("row", name="first key").get_by_role("link", name="Revoke").click()
    look(page, "revoke-key")
    press(page, "Revoke the key")
    expect(page.get_by_role("status")).to_contain_text("The key is revoked.")
    assert api.acquire("job")["status"] == "UNAUTHORIZED"
    look(page, "keys")

    follow(page, "Usage")
    expect(page.locator("#quota")).to_contain_text("17 of 1,000")
    look(page, "usage")
    press(page, "Upgrade to pro, €7.50 a month")
    press(page, "Confirm")
    expect(page.locator("#quota")).to_contain_text("17 of 10,000")
    press(page, "Manage billing")
    press(page, "Confirm")
    expect(page.locator("#plan")).to_contain_text("moves to the free plan on 2100-01-01")

    follow(page, "Projects")
    look(page, "projects")
    follow(page, "Account")
    follow(page, "Delete the account…")
    page.get_by_label("Type your email address").fill(address)
    look(page, "account")
    press(page, "Delete the account")
    expect(page.get_by_role("status")).to_contain_text("the projects that it owned are deleted")


def test_the_operators_link_signs_in_to_the_first_project(page, tmp_path):
    node = Node(tmp_path)
    del node.environment["FENCEPOST_PUBLIC_URL"]
    node.start()
    try:
        page.goto(node.admin("login-link")["url"])
        press(page, "Sign in")
        page.get_by_role("link", name="default").click()
        expect(page.locator("#list")).to_contain_text("No leases yet")
    finally:
        node.stop()
