//! Takes the nodes' mail on loopback. It knows only as much SMTP as that needs.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufStream};
use tokio::net::{TcpListener, TcpStream};

use crate::support::eventually;

#[derive(Clone)]
pub struct Mailbox {
    pub url: String,
    unread: Arc<Mutex<Vec<String>>>,
    /// Every line that was no part of a mail.
    pub commands: Arc<Mutex<Vec<String>>>,
    /// While it is set, the reply to each recipient.
    pub refusal: Arc<Mutex<Option<&'static str>>>,
    /// The reply to a node's greeting, with what the server offers.
    pub offer: Arc<Mutex<&'static str>>,
}

impl Mailbox {
    pub async fn open() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mailbox = Self {
            url: format!("smtp://{}", listener.local_addr().unwrap()),
            unread: Arc::default(),
            commands: Arc::default(),
            refusal: Arc::default(),
            offer: Arc::new(Mutex::new("250 ok\r\n")),
        };
        let receiver = mailbox.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(receiver.clone().receive(socket));
            }
        });
        mailbox
    }

    async fn receive(self, socket: TcpStream) -> std::io::Result<()> {
        let mut socket = BufStream::new(socket);
        let mut reply = "220 ready\r\n";
        loop {
            socket.write_all(reply.as_bytes()).await?;
            socket.flush().await?;
            let is_mail = reply.starts_with("354");
            let mut text = String::new();
            while !text.ends_with(if is_mail { "\r\n.\r\n" } else { "\r\n" }) {
                if socket.read_line(&mut text).await? == 0 {
                    return Ok(());
                }
            }
            reply = match *self.refusal.lock().unwrap() {
                Some(refusal) if text.starts_with("RCPT") => refusal,
                _ if text.starts_with("EHLO") => *self.offer.lock().unwrap(),
                _ if text == "STARTTLS\r\n" => "454 not now\r\n",
                _ if text == "DATA\r\n" => "354 go on\r\n",
                _ => "250 ok\r\n",
            };
            match is_mail {
                true => self.unread.lock().unwrap().push(decoded(&text)),
                false => self.commands.lock().unwrap().push(text),
            }
        }
    }

    pub fn unread(&self) -> Vec<String> {
        self.unread.lock().unwrap().clone()
    }

    /// Waits for the oldest unread mail to this address, and returns it with its body decoded.
    pub async fn take(&self, address: &str) -> String {
        let header = format!("To: {address}\r\n");
        let find = || self.unread().iter().position(|mail| mail.contains(&header));
        eventually(&format!("{address} has mail"), async || find().is_some()).await;
        let index = find().unwrap();
        self.unread.lock().unwrap().remove(index)
    }

    pub async fn take_token(&self, address: &str) -> String {
        token_in(&self.take(address).await)
    }
}

fn decoded(source: &str) -> String {
    let (head, body) = source.split_once("\r\n\r\n").unwrap();
    if !head.contains("Content-Transfer-Encoding: quoted-printable") {
        return source.to_owned();
    }
    let body = quoted_printable::decode(body, quoted_printable::ParseMode::Strict).unwrap();
    format!("{head}\r\n\r\n{}", String::from_utf8(body).unwrap())
}

#[track_caller]
pub fn token_in(text: &str) -> String {
    let (_, rest) = text.split_once("?token=").expect("a link");
    rest.chars().take_while(char::is_ascii_hexdigit).collect()
}
