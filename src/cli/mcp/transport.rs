//! rmcp's stdio transport, with three additions: each request carries the line that it came in, nothing
//! is read while many answers are unsent, and the end of the input closes the session.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};

use rmcp::RoleServer;
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{AsyncBufRead, AsyncRead, BufReader, ReadBuf, Stdin, Stdout, stdin, stdout};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// Far above the largest valid call, so that an overlong argument reaches validation, whose error names it.
const MAX_LINE_BYTES: usize = 1 << 20;
const MAX_UNSENT: usize = 64;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A request as it was sent.
#[derive(Clone)]
pub struct RawMessage(pub Vec<u8>);

pub struct Stdio {
    inner: AsyncRwTransport<RoleServer, LineReader, Stdout>,
    last_line: LastLine,
    unsent: watch::Sender<usize>,
    closing: CancellationToken,
}

impl Stdio {
    /// The transport cancels `closing` when stdin ends, and stops reading when someone else cancels it.
    pub fn new(closing: CancellationToken) -> Self {
        let last_line = LastLine::default();
        let reader = LineReader {
            stdin: BufReader::new(stdin()),
            last_line: last_line.clone(),
            is_at_line_start: true,
        };
        Self {
            inner: AsyncRwTransport::new(reader, stdout()).with_max_line_length(MAX_LINE_BYTES),
            last_line,
            unsent: watch::Sender::new(0),
            closing,
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let (sending, unsent) = (self.inner.send(message), self.unsent.clone());
        unsent.send_modify(|count| *count += 1);
        async move {
            let sent = sending.await;
            unsent.send_modify(|count| *count -= 1);
            sent
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleServer>> {
        let next = async {
            let _ = self
                .unsent
                .subscribe()
                .wait_for(|count| *count < MAX_UNSENT)
                .await;
            self.inner.receive().await
        };
        let received = self.closing.run_until_cancelled(next).await;
        let Some(mut message) = received.flatten() else {
            self.closing.cancel();
            return None;
        };
        let line = self.last_line.lock();
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
        message.insert_extension(RawMessage(line.to_vec()));
        Some(message)
    }

    async fn close(&mut self) -> io::Result<()> {
        self.inner.close().await
    }
}

#[derive(Clone, Default)]
struct LastLine(Arc<Mutex<Vec<u8>>>);

impl LastLine {
    fn lock(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// No read goes past the end of a line. So when rmcp has a message, `last_line` is that message.
struct LineReader {
    stdin: BufReader<Stdin>,
    last_line: LastLine,
    is_at_line_start: bool,
}

impl AsyncRead for LineReader {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let reader = self.get_mut();
        let available = ready!(Pin::new(&mut reader.stdin).poll_fill_buf(context))?;
        let available = &available[..available.len().min(buffer.remaining())];
        let mut lines = available.split_inclusive(|&byte| byte == b'\n');
        let part = lines.next().unwrap_or_default();
        buffer.put_slice(part);

        let mut line = reader.last_line.lock();
        if reader.is_at_line_start {
            line.clear();
        }
        if line.len() < MAX_LINE_BYTES {
            line.extend_from_slice(part);
        }
        reader.is_at_line_start = part.ends_with(b"\n");
        let length = part.len();
        Pin::new(&mut reader.stdin).consume(length);
        Poll::Ready(Ok(()))
    }
}
