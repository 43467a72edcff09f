"""A stand-in for Stripe on loopback, written from the source of the official `stripe` package.

That package also holds it to the real shapes: a request may have only the parameters that the
package declares, an answer only the fields, and events are signed by its code.
"""

import json
import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import stripe
from stripe import params

SECRET_KEY, WEBHOOK_SECRET, PRICE = "sk_test_fake", "whsec_fake", "price_pro"
PERIOD_END = 4_102_444_800  # 2100-01-01


class Refused(Exception):
    def __init__(self, status, message, code=None):
        self.status = status
        self.body = {"error": {"type": "invalid_request_error", "code": code, "message": message}}


def shaped(kind, **fields):
    assert fields.keys() <= kind.__annotations__.keys(), fields
    return {"id": f"{kind.OBJECT_NAME}_{uuid.uuid4().hex}", "object": kind.OBJECT_NAME, **fields}


def listed(rows):
    return {"object": "list", "data": rows, "has_more": False, "url": ""}


def signature(payload, secret=WEBHOOK_SECRET, age_seconds=0):
    signed_at = int(time.time()) - age_seconds
    return stripe.WebhookSignature.generate_signature_header(payload, secret, signed_at)


class FakeStripe(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        price = shaped(
            stripe.Price,
            active=True,
            type="recurring",
            currency="eur",
            unit_amount=750,
            recurring={"interval": "month", "interval_count": 1},
        )
        self.objects = {PRICE: {**price, "id": PRICE}}
        self.trials = {}
        self.is_down = False
        self.before_answering = lambda: None
        self.settings = [
            *("--stripe-api-url", self.url, "--stripe-secret-key", SECRET_KEY),
            *("--stripe-webhook-secret", WEBHOOK_SECRET, "--stripe-price-id", PRICE),
        ]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add(self, kind, **fields):
        made = shaped(kind, **fields)
        self.objects[made["id"]] = made
        return made

    def find(self, id, even_deleted=False):
        if id not in self.objects or (self.objects[id].get("deleted") and not even_deleted):
            raise Refused(404, f"No such object: '{id}'", "resource_missing")
        return self.objects[id]

    def of(self, customer, kind):
        rows = list(self.objects.values())
        return [row for row in rows if (row.get("customer"), row["object"]) == (customer, kind)]

    def event(self, kind, subject):
        """The body of an event, with its subject as it is now."""
        fields = {"type": kind, "created": int(time.time()), "data": {"object": subject}}
        return json.dumps(shaped(stripe.Event, api_version=stripe.api_version, **fields), indent=2)

    def pay(self, session, invoice="paid", period_end=PERIOD_END):
        """By Stripe's "How subscriptions work", a bank debit makes the subscription active at once,
        with an open invoice. If it fails, the invoice is void and the subscription stays active.
        """
        assert session["status"] == "open"
        session.update(status="complete", url=None)
        item = shaped(stripe.SubscriptionItem, current_period_end=period_end)
        terms = {"cancel_at": None, "cancel_at_period_end": False, "items": listed([item])}
        customer, status = (
            session["customer"],
            "trialing" if session["id"] in self.trials else "active",
        )
        made = self.add(stripe.Subscription, customer=customer, status=status, **terms)
        parent = {"subscription_details": {"subscription": made["id"]}}
        self.add(stripe.Invoice, customer=customer, status=invoice, parent=parent)
        return made

    def list_invoices(self, form):
        wanted = {"subscription_details": {"subscription": form["subscription"]}}
        return listed(
            [row for row in self.of(form["customer"], "invoice") if row["parent"] == wanted]
        )

    def update_subscription(self, form, id):
        assert form == {"cancel_at_period_end": "true"}
        self.find(id)["cancel_at_period_end"] = True
        return self.find(id)

    def cancel_subscription(self, _, id):
        self.find(id)["status"] = "canceled"
        return self.find(id)

    def get_price(self, _, id):
        return self.find(id)

    def create_customer(self, form):
        return self.add(stripe.Customer, email=form.get("email"))

    def get_customer(self, _, id):
        return self.find(id, even_deleted=True)

    def delete_customer(self, _, id):
        self.find(id)["deleted"] = True
        for subscription in self.of(id, "subscription"):
            subscription["status"] = "canceled"
        return self.objects[id]

    def list_subscriptions(self, form):
        rows = self.of(self.find(form["customer"], even_deleted=True)["id"], "subscription")
        return listed([row for row in rows if row["status"] != "canceled"])

    def create_checkout(self, form):
        assert (form["mode"], form["line_items[0][price]"]) == ("subscription", PRICE)
        fields = {"customer": self.find(form["customer"])["id"], "success_url": form["success_url"]}
        trial_end = int(form.get("subscription_data[trial_end]", 0))
        if trial_end and trial_end < time.time() + 48 * 3600:
            raise Refused(400, "The trial has to end at least 48 hours from now")
        session = self.add(stripe.checkout.Session, status="open", **fields)
        if trial_end:
            self.trials[session["id"]] = trial_end
        session["url"] = f"{self.url}/page/{session['id']}"
        return session

    def list_checkouts(self, form):
        rows = self.of(form["customer"], "checkout.session")
        return listed([row for row in rows if row["status"] == form["status"]])

    def expire_checkout(self, _, id):
        if self.find(id)["status"] != "open":
            raise Refused(400, "Only an open Checkout Session can be expired")
        self.find(id).update(status="expired", url=None)
        return self.find(id)

    def create_portal(self, form):
        fields = {"customer": self.find(form["customer"])["id"], "return_url": form["return_url"]}
        session = self.add(stripe.billing_portal.Session, **fields)
        session["url"] = f"{self.url}/page/{session['id']}"
        return session

    def press(self, session):
        """Checkout's one button pays, and the portal's cancels. Returns the way back."""
        if session["object"] == "checkout.session":
            self.pay(session)
            return session["success_url"]
        self.of(session["customer"], "subscription")[-1]["cancel_at"] = PERIOD_END
        return session["return_url"]


ROUTES = [
    ("GET /v1/prices/(.+)", params.PriceRetrieveParams, FakeStripe.get_price),
    ("POST /v1/customers", params.CustomerCreateParams, FakeStripe.create_customer),
    ("GET /v1/customers/(.+)", params.CustomerRetrieveParams, FakeStripe.get_customer),
    ("DELETE /v1/customers/(.+)", params.CustomerDeleteParams, FakeStripe.delete_customer),
    ("GET /v1/subscriptions", params.SubscriptionListParams, FakeStripe.list_subscriptions),
    (
        "POST /v1/subscriptions/(.+)",
        params.SubscriptionUpdateParams,
        FakeStripe.update_subscription,
    ),
    (
        "DELETE /v1/subscriptions/(.+)",
        params.SubscriptionCancelParams,
        FakeStripe.cancel_subscription,
    ),
    ("GET /v1/invoices", params.InvoiceListParams, FakeStripe.list_invoices),
    ("POST /v1/checkout/sessions", params.checkout.SessionCreateParams, FakeStripe.create_checkout),
    ("GET /v1/checkout/sessions", params.checkout.SessionListParams, FakeStripe.list_checkouts),
    (
        "POST /v1/checkout/sessions/(.+)/expire",
        params.checkout.SessionExpireParams,
        FakeStripe.expire_checkout,
    ),
    (
        "POST /v1/billing_portal/sessions",
        params.billing_portal.SessionCreateParams,
        FakeStripe.create_portal,
    ),
]


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        url = urlsplit(self.path)
        if not url.path.startswith("/v1/"):
            self.serve_page(url.path.removeprefix("/page/"))
            return
        try:
            status, reply = 200, self.call(url.path, dict(parse_qsl(url.query) + parse_qsl(body)))
        except Refused as refusal:
            status, reply = refusal.status, refusal.body
        text = json.dumps(reply)
        self.server.before_answering()
        self.send(status, text, {"Content-Type": "application/json"})

    do_GET = do_POST = do_DELETE = answer

    def call(self, path, form):
        if self.server.is_down:
            raise Refused(500, "Something went wrong on Stripe's end")
        if self.headers["authorization"] != f"Bearer {SECRET_KEY}":
            raise Refused(401, "Invalid API Key provided")
        assert self.headers["stripe-version"] == stripe.api_version
        for pattern, declared, handler in ROUTES:
            if match := re.fullmatch(pattern, f"{self.command} {path}"):
                if (
                    unknown := {name.split("[")[0] for name in form}
                    - declared.__annotations__.keys()
                ):
                    raise Refused(400, f"Received unknown parameter: {unknown}")
                return handler(self.server, form, *match.groups())
        raise Refused(404, "Unrecognized request URL")

    def serve_page(self, id):
        if self.command == "POST":
            return self.send(303, "", {"Location": self.server.press(self.server.find(id))})
        page = "<link rel=icon href=data:,><form method=post><button>Confirm</button></form>"
        return self.send(200, page, {"Content-Type": "text/html"})

    def send(self, status, text, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
