//! `fencepost mcp`: the MCP tools over stdio, as a client of a server. It holds one agent's leases.

mod backend;
mod leases;
mod server;
mod session;
mod transport;
mod undelivered_grant;

use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::signal::unix::{SignalKind, signal};

use super::client::{Connection, Exit, Failure, process_label};
use super::parsing::duration;
use server::Server;
use session::Session;
use transport::Stdio;

const MAX_AGENT_ID_CHARS: usize = 128;

#[derive(Args)]
pub struct Mcp {
    /// The name that others see beside this agent's leases [default: the host name and process id]
    #[arg(long, env = "FENCEPOST_AGENT_ID", value_name = "NAME", value_parser = agent_id)]
    agent_id: Option<String>,
    /// Stop renewing after this long with no tool call, so that a forgotten agent's leases expire
    #[arg(long, env = "FENCEPOST_IDLE", value_name = "TIME", default_value = "30m", value_parser = duration)]
    idle: Duration,
    #[command(flatten)]
    connection: Connection,
}

impl Mcp {
    pub fn run(self) -> ExitCode {
        self.try_run()
            .map_or_else(Failure::report, |()| ExitCode::SUCCESS)
    }

    fn try_run(self) -> Result<(), Failure> {
        let client = self.connection.resolve()?.client()?;
        let session = Session::new(client, self.agent_id.unwrap_or_else(process_label));
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build()?;
        let served = runtime.block_on(serve(Arc::new(session), self.idle));
        // A read of stdin cannot be interrupted, and must not hold up the exit.
        runtime.shutdown_background();
        served
    }
}

async fn serve(session: Arc<Session>, idle: Duration) -> Result<(), Failure> {
    close_on_signal(&session)?;
    let answered = tokio::select! {
        answered = answer_calls(&session) => answered,
        never = session.stop_renewing_when_idle(idle) => match never {},
    };
    let released = session.close().await;
    answered.and(released)
}

/// Ends when the input does, or at a signal, once the open calls have been answered.
async fn answer_calls(session: &Arc<Session>) -> Result<(), Failure> {
    let transport = Stdio::new(session.closing.clone());
    match Server(session.clone()).serve(transport).await {
        Ok(running) => Ok(running.waiting().await.map(drop).map_err(io::Error::from)?),
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        // The error would repeat the client's whole message.
        Err(_) => Err(Failure::new(
            Exit::Failed,
            "the MCP handshake failed; have an MCP client start this command",
        )),
    }
}

fn close_on_signal(session: &Session) -> io::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let closing = session.closing.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
        }
        closing.cancel();
    });
    Ok(())
}

/// Checked at the start, since the agent could not correct it.
fn agent_id(text: &str) -> Result<String, String> {
    if !(1..=MAX_AGENT_ID_CHARS).contains(&text.chars().count()) {
        return Err(format!("give 1 to {MAX_AGENT_ID_CHARS} characters"));
    }
    Ok(text.to_owned())
}
