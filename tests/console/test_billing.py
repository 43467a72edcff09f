"""Billing, against the fake of Stripe. Events are sent only when a test sends them."""

import itertools
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
import stripe

from fake_stripe import PERIOD_END, PRICE, SECRET_KEY, WEBHOOK_SECRET, signature
from servers import PATIENCE_SECONDS, Api, Node, eventually, link_in


class Owner:
    """Signed in, with a project on the free plan."""

    def __init__(self, node, fake, address, member_of=None):
        self.node, self.fake, self.address = node, fake, address
        self.browser = requests.Session()
        link = link_in(node.admin("login-link", address)["url"])
        self.submit(link, "/confirm", token=link.split("=")[1])
        if member_of:
            self.path, self.api = member_of.path, member_of.api
            team = node.admin("project", "add-member", self.path.split("/")[-1], address)
            self.id = next(one["account_id"] for one in team["members"] if one["email"] == address)
            return
        page = self.submit(f"{node.url}/console", "/console", project="jobs").text
        self.path = re.search(r"/console/projects/[\w-]+", page)[0]
        self.api = Api(node, re.search(r"fp_\w+", page)[0])

    def submit(self, page_url, action, **fields):
        page = self.browser.get(page_url).text
        hidden = dict(re.findall(r'name="(form_token|form_id|shown)" value="([\w-]+)"', page))
        return self.browser.post(self.node.url + action, {**hidden, **fields})

    def post(self, rest, **fields):
        return self.submit(f"{self.node.url}/console", self.path + rest, **fields)

    def agree(self, rest, **fields):
        """Answers a confirmation page."""
        answer = self.submit(self.node.url + self.path + rest, self.path + rest, **fields)
        assert answer.status_code == 200, answer.text

    def hand_over(self, by="offer"):
        heir = Owner(self.node, self.fake, self.address.replace("ops", "heir"), member_of=self)
        if by == "offer":
            self.agree(f"/members/offer?account_id={heir.id}")
            heir.agree("/members/accept")
        else:
            self.node.admin("project", "set-owner", self.path.split("/")[-1], heir.address)
        return heir

    def get(self, rest):
        return self.browser.get(self.node.url + self.path + rest).text

    def begin_checkout(self):
        page = self.post("/billing/checkout").text
        return self.fake.find(re.search(r'/page/([\w.]+)"', page)[1])

    def subscribe(self, **terms):
        subscription = self.fake.pay(self.begin_checkout(), **terms)
        assert deliver(self.node, self.change(subscription)) == 200
        assert self.plan() == "pro"
        return subscription

    def change(self, subscription, **fields):
        subscription.update(fields)
        kind = "deleted" if subscription["status"] == "canceled" else "updated"
        return self.fake.event(f"customer.subscription.{kind}", subscription)

    def plan(self):
        return self.api.call("GET", "/v1/usage")["plan"]


@pytest.fixture
def owner(node, fake, address):
    yield Owner(node, fake, address)
    fake.is_down = False


def deliver(node, event, header=None):
    headers = {"Stripe-Signature": signature(event) if header is None else header}
    return requests.post(f"{node.url}/webhooks/stripe", event, headers=headers).status_code


def test_the_official_client_understands_the_fake(fake):
    client = stripe.StripeClient(SECRET_KEY, base_addresses={"api": fake.url}).v1
    customer = client.customers.create({"email": "ops@example.com"}).id
    terms = {"mode": "subscription", "line_items": [{"price": PRICE}], "success_url": fake.url}
    session = client.checkout.sessions.create({"customer": customer, **terms})
    event = fake.event("customer.subscription.created", fake.pay(fake.find(session.id)))
    parsed = stripe.Webhook.construct_event(event, signature(event), WEBHOOK_SECRET)
    [subscription] = client.subscriptions.list({"customer": customer})
    assert (
        isinstance(subscription, stripe.Subscription) and parsed.data.object.id == subscription.id
    )
    assert subscription["items"].data[0].current_period_end == PERIOD_END
    [invoice] = client.invoices.list({"customer": customer, "subscription": subscription.id})
    assert (invoice.status, invoice.parent.subscription_details.subscription) == (
        "paid",
        subscription.id,
    )
    ending = client.subscriptions.update(subscription.id, {"cancel_at_period_end": True})
    assert (
        ending.cancel_at_period_end and client.subscriptions.cancel(ending.id).status == "canceled"
    )
    assert client.customers.delete(customer).deleted


def test_only_a_payment_upgrades_and_only_that_project(node, fake, owner):
    other = Owner(node, fake, owner.address)
    other.begin_checkout()
    session = owner.begin_checkout()
    assert fake.find(session["customer"])["email"] == owner.address
    owner.get("/billing/return")
    assert owner.plan() == "free"
    fake.pay(session)
    assert deliver(node, fake.event("checkout.session.completed", session)) == 200
    assert (owner.plan(), other.plan()) == ("pro", "free")
    assert "Renews on 2100-01-01" in owner.get("/usage")


def test_the_plan_follows_the_subscriptions_status(node, owner):
    subscription = owner.subscribe()
    for status, plan in [
        ("past_due", "pro"),
        ("unpaid", "free"),
        ("trialing", "pro"),
        ("paused", "free"),
        ("active", "pro"),
        ("incomplete", "free"),
    ]:
        assert deliver(node, owner.change(subscription, status=status)) == 200
        assert owner.plan() == plan, status
        assert ("payment failed" in owner.get("/usage")) == (status in ("past_due", "unpaid"))


def test_repeated_reordered_and_late_events_leave_the_right_plan(node, fake, owner):
    first = fake.pay(owner.begin_checkout())
    events = [owner.change(first, status=status) for status in ("active", "past_due", "canceled")]

    def replay_in_every_order(plan):
        for event in itertools.chain(*itertools.permutations(events)):
            assert deliver(node, event) == 200
            assert owner.plan() == plan

    replay_in_every_order("free")
    owner.subscribe()
    replay_in_every_order("pro")


def test_a_slow_answer_from_stripe_cannot_undo_a_later_one(node, fake, owner):
    subscription = owner.subscribe()
    answered, go_on = threading.Event(), threading.Event()

    def stall_once():
        fake.before_answering = lambda: None
        answered.set()
        go_on.wait(PATIENCE_SECONDS)

    fake.before_answering = stall_once
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(deliver, node, owner.change(subscription))
        assert answered.wait(PATIENCE_SECONDS)
        assert deliver(node, owner.change(subscription, status="canceled")) == 200
        go_on.set()
        assert slow.result() == 200
    assert owner.plan() == "free"


def test_a_forged_event_is_not_acted_on(node, fake, owner):
    event = owner.change(fake.pay(owner.begin_checkout()))
    good = signature(event)
    for header in [
        "",
        good.split(",")[0],
        good.replace("v1=", "v0="),
        good[:-2],
        signature(event, secret="whsec_other"),
        signature(event, secret=""),
        signature(event + " "),
        signature(event, age_seconds=600),
    ]:
        assert deliver(node, event, header) == 400, header
    assert owner.plan() == "free"
    # While the secret is rolled, an event has a signature for each.
    assert deliver(node, event, good.replace(",", f",v1={'0' * 64},")) == 200
    assert owner.plan() == "pro"


def test_even_a_signed_event_is_not_believed(node, fake, owner):
    claim = {"object": "subscription", "customer": owner.begin_checkout()["customer"]}
    for subject in [claim, {**claim, "customer": "cus_of_another_product"}, {"object": "price"}]:
        event = fake.event("customer.subscription.created", {**subject, "status": "active"})
        assert deliver(node, event) == 200
    assert owner.plan() == "free"


def test_an_outage_and_a_lost_event_are_made_up_for(node, fake, owner):
    subscription = fake.pay(owner.begin_checkout())
    fake.is_down = True
    assert deliver(node, owner.change(subscription)) == 503
    assert "Stripe has not answered yet" in owner.get("/billing/return")
    assert owner.post("/billing/portal").status_code == 503
    fake.is_down = False
    node.step_clock(30)
    eventually("the upgrade is found", lambda: owner.plan() == "pro")

    subscription["status"] = "canceled"
    node.step_clock(25 * 3600)
    eventually("the cancellation is found", lambda: owner.plan() == "free")
    assert SECRET_KEY not in node.log() and WEBHOOK_SECRET not in node.log()


def test_nobody_pays_twice(fake, owner):
    abandoned, second = owner.begin_checkout(), owner.begin_checkout()
    assert abandoned["status"] == "expired" and abandoned["customer"] == second["customer"]
    fake.pay(second)
    refused = owner.post("/billing/checkout")
    assert refused.status_code == 403 and "already has a subscription" in refused.text
    assert owner.plan() == "pro"


def test_two_upgrades_at_once_leave_one_page_to_pay(fake, owner):
    # Each answer is slow enough for the other request to get in between.
    fake.before_answering = lambda: time.sleep(0.1)
    try:
        with ThreadPoolExecutor() as pool:
            sessions = list(pool.map(lambda _: owner.begin_checkout(), range(2)))
    finally:
        fake.before_answering = lambda: None
    assert sorted(session["status"] for session in sessions) == ["expired", "open"]


def test_a_key_that_cannot_see_the_customer_changes_nothing(node, fake, owner):
    subscription = owner.subscribe()
    # To a key of another account or mode, Stripe says that the customer does not exist.
    customer = fake.objects.pop(subscription["customer"])
    assert deliver(node, owner.change(subscription)) == 503
    assert owner.plan() == "pro"
    complaint = f"admin forget-customer {customer['id']}"
    eventually("the event's failure is logged", lambda: complaint in node.log())
    owner.agree("/settings/delete", confirmation="jobs")
    eventually("closing fails", lambda: node.log().count(complaint) > 1)
    fake.objects[customer["id"]] = customer
    eventually("it ends", lambda: node.step_clock(30) or subscription["status"] == "canceled")


def test_the_operator_can_forget_a_customer_from_test_mode(node, fake, owner):
    customer = fake.objects.pop(owner.begin_checkout()["customer"])
    assert owner.post("/billing/checkout").status_code == 503
    node.admin("forget-customer", customer["id"])
    owner.subscribe()
    newest = owner.api.call("GET", "/v1/audit")["entries"][0]
    assert (newest["action"], newest["actor"]["kind"]) == ("plan.change", "billing")


def test_a_wrong_price_is_reported_at_the_start(node, fake, tmp_path):
    assert "cannot confirm the price" not in node.log()
    wrong = Node(tmp_path)
    wrong.start(*(setting.replace(PRICE, "price_live") for setting in fake.settings))
    try:
        eventually("it is reported", lambda: "--stripe-price-id is unknown" in wrong.log())
    finally:
        wrong.stop()


def test_a_downgrade_ends_no_live_lease(node, owner):
    subscription = owner.subscribe()
    lease = owner.api.acquire("job", ttl_seconds=600)
    node.sql(f"update usage set units = 5000 where project_id = '{owner.path.split('/')[-1]}'")
    warning = "new leases are refused at once. After 100 more renewals those are refused too"
    assert warning in owner.get("/usage")
    deliver(node, owner.change(subscription, status="canceled"))
    assert owner.api.acquire("more")["status"] == "QUOTA_EXCEEDED"
    assert owner.api.on(lease, "POST", "renew")["status"] == "RENEWED"
    assert owner.api.on(lease, "DELETE")["status"] == "RELEASED"


def test_a_plan_that_the_operator_gave_stays(node, owner):
    subscription = owner.subscribe()
    node.admin("project", "set-plan", owner.path.split("/")[-1], "unlimited")
    deliver(node, owner.change(subscription, status="canceled"))
    assert owner.plan() == "unlimited"


def test_a_customer_deleted_at_stripe_is_downgraded_and_can_come_back(node, fake, owner):
    deleted = fake.delete_customer({}, owner.subscribe()["customer"])
    assert deliver(node, fake.event("customer.deleted", deleted)) == 200
    assert owner.plan() == "free"
    assert owner.subscribe()["customer"] != deleted["id"]


@pytest.mark.parametrize("deleter", ["project page", "account page", "operator"])
def test_deleting_ends_the_subscription_even_if_stripe_is_down(node, fake, owner, deleter):
    subscription = owner.subscribe()
    failures = node.log().count("cannot bring a subscription")
    fake.is_down = True
    if deleter == "project page":
        owner.agree("/settings/delete", confirmation="jobs")
    elif deleter == "account page":
        path = "/console/account/delete"
        owner.submit(node.url + path, path, confirmation=owner.address)
    else:
        node.admin("project", "delete", owner.path.split("/")[-1], "--yes")
    assert owner.api.acquire("job")["status"] == "UNAUTHORIZED"
    eventually("a try fails", lambda: node.log().count("cannot bring a subscription") > failures)
    fake.is_down = False
    eventually("it ends", lambda: node.step_clock(30) or subscription["status"] == "canceled")


def test_deleting_closes_a_checkout_that_could_still_be_paid(owner):
    session = owner.begin_checkout()
    owner.agree("/settings/delete", confirmation="jobs")
    eventually("the checkout expires", lambda: session["status"] == "expired")


@pytest.mark.parametrize(("settled", "plan"), [("paid", "pro"), ("void", "free")])
def test_a_first_payment_that_settles_late_upgrades_only_once_it_has(
    node, fake, owner, settled, plan
):
    subscription = fake.pay(owner.begin_checkout(), invoice="open")
    assert deliver(node, owner.change(subscription)) == 200
    assert owner.plan() == "free" and "has not arrived yet" in owner.get("/usage")
    assert owner.post("/billing/checkout").status_code == 403

    [invoice] = fake.of(subscription["customer"], "invoice")
    invoice["status"] = settled
    assert (
        deliver(node, fake.event("invoice.paid" if plan == "pro" else "invoice.voided", invoice))
        == 200
    )
    assert (subscription["status"], owner.plan()) == ("active", plan)
    if plan == "free":
        assert "The first payment failed" in owner.get("/usage")
        # Nor does the next period's failure begin a time of grace.
        assert deliver(node, owner.change(subscription, status="past_due")) == 200
        assert owner.plan() == "free"
        owner.subscribe()
        assert subscription["status"] == "canceled"


@pytest.mark.parametrize("by", ["offer", "operator"])
def test_a_former_owner_pays_for_no_further_period(node, fake, mailpit, owner, by):
    subscription = owner.subscribe()
    heir = owner.hand_over(by)
    eventually("it is set to end", lambda: subscription["cancel_at_period_end"])
    assert "ends on 2100-01-01" in mailpit.take(owner.address)["Text"]
    assert heir.plan() == "pro" and "has paid until 2100-01-01" in heir.get("/usage")
    assert heir.post("/billing/portal").status_code == 404
    assert owner.post("/billing/portal").status_code in (403, 404)
    assert fake.of(subscription["customer"], "billing_portal.session") == []

    # As from a page of the portal that was still open.
    assert deliver(node, owner.change(subscription, cancel_at_period_end=False)) == 200
    assert subscription["cancel_at_period_end"]
    assert deliver(node, owner.change(subscription, status="canceled")) == 200
    assert heir.plan() == "free" and fake.objects[subscription["customer"]]["deleted"]


def test_a_new_owner_keeps_the_plan_with_a_card_of_their_own(node, fake, owner):
    period_end = int(time.time()) + 20 * 86_400
    old = owner.subscribe(period_end=period_end)
    heir = owner.hand_over()
    session = heir.begin_checkout()
    assert fake.find(session["customer"])["email"] == heir.address
    assert fake.trials[session["id"]] == period_end
    new = fake.pay(session)
    assert deliver(node, heir.change(new)) == 200
    assert deliver(node, owner.change(old, status="canceled")) == 200
    assert heir.plan() == "pro" and not new["cancel_at_period_end"]
    heir.post("/billing/portal")
    assert len(fake.of(new["customer"], "billing_portal.session")) == 1


def test_a_handover_stops_retries_and_open_checkouts_once_stripe_is_back(node, fake, owner):
    behind = owner.subscribe()
    assert deliver(node, owner.change(behind, status="past_due")) == 200
    other = Owner(node, fake, f"other-{owner.address}")
    session = other.begin_checkout()
    fake.is_down = True
    heir, _ = owner.hand_over(), other.hand_over()
    fake.is_down = False
    eventually(
        "both end",
        lambda: (
            node.step_clock(30) or (behind["status"], session["status"]) == ("canceled", "expired")
        ),
    )
    assert heir.plan() == "free"


def test_deleting_ends_the_subscriptions_of_both_owners(node, owner):
    old = owner.subscribe()
    heir = owner.hand_over()
    new = heir.subscribe()
    assert "subscription ends at once" in heir.get("/settings/delete")
    heir.agree("/settings/delete", confirmation="jobs")
    eventually("both end", lambda: old["status"] == new["status"] == "canceled")
