"""Mail through a real SMTP server."""

import subprocess
from contextlib import ExitStack

import requests

from servers import Api, Mailpit, Node, command_in, eventually, link_in, paste


def ask(node, address, project="jobs"):
    body = {"email": address, "project": project}
    assert requests.post(f"{node.url}/v1/signups", json=body).status_code == 202


def confirm(node, mail):
    token = link_in(mail["Text"]).split("=")[1]
    return requests.post(f"{node.url}/v1/signups/confirm", json={"token": token})


def await_failure(node, before):
    eventually("sending fails", lambda: node.log().count("a mail was not sent") > before)


def await_retry(node, mailpit, address):
    eventually("the mail comes", lambda: node.step_clock(1) or mailpit.unread(address))


def is_queued(node, address):
    return node.sql(f"select count(*) from outbox where recipient = '{address}'") != "0"


def test_the_command_in_the_mail_works_when_pasted(node, mailpit, address):
    ask(node, address)
    mail = mailpit.take(address)
    assert mail["From"] == {"Name": "Leases", "Address": "leases@example.com"}
    assert mail["Subject"] == "Confirm your Fencepost sign-up"
    made = paste(command_in(mail["Text"]))
    assert Api(node, made["api_key"]).acquire("job")["status"] == "GRANTED"


def test_mail_outlasts_an_outage_and_a_restart(node, settings, mailpit, address):
    failures = node.log().count("a mail was not sent")
    mailpit.stop()
    try:
        ask(node, address)
        await_failure(node, failures)
        node.stop()
        node.start(*settings)
        node.step_clock(3600)
    finally:
        mailpit.start()
    await_retry(node, mailpit, address)
    # Longer than a link lives has passed, so the link must have been made at the sending.
    assert confirm(node, mailpit.take(address)).status_code == 200
    assert not is_queued(node, address) and not mailpit.unread(address)


def test_a_deferred_mail_is_sent_later(node, mailpit, address):
    failures = node.log().count("a mail was not sent")
    mailpit.stop()
    mailpit.start("--chaos-triggers", "Recipient:451:100")
    try:
        ask(node, address)
        await_failure(node, failures)
    finally:
        mailpit.stop()
        mailpit.start()
    await_retry(node, mailpit, address)
    assert confirm(node, mailpit.take(address)).status_code == 200
    assert "s@cret" not in node.log() and "s%40cret" not in node.log()


def test_required_tls_sends_nothing_in_the_clear_or_to_an_unknown_certificate(tmp_path, address):
    mailpit, node = Mailpit(tmp_path), Node(tmp_path)
    self_signed = ("--smtp-tls-cert", "sans:localhost", "--smtp-tls-key", "sans:localhost")
    url = f"smtp://leases:s%40cret@{mailpit.smtp.address}?tls=required"
    node.start("--smtp-url", url, "--mail-from", "leases@example.com", "--sweep-interval", "1s")
    try:
        ask(node, address)
        for options, cause in [((), "STARTTLS is not supported"), (self_signed, "certificate")]:
            mailpit.start(*options)
            try:
                eventually(f"the log says {cause}", lambda cause=cause: cause in node.log())
                assert is_queued(node, address) and not mailpit.unread(address)
            finally:
                mailpit.stop()
    finally:
        node.stop()


def test_a_mailbox_that_does_not_exist_is_given_up_and_holds_up_nobody(node, mailpit, address):
    ask(node, "nobody@example.org")
    ask(node, address)
    mailpit.take(address)
    eventually("it is given up", lambda: not is_queued(node, "nobody@example.org"))


def test_a_quota_warning_keeps_the_projects_name_as_text(node, mailpit, address):
    name = "Büro <b>jobs</b> =41"
    ask(node, address, name)
    made = confirm(node, mailpit.take(address)).json()
    node.admin("plan", "set", "tiny", "--units", "1")
    node.admin("project", "set-plan", made["project_id"], "tiny")
    Api(node, made["api_key"]).acquire("job")
    mail = mailpit.take(address)
    assert f'"{name}" has used 100%' in mail["Text"] and not mail["HTML"]


def private_certificate(folder):
    """For 127.0.0.1, from an authority made for the test."""
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for command in [
        f"req -x509 {key} -subj /CN=authority -keyout ca.key -out ca.pem",
        f"req -x509 {key} -subj /CN=relay -keyout relay.key -out relay.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ]:
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return ("--smtp-tls-cert", folder / "relay.pem", "--smtp-tls-key", folder / "relay.key")


def test_mail_is_delivered_over_tls_with_a_private_authority(tmp_path, address):
    mailpit, node = Mailpit(tmp_path), Node(tmp_path)
    certificate, relay = private_certificate(tmp_path), f"leases:s%40cret@{mailpit.smtp.address}"
    settings = ("--mail-from", "leases@example.com", "--smtp-ca-file", tmp_path / "ca.pem")
    for url, demand in [
        (f"smtp://{relay}", "--smtp-require-starttls"),
        (f"smtps://{relay}", "--smtp-require-tls"),
    ]:
        with ExitStack() as running:
            mailpit.start(*certificate, demand, "--smtp-auth-allow-insecure=false")
            running.callback(mailpit.stop)
            node.start("--smtp-url", url, *settings)
            running.callback(node.stop)
            ask(node, address)
            assert confirm(node, mailpit.take(address)).status_code == 200
