"""A touch screen, a second tab and the Back button, in headless Chromium with its page cache on."""

from playwright.sync_api import expect

from browsing import follow, look, press, sign_in_with_a_project
from servers import eventually

POLICY = "/v1/resources/job/policy"


def go_back(page):
    """Waits until the page is fetched afresh. Playwright cannot wait for a cached one."""
    browser = page.context.new_cdp_session(page)
    history = browser.send("Page.getNavigationHistory")
    before = history["entries"][history["currentIndex"] - 1]
    with page.expect_event("load"):
        browser.send("Page.navigateToHistoryEntry", {"entryId": before["id"]})
    browser.detach()


def test_the_second_tap_of_a_double_tap_cannot_confirm(page, node, address):
    api = sign_in_with_a_project(page, node, address)
    page.set_viewport_size({"width": 360, "height": 720})
    # Time stands still for the page, so the second tap is early however slow this machine is.
    browser = page.context.new_cdp_session(page)
    browser.send("Animation.enable")
    browser.send("Animation.setPlaybackRate", {"playbackRate": 0})
    follow(page, "Keys")
    page.get_by_role("link", name="Revoke").tap()
    button = page.get_by_role("button", name="Revoke the key")
    button.scroll_into_view_if_needed()
    page.evaluate("addEventListener('click', event => window.tapped = event.target.tagName)")
    box = button.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert eventually("the tap lands", lambda: page.evaluate("window.tapped")) == "SECTION"
    assert api.acquire("job")["status"] == "GRANTED"

    browser.send("Animation.setPlaybackRate", {"playbackRate": 1})
    button.tap()
    expect(page.get_by_role("status")).to_contain_text("The key is revoked.")


def test_a_confirmation_that_another_tab_has_outdated_asks_again(page, node, address):
    api = sign_in_with_a_project(page, node, address)
    follow(page, "Account")
    follow(page, "Delete the account…")
    other = page.context.new_page()
    other.goto(f"{node.url}/console")
    other.get_by_label("Project name").fill("made-meanwhile")
    press(other, "Make the project")
    expect(other.locator("#api-key")).to_be_visible()
    node.admin("project", "add-member", "made-meanwhile", f"member-{address}")

    page.get_by_label("Type your email address").fill(address)
    press(page, "Delete the account")
    expect(page.get_by_role("alert")).to_contain_text("nothing was done")
    expect(page.locator("main")).to_contain_text("made-meanwhile 1 member will lose it")
    expect(page.get_by_label("Type your email address")).to_have_value("")
    look(page, "asked-again")
    assert api.acquire("job")["status"] == "GRANTED"


def test_a_policy_is_saved_anew_after_back_and_undoes_nothing(page, node, address):
    api = sign_in_with_a_project(page, node, address)
    api.on(api.acquire("job"), "DELETE")
    follow(page, "job")
    for typed in ["5", "9", "5", ""]:
        page.get_by_label("Lock delay").fill(typed)
        press(page, "Save the policy")
        expect(page.locator("#notice")).to_have_text("The policy is saved.")
        page.wait_for_load_state()
        assert api.call("GET", POLICY)["lock_delay_seconds"] == (int(typed) if typed else None)
        api.call("PATCH", POLICY, expect_every_seconds=1000 + len(typed) + int(typed or 0))
        go_back(page)
        expect(page.get_by_label("Expected interval")).to_have_value(
            f"{1000 + len(typed) + int(typed or 0)}s"
        )

    api.call("PATCH", POLICY, lock_delay_seconds=7)
    page.get_by_label("Expected interval").fill("2h")
    press(page, "Save the policy")
    expect(page.get_by_role("alert")).to_contain_text("was changed to 7s")
    look(page, "policy-behind")
    press(page, "Save the policy")
    expect(page.locator("#notice")).to_be_visible()
    policy = api.call("GET", POLICY)
    assert (policy["lock_delay_seconds"], policy["expect_every_seconds"]) == (7, 7200)


def test_back_shows_no_key_again(page, node, address):
    sign_in_with_a_project(page, node, address)
    page.add_init_script(
        "addEventListener('pageshow', event => event.persisted && sessionStorage.setItem("
        "'restored', document.querySelector('main').textContent))"
    )
    follow(page, "Keys")

    def allow_caching(route):
        """Chromium drops a no-store page when a cookie changes. Other browsers keep it."""
        response = route.fetch()
        route.fulfill(response=response, headers={**response.headers, "cache-control": "private"})

    page.route("**/keys", allow_caching, times=1)
    press(page, "Make the key")
    key = page.locator("#api-key").inner_text()
    with page.expect_event("load"):
        follow(page, "Manual")
    go_back(page)
    expect(page.locator("h1")).to_have_text("Keys")
    restored = page.evaluate("sessionStorage.getItem('restored')")
    assert restored and "Your new key" in restored, "the page cache was not used"
    assert key not in restored and key not in page.content()


def test_back_after_each_form_shows_the_present_and_sends_nothing(page, node, address):
    api = sign_in_with_a_project(page, node, address)
    dashboard = page.url
    node.admin("project", "add-member", dashboard.split("/")[-1], f"member-{address}")
    api.on(api.acquire("done"), "DELETE", "", outcome="completed")
    api.on(api.acquire("broken"), "DELETE", "", outcome="failed")
    api.acquire("held", ttl_seconds=600)
    api.call("POST", "/v1/keys", name="spare")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    for links, typed, button, afterwards in [
        (["done", "Clear"], {}, "Clear the run", "Nothing to clear"),
        (["broken", "Dismiss all"], {}, "Dismiss the failures", "Nothing to dismiss"),
        (["held", "Revoke"], {}, "Revoke the lease", "Free this lease's slot?"),
        (["Keys"], {"Name": "fresh"}, "Make the key", "fresh"),
        (["Keys", "Rotate"], {}, "Rotate the key", "until"),
        (["Keys", "Revoke"], {}, "Revoke the key", "This key has ended"),
        (["Members"], {"Email address": f"new-{address}"}, "Send the invitation", "Invited"),
        (["Members"], {}, "Withdraw", "Invite someone"),
        (["Members", "Make owner"], {}, "Offer the project", "replaces the offer"),
        (["Members", "Remove"], {}, "Remove the member", "no such member"),
        (["Settings"], {"Project name": "renamed"}, "Save the name", "renamed"),
        (["Projects"], {"Project name": "second"}, "Make the project", "second"),
        (
            ["Settings", "Delete the project…"],
            {"Type the": "renamed"},
            "Delete the project",
            "no such project",
        ),
        (["Account"], {}, "Sign out", "Sign in"),
    ]:
        page.goto(dashboard if links != ["Account"] else f"{node.url}/console")
        for link in links:
            with page.expect_event("load"):
                follow(page, link)
        for label, text in typed.items():
            page.get_by_label(label).fill(text)
        posts.clear()
        with page.expect_event("load"):
            press(page, button)
        go_back(page)
        expect(page.locator("main")).to_contain_text(afterwards)
        expect(page.locator("#notice, [data-secret]")).to_have_count(0)
        assert len(posts) == 1, button


def test_a_notice_goes_when_its_state_does(page, node, address):
    api = sign_in_with_a_project(page, node, address)
    lease = api.acquire("job", ttl_seconds=600)
    follow(page, "job")
    follow(page, "Revoke")
    press(page, "Revoke the lease")
    with page.expect_response(lambda response: "x-live-refresh" in response.request.headers):
        expect(page.locator("#notice")).to_contain_text("You revoked the lease")
    expect(page.locator("#notice")).to_be_visible()
    api.on(lease, "DELETE")
    expect(page.locator("#notice")).to_have_count(0)
    page.reload()
    expect(page.locator("#notice")).to_have_count(0)
