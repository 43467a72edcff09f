"""Incidents, where the units went, a leaked key and the export, in headless Chromium."""

import json

from playwright.sync_api import expect

from browsing import follow, look, press, sign_in_with_a_project
from servers import Api
from story import RESOURCE, play_takeover


def test_someone_explains_a_takeover_and_its_units_and_takes_the_data_home(page, node, address):
    api = sign_in_with_a_project(page, node, address)
    play_takeover(node, api)
    api.on(api.acquire("poison", agent_id="worker-4"), "DELETE", "", outcome="failed")
    follow(page, "Incidents")
    expect(page.locator("#incidents tbody th")).to_have_text(["poison", RESOURCE])
    frozen = page.get_by_role("row", name="worker-2")
    expect(frozen.locator("[data-label='Taken over']")).to_have_text("7.0 s")
    expect(frozen).to_contain_text("2 rejected")
    look(page, "incidents")
    page.get_by_role("searchbox").fill("billing/")
    press(page, "Filter")
    expect(page.locator("#incidents tbody th")).to_have_text([RESOURCE])

    follow(page, "Usage")
    renewals = (
        page.locator("#largest").get_by_role("row", name="first key").filter(has_text="RENEWED")
    )
    expect(renewals.locator("[data-label=Units]")).to_have_text("7")
    look(page, "usage-by-key")

    follow(page, "Settings")
    with page.expect_download() as download:
        follow(page, "Download the export")
    text = download.value.path().read_text()
    assert len([json.loads(line) for line in text.splitlines()]) > 5
    assert "worker-2" in text
    assert api.key not in text


def test_a_leaked_key_is_revoked_and_then_what_it_left(page, node, address):
    owner = sign_in_with_a_project(page, node, address)
    leaked = Api(node, owner.call("POST", "/v1/keys", name="leaked", role="admin")["api_key"])
    planted = Api(node, leaked.call("POST", "/v1/keys", name="planted")["api_key"])
    leaked.acquire("deploy", agent_id="stranger", ttl_seconds=900)
    planted.acquire("backup", agent_id="stranger", ttl_seconds=900)
    follow(page, "Keys")
    row = page.get_by_role("row").filter(has=page.get_by_role("rowheader", name="leaked"))
    row.get_by_role("link", name="Revoke").click()
    expect(page.locator("#made-keys")).to_contain_text("planted")
    expect(page.locator("#live-leases li")).to_have_count(2)
    look(page, "revoke-leaked-key")
    press(page, "Revoke the key")
    expect(page.get_by_role("status")).to_contain_text("What is left")
    assert planted.acquire("deploy")["status"] == "DENIED"
    look(page, "keys-left")

    row.get_by_role("link", name="What is left").click()
    page.get_by_label("Revoke these too").check()
    page.get_by_label("free the slots at once").check()
    press(page, "Revoke what is left")
    expect(page.get_by_role("status")).to_contain_text("1 other key and 2 leases")
    assert planted.acquire("deploy")["status"] == "UNAUTHORIZED"
    assert [owner.acquire(name)["status"] for name in ("deploy", "backup")] == ["GRANTED"] * 2
