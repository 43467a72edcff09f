//! HTTP/1.1 straight on a socket: cheap enough for a flood, and able to misbehave.

use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::resource::{Resource, setrlimit};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;

use crate::support::{Node, PATIENCE};

pub struct Socket(BufReader<TcpStream>);

pub struct Reply {
    pub code: u16,
    /// Whether the node closes the connection after it.
    pub is_last: bool,
    body: Vec<u8>,
}

impl Reply {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

fn head(method: &str, path: &str, key: &str, length: usize) -> String {
    format!(
        "{method} {path} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {key}\r\ncontent-length: {length}\r\n\r\n"
    )
}

/// The head of a POST whose body is declared to have this length.
pub fn post_head(path: &str, key: &str, length: usize) -> String {
    head("POST", path, key, length)
}

pub fn request(method: &str, path: &str, key: &str, body: &str) -> String {
    head(method, path, key, body.len()) + body
}

pub fn post(path: &str, key: &str, body: &str) -> String {
    request("POST", path, key, body)
}

impl Socket {
    pub async fn connect(url: &str) -> io::Result<Self> {
        Self::connect_with(TcpSocket::new_v4()?, url).await
    }

    /// For a client that reads slowly, or not at all.
    pub async fn with_small_window(url: &str) -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_recv_buffer_size(4_096)?;
        Self::connect_with(socket, url).await
    }

    async fn connect_with(socket: TcpSocket, url: &str) -> io::Result<Self> {
        // From one address, each connect after some 14,000 spends milliseconds finding a port.
        if cfg!(target_os = "linux") {
            socket.bind(([127, 0, 1, fastrand::u8(1..255)], 0).into())?;
        }
        let address = url.trim_start_matches("http://").parse().unwrap();
        let stream = socket.connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::with_capacity(1024, stream)))
    }

    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.write_all(bytes.as_ref()).await
    }

    pub async fn call(&mut self, request: &str) -> io::Result<Reply> {
        self.send(request).await?;
        self.reply().await
    }

    pub async fn reply(&mut self) -> io::Result<Reply> {
        let (mut line, mut code, mut length, mut is_last) = (String::new(), 0, 0, false);
        while line != "\r\n" {
            line.clear();
            if self.0.read_line(&mut line).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            } else if let Some(status) = line.strip_prefix("HTTP/1.1 ") {
                code = status[..3].parse().unwrap();
            } else if let Some(value) = line.strip_prefix("content-length: ") {
                length = value.trim().parse().unwrap();
            }
            is_last |= line == "connection: close\r\n";
        }
        let mut body = vec![0; length];
        self.0.read_exact(&mut body).await?;
        Ok(Reply {
            code,
            is_last,
            body,
        })
    }

    /// Reads until the node closes the connection, which it must.
    pub async fn closed(&mut self) {
        let mut nowhere = tokio::io::sink();
        let drained = timeout(PATIENCE, tokio::io::copy_buf(&mut self.0, &mut nowhere)).await;
        assert!(drained.is_ok(), "the node keeps the connection open");
    }
}

/// Starts a node that cannot raise this limit.
pub fn limited_node(command: &mut Command, resource: Resource, limit: u64) -> Node {
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(move || Ok(setrlimit(resource, limit, limit)?)) };
    Node::run(command)
}

/// The most memory that the node has had resident.
#[cfg(target_os = "linux")]
pub fn peak_memory_mib(node: &Node) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", node.pid())).unwrap();
    let mut after_label = status.split_once("VmHWM:").unwrap().1.split_whitespace();
    after_label.next().unwrap().parse::<u64>().unwrap() / 1024
}
