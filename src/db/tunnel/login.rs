//! Lets the server ask for the password only in a way that the URL allows.

use std::io;

use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256_PLUS, ScramSha256};
use sha2::{Digest, Sha256, Sha384, Sha512};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::tls::Stream;
use super::{Failure, LoginMethods, unless_hung_up};

const MAX_MESSAGE_BYTES: usize = 64 * 1024;

/// The protocol's codes for the server's authentication messages.
const ACCEPTED: u32 = 0;
const CLEAR_PASSWORD: u32 = 3;
const MD5_PASSWORD: u32 = 5;
const SASL_BEGIN: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

/// The identifiers of signature algorithms, for RSA and for ECDSA.
const WITH_SHA384: [&[u64]; 2] = [
    &[1, 2, 840, 113_549, 1, 1, 12],
    &[1, 2, 840, 10_045, 4, 3, 3],
];
const WITH_SHA512: [&[u64]; 2] = [
    &[1, 2, 840, 113_549, 1, 1, 13],
    &[1, 2, 840, 10_045, 4, 3, 4],
];

pub struct Login {
    pub password: Vec<u8>,
    pub channel_binding: bool,
    pub methods: Option<LoginMethods>,
}

/// An authentication message from the server.
struct Request {
    code: u32,
    data: Vec<u8>,
}

impl Login {
    /// Returns once the server has accepted the login, and the driver has been told.
    pub async fn run(
        &self,
        startup: &[u8],
        driver: &mut UnixStream,
        server: &mut Stream,
    ) -> Result<(), Failure> {
        send(server, &frame(startup)).await?;
        let mut request = read_request(driver, server).await?;
        self.check_method(&request)?;
        // The tunnel logs in by itself only for channel binding. Otherwise it relays the exchange, and
        // the driver checks the server's SCRAM proof.
        let steps: &[u32] = match request.code {
            ACCEPTED => &[],
            SASL_BEGIN if self.channel_binding => {
                self.scram_with_binding(driver, server).await?;
                request = read_request(driver, server).await?;
                &[]
            }
            SASL_BEGIN => &[SASL_BEGIN, SASL_CONTINUE, SASL_FINAL],
            code => &[code],
        };
        for &step in steps {
            driver.write_all(&request.expect(step)?.to_bytes()).await?;
            if step != SASL_FINAL {
                let tag = driver.read_u8().await?;
                send(server, &message(tag, &read_frame(driver).await?)).await?;
            }
            request = read_request(driver, server).await?;
        }
        Ok(driver
            .write_all(&request.expect(ACCEPTED)?.to_bytes())
            .await?)
    }

    fn check_method(&self, request: &Request) -> Result<(), Failure> {
        let method = match request.code {
            ACCEPTED => "none",
            CLEAR_PASSWORD => "password",
            MD5_PASSWORD => "md5",
            SASL_BEGIN => "scram-sha-256",
            _ => {
                return refuse(
                    "the server asks for a kind of login that is not supported; use scram-sha-256",
                );
            }
        };
        if self
            .methods
            .as_ref()
            .is_some_and(|allowed| !allowed.allows(method))
        {
            return refuse(format!(
                "the server's login method is {method}, which require_auth rules out; change one of them"
            ));
        }
        let mut mechanisms = request.data.split(|byte| *byte == 0);
        let can_bind = request.code == SASL_BEGIN
            && mechanisms.any(|name| name == SCRAM_SHA_256_PLUS.as_bytes());
        if self.channel_binding && !can_bind {
            return refuse(format!(
                "the server's login method is {method}, without the channel binding that the URL \
                 demands; use scram-sha-256 there, or replace channel_binding with sslmode=verify-full"
            ));
        }
        Ok(())
    }

    /// Proves that whoever knows the password is also the other end of this TLS connection.
    async fn scram_with_binding(
        &self,
        driver: &mut UnixStream,
        server: &mut Stream,
    ) -> Result<(), Failure> {
        let certificate = server
            .get_ref()
            .1
            .peer_certificates()
            .and_then(<[_]>::first);
        let Some(digest) = certificate.and_then(|certificate| binding_digest(certificate)) else {
            return refuse("the server's certificate cannot be read for channel binding");
        };
        let mut scram =
            ScramSha256::new(&self.password, ChannelBinding::tls_server_end_point(digest));
        let length = u32::try_from(scram.message().len())
            .unwrap_or(0)
            .to_be_bytes();
        let first = [
            SCRAM_SHA_256_PLUS.as_bytes(),
            b"\0",
            &length,
            scram.message(),
        ]
        .concat();
        send(server, &message(b'p', &first)).await?;

        let unproven = |error| {
            Failure::Refused(format!(
                "the server did not prove that it knows the password: {error}"
            ))
        };
        let challenge = read_request(driver, server).await?.expect(SASL_CONTINUE)?;
        // Stretching the password takes milliseconds.
        let stretch =
            tokio::task::spawn_blocking(move || scram.update(&challenge.data).map(|()| scram));
        let mut scram = stretch.await.map_err(io::Error::other)?.map_err(unproven)?;
        send(server, &message(b'p', scram.message())).await?;
        let proof = read_request(driver, server).await?.expect(SASL_FINAL)?;
        scram.finish(&proof.data).map_err(unproven)
    }
}

impl Request {
    fn expect(self, code: u32) -> Result<Self, Failure> {
        if self.code == code {
            Ok(self)
        } else {
            refuse("the server skipped or added a step of the login")
        }
    }

    fn to_bytes(&self) -> Vec<u8> {
        message(b'R', &[&self.code.to_be_bytes()[..], &self.data].concat())
    }
}

/// Reads the server's next authentication message. Errors and notices are passed on to the driver,
/// which hangs up after an error.
async fn read_request(driver: &mut UnixStream, server: &mut Stream) -> Result<Request, Failure> {
    loop {
        let read =
            async { Ok::<_, io::Error>((server.read_u8().await?, read_frame(server).await?)) };
        let (tag, body) = unless_hung_up(driver, read).await??;
        match (tag, body.split_first_chunk()) {
            (b'R', Some((code, data))) => {
                return Ok(Request {
                    code: u32::from_be_bytes(*code),
                    data: data.to_vec(),
                });
            }
            (b'E' | b'N', _) => driver.write_all(&message(tag, &body)).await?,
            _ => return refuse("the server skipped the login"),
        }
    }
}

/// Hashes the certificate as RFC 5929 says: with the hash of its own signature, but with SHA-256 at least.
fn binding_digest(certificate: &[u8]) -> Option<Vec<u8>> {
    let algorithm = yasna::parse_der(certificate, |reader| {
        reader.read_sequence(|fields| {
            fields.next().read_der()?;
            let identifier = fields.next().read_sequence(|algorithm| {
                let identifier = algorithm.next().read_oid()?;
                algorithm.read_optional(|parameters| parameters.read_der())?;
                Ok(identifier)
            })?;
            fields.next().read_der()?;
            Ok(identifier)
        })
    });
    Some(match algorithm.ok()?.components().as_slice() {
        found if WITH_SHA384.contains(&found) => Sha384::digest(certificate).to_vec(),
        found if WITH_SHA512.contains(&found) => Sha512::digest(certificate).to_vec(),
        _ => Sha256::digest(certificate).to_vec(),
    })
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Refused(reason.into()))
}

async fn send(server: &mut Stream, bytes: &[u8]) -> io::Result<()> {
    server.write_all(bytes).await?;
    server.flush().await
}

/// Reads a length that counts its own four bytes, and returns the body after it.
pub async fn read_frame(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let length = usize::try_from(from.read_u32().await?)
        .ok()
        .filter(|length| (4..=MAX_MESSAGE_BYTES).contains(length));
    let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)? - 4];
    from.read_exact(&mut body).await?;
    Ok(body)
}

fn frame(body: &[u8]) -> Vec<u8> {
    let length = u32::try_from(body.len() + 4).unwrap_or(u32::MAX);
    [&length.to_be_bytes()[..], body].concat()
}

pub fn message(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[tag][..], &frame(body)].concat()
}
