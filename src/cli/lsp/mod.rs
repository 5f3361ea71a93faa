//! The language server, which communicates over stdin and stdout.

mod conversions;
mod positions;
mod server;

use std::io;

use lsp_server::{Connection, Message, ProtocolError};
use lsp_types::notification::{Exit, Notification as _};

use server::Server;

/// Why the language server stopped abnormally.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LspError {
    /// The client broke the protocol's sequence of initialization or shutdown.
    #[error("language server protocol error: {0}")]
    Protocol(#[from] ProtocolError),
    /// A message could not be read or written.
    #[error("cannot communicate with the language client: {0}")]
    Io(#[from] io::Error),
    /// The protocol requires a failure status if the session ends with no `shutdown` request.
    #[error("the language client exited without a `shutdown` request")]
    NoShutdown,
}

/// Serves one client until it exits.
pub fn serve() -> Result<(), LspError> {
    let (connection, io_threads) = Connection::stdio();
    let result = run_session(connection);
    // After any other error, the reader thread may still be blocked on stdin.
    if matches!(result, Ok(()) | Err(LspError::NoShutdown)) {
        io_threads.join()?;
    }
    result
}

fn run_session(connection: Connection) -> Result<(), LspError> {
    let send =
        |message: Message| connection.sender.send(message).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe));
    connection.initialize(serde_json::json!(Server::get_capabilities()))?;
    let mut server = Server::new(super::plugins::create_project);
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => return Ok(()),
            Message::Request(request) => send(server.handle_request(request).into())?,
            Message::Notification(notification) if notification.method == Exit::METHOD => break,
            Message::Notification(notification) => server.handle_notification(notification),
            Message::Response(_) => {}
        }
        // A burst of edits is compiled once, after its last message.
        if connection.receiver.is_empty() {
            for notification in server.take_diagnostic_updates() {
                send(notification.into())?;
            }
        }
    }
    Err(LspError::NoShutdown)
}
