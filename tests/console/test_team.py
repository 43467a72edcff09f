"""Members, the audit trail and double clicks, in headless Chromium."""

import re

from playwright.sync_api import expect

from browsing import follow, look, press, sign_in_with_a_project, tab_to
from servers import PATIENCE_SECONDS, Api, link_in


def double_click(page, name):
    """The second click comes while the first answer is on its way, which the browser then drops."""
    network = page.context.new_cdp_session(page)
    conditions = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    network.send("Network.enable")
    network.send("Network.emulateNetworkConditions", {**conditions, "latency": 500})
    button = page.get_by_role("button", name=name, exact=True).first
    with page.expect_event("load"):
        button.evaluate("button => { button.click(); setTimeout(() => button.click(), 200); }")
    network.send("Network.emulateNetworkConditions", {**conditions, "latency": 0})


def test_double_clicks_act_once_and_show_their_result(page, node, mailpit, address):
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.goto(f"{node.url}/signup")
    page.get_by_label("Email address").fill(address)
    page.get_by_label("Project name").fill("jobs")
    double_click(page, "Mail me a link")
    page.reload()
    expect(page.locator("h1")).to_have_text("Check your mail")

    page.goto(link_in(mailpit.take(address)["Text"]))
    double_click(page, "Make the project")
    follow(page, "Open the dashboard")
    follow(page, "Keys")
    follow(page, "Rotate")
    double_click(page, "Rotate the key")
    api = Api(node, page.locator("#api-key").inner_text())
    assert len(api.call("GET", "/v1/keys")["keys"]) == 2

    follow(page, "Back to the keys")
    follow(page, "Settings")
    follow(page, "Delete the project…")
    page.get_by_label("Type the project's name").fill("jobs")
    double_click(page, "Delete the project")
    expect(page.get_by_role("status")).to_have_text("The project is deleted.")
    assert len(posts) > 4, "no form was sent twice"
    assert not mailpit.unread(address)


def test_a_colleague_is_invited_by_keyboard_watches_and_is_removed(
    browser, page, node, mailpit, address
):
    api = sign_in_with_a_project(page, node, address)
    api.acquire("job", agent_id="web-1", ttl_seconds=600)
    invited = f"colleague-{address}"
    follow(page, "Members")
    tab_to(page, "Email address")
    page.keyboard.type(f"{invited}\n")
    expect(page.locator("#invitations")).to_contain_text(invited)

    with browser.new_context(viewport={"width": 360, "height": 720}) as phone:
        colleague = phone.new_page()
        colleague.set_default_timeout(PATIENCE_SECONDS * 1000)
        colleague.goto(re.search(r"http://\S+", mailpit.take(invited)["Text"])[0])
        tab_to(colleague, "Join the project")
        colleague.keyboard.press("Enter")
        follow(colleague, "job")
        expect(colleague.locator("#holders")).to_contain_text("web-1")
        assert colleague.locator("main :is(form, a.button)").count() == 0

        page.reload()
        look(page, "members")
        tab_to(page, "Remove")
        page.keyboard.press("Enter")
        page.wait_for_url("**/members/remove?*")
        tab_to(page, "Remove the member")
        page.keyboard.press("Enter")
        expect(colleague.get_by_role("alert")).to_have_text("This account has no such project.")

    follow(page, "Resources")
    follow(page, "job")
    follow(page, "Revoke")
    press(page, "Revoke the lease")
    expect(page.locator("#history")).to_contain_text(f"by {address}")
    follow(page, "Audit")
    expect(page.locator("tbody th").first).to_have_text("lease.revoke")
    look(page, "audit")


def test_a_project_is_offered_accepted_and_its_first_owner_removed(page, node, mailpit, address):
    api = sign_in_with_a_project(page, node, address)
    heir = f"heir-{address}"
    node.admin("project", "add-member", page.url.split("/")[-1], heir)
    follow(page, "Members")
    follow(page, "Make owner")
    look(page, "offer")
    press(page, "Offer the project")
    look(page, "offered")

    page.goto(node.admin("login-link", heir)["url"])
    expect(page.locator("main")).to_contain_text(f"You are signed in as {address}")
    look(page, "switch-account")
    press(page, "Sign in")
    page.goto(re.search(r"http://\S+", mailpit.take(heir)["Text"])[0])
    press(page, "Decline")
    expect(page.get_by_role("status")).to_contain_text("the owner is unchanged")
    node.sql(
        "update project_members set offered_until = '2100-01-01' from accounts"
        f" where account_id = id and email = '{heir}'"
    )
    page.reload()
    follow(page, "See what that means")
    look(page, "accept")
    press(page, "Become the owner")

    follow(page, "Members")
    follow(page, "Remove")
    expect(page.get_by_label("Revoke these keys")).to_be_checked()
    look(page, "remove-member")
    press(page, "Remove the member")
    expect(page.get_by_role("status")).to_contain_text("are revoked")
    assert api.acquire("job")["status"] == "UNAUTHORIZED"
