//! Hands mail to an SMTP server.

use std::path::Path;
use std::time::Duration;

use lettre::message::header::{HeaderName, HeaderValue};
use lettre::message::{Mailbox, SinglePart};
use lettre::transport::smtp::client::{Certificate, CertificateStore, Tls, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use tokio::sync::Notify;
use tokio::time::timeout;
use url::{Host, Url};
use uuid::Uuid;

use crate::hosting::mail::Mail;
use crate::hosting::public_url::PublicUrl;

const SEND_TIMEOUT: Duration = Duration::from_secs(30);
/// The enhanced status codes (RFC 3463) that blame the recipient's address. After any other
/// refusal, such as a wrong password or the sender's daily limit, the mail is kept, because the
/// cause is temporary or the operator can fix it.
const NO_SUCH_MAILBOX: [&str; 6] = ["5.1.0", "5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10"];
const PAUSE_AFTER_OUTAGE: Duration = Duration::from_secs(60);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(15 * 60);

const URL_FORMS: &str = "--smtp-url must be like smtps://USER:PASSWORD@HOST, \
    smtp://USER:PASSWORD@HOST?tls=required or smtp://HOST:PORT, with the password percent-encoded";

pub struct SmtpSettings<'a> {
    pub url: &'a str,
    /// `address` or `Name <address>`.
    pub from: &'a str,
    /// PEM certificates of the authorities to trust, in place of the public ones.
    pub ca_file: Option<&'a Path>,
    pub site: &'a PublicUrl,
}

pub struct Smtp {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    sender: Mailbox,
    /// Wakes the delivery task when the outbox has new mail.
    pub(super) work: Notify,
}

pub struct Undelivered {
    pub cause: String,
    /// The longest pause between further tries. `None` if the mail should not be tried again.
    pub retry_within: Option<Duration>,
}

impl Smtp {
    /// An error does not repeat the URL, which may hold a password.
    pub fn new(settings: SmtpSettings<'_>) -> Result<Self, String> {
        let named = (settings.from.trim().strip_suffix('>')).and_then(|rest| rest.rsplit_once('<'));
        let (name, address) = named.unwrap_or(("Fencepost", settings.from));
        let address = (address.trim().parse().ok())
            .filter(|_| !name.contains(char::is_control))
            .ok_or("--mail-from must be like leases@example.com or Name <leases@example.com>")?;
        Ok(Self {
            sender: Mailbox::new(Some(name.trim().trim_matches('"').to_owned()), address),
            transport: transport(&settings)?,
            work: Notify::new(),
        })
    }

    pub fn sender(&self) -> &Address {
        &self.sender.email
    }

    pub(super) async fn send(&self, mail: &Mail, body: &str) -> Result<(), Undelivered> {
        let message = self.compose(mail, body).map_err(|error| Undelivered {
            cause: error.to_string(),
            retry_within: None,
        })?;
        match timeout(SEND_TIMEOUT, self.transport.send(message)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) => Err(Undelivered {
                retry_within: match error.is_permanent() {
                    true if blames_recipient(&error.to_string()) => None,
                    true => Some(PAUSE_AFTER_REFUSAL),
                    false => Some(PAUSE_AFTER_OUTAGE),
                },
                cause: with_advice(error.to_string()),
            }),
            Err(_) => Err(Undelivered {
                cause: "the SMTP server did not answer in time".to_owned(),
                retry_within: Some(PAUSE_AFTER_OUTAGE),
            }),
        }
    }

    fn compose(&self, mail: &Mail, body: &str) -> Result<Message, Box<dyn std::error::Error>> {
        let id = format!("<{}@{}>", Uuid::new_v4(), self.sender().domain());
        let auto_submitted = HeaderName::new_from_ascii_str("Auto-Submitted");
        let message = Message::builder()
            .message_id(Some(id))
            .from(self.sender.clone())
            .to(Mailbox::new(None, mail.recipient.parse()?))
            .subject(mail.subject())
            .raw_header(HeaderValue::new(
                auto_submitted,
                "auto-generated".to_owned(),
            ))
            .singlepart(SinglePart::plain(body.to_owned()))?;
        Ok(message)
    }
}

fn transport(settings: &SmtpSettings<'_>) -> Result<AsyncSmtpTransport<Tokio1Executor>, String> {
    let mut url = Url::parse(settings.url.trim()).map_err(|_| URL_FORMS)?;
    let tls: Option<fn(TlsParameters) -> Tls> = match (url.scheme(), url.query()) {
        ("smtps", Some("tls=off")) => {
            return Err("--smtp-url has smtps:// and ?tls=off; remove one of them".to_owned());
        }
        ("smtps", _) => Some(Tls::Wrapper),
        (_, Some("tls=required")) => Some(Tls::Required),
        (_, Some("tls=off")) => {
            // lettre does not accept `tls=off`.
            url.set_query(None);
            None
        }
        _ if url.password().is_some() => Some(Tls::Required),
        _ => None,
    };
    let mut builder =
        AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str()).map_err(|_| URL_FORMS)?;
    // lettre takes a path in the URL as the EHLO name. Without a path, use the site's host.
    if url.path().len() <= 1 {
        builder = builder.hello_name(match settings.site.host() {
            Host::Domain(name) => ClientId::Domain(name),
            Host::Ipv4(address) => ClientId::Ipv4(address),
            Host::Ipv6(address) => ClientId::Ipv6(address),
        });
    }
    let host = url.host_str().unwrap_or_default();
    match (settings.ca_file, tls) {
        (Some(file), Some(tls)) => {
            let parameters = trusting(file, host).map_err(|error| {
                format!("cannot use --smtp-ca-file {}: {error}", file.display())
            })?;
            builder = builder.tls(tls(parameters));
        }
        (Some(_), None) => {
            return Err("--smtp-ca-file needs smtps:// or ?tls=required in --smtp-url".to_owned());
        }
        (None, Some(tls)) => {
            let parameters = TlsParameters::new(host.to_owned()).map_err(|_| URL_FORMS)?;
            builder = builder.tls(tls(parameters));
        }
        (None, None) => {}
    }
    Ok(builder.build())
}

fn trusting(file: &Path, host: &str) -> Result<TlsParameters, Box<dyn std::error::Error>> {
    let pem = std::fs::read_to_string(file)?;
    if !pem.contains("-----BEGIN CERTIFICATE-----") {
        return Err("it holds no PEM certificate".into());
    }
    Ok(TlsParameters::builder(host.to_owned())
        .certificate_store(CertificateStore::None)
        .add_root_certificate(Certificate::from_pem(pem.as_bytes())?)
        .build()?)
}

fn with_advice(cause: String) -> String {
    match cause.contains("STARTTLS is not supported") {
        true => {
            format!("{cause}; turn it on there, or send in the clear with ?tls=off in --smtp-url")
        }
        false => cause,
    }
}

/// Some servers also answer 5.1.0 to a sender that they do not like.
fn blames_recipient(reply: &str) -> bool {
    reply
        .split_whitespace()
        .any(|word| NO_SUCH_MAILBOX.contains(&word))
        && !reply.to_ascii_lowercase().contains("sender")
}
