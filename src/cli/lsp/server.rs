//! The language server's open documents, and its handlers of requests and notifications.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hearken_compiler::completion::SymbolInfo;
use hearken_core::text::text_file::normalize_text;
use hearken_project::analysis::{Analysis, QueryResult};
use lsp_server::{ErrorCode, Notification, Request, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument, Notification as _,
    PublishDiagnostics,
};
use lsp_types::request::{Completion, GotoDefinition, HoverRequest, Request as _};
use lsp_types::{
    CompletionItem, CompletionOptions, Diagnostic, DidChangeTextDocumentParams, DidCloseTextDocumentParams,
    DidOpenTextDocumentParams, Hover, Location, OneOf, PublishDiagnosticsParams, ServerCapabilities,
    TextDocumentPositionParams, TextDocumentSyncKind, TextDocumentSyncOptions, Uri,
};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::conversions::{convert_diagnostic, create_completion_item, create_hover};
use super::positions::{escape_uri, position_to_offset, span_to_location, uri_to_path};
use crate::Project;

/// The limit for one file. More diagnostics would only slow the editor down.
const MAX_DIAGNOSTIC_COUNT: usize = 200;

pub struct Server {
    analysis: Analysis,
    /// The client's URI for each open file.
    open_uris: BTreeMap<PathBuf, Uri>,
    /// The documents that have been closed, and whose diagnostics the client still shows.
    closed_uris: Vec<Uri>,
    /// Whether a document has changed since diagnostics were last published.
    has_stale_diagnostics: bool,
}

impl Server {
    pub fn new(create_project: fn() -> Project) -> Self {
        Self {
            analysis: Analysis { create_project, open_files: BTreeMap::new() },
            open_uris: BTreeMap::new(),
            closed_uris: Vec::new(),
            has_stale_diagnostics: false,
        }
    }

    pub fn get_capabilities() -> ServerCapabilities {
        let sync_options = TextDocumentSyncOptions {
            open_close: Some(true),
            change: Some(TextDocumentSyncKind::FULL),
            save: Some(true.into()),
            ..TextDocumentSyncOptions::default()
        };
        let trigger_characters = Some(vec![".".to_owned(), "\"".to_owned()]);
        ServerCapabilities {
            text_document_sync: Some(sync_options.into()),
            completion_provider: Some(CompletionOptions { trigger_characters, ..CompletionOptions::default() }),
            hover_provider: Some(true.into()),
            definition_provider: Some(OneOf::Left(true)),
            ..ServerCapabilities::default()
        }
    }

    /// A notification has no response, so invalid parameters are reported on stderr, which clients log.
    pub fn handle_notification(&mut self, Notification { method, params }: Notification) {
        let result = match method.as_str() {
            DidOpenTextDocument::METHOD => parse_params(params).map(|params| self.open_document(params)),
            DidChangeTextDocument::METHOD => parse_params(params).map(|params| self.change_document(params)),
            DidCloseTextDocument::METHOD => parse_params(params).map(|params| self.close_document(params)),
            DidSaveTextDocument::METHOD => Ok(()),
            _ => return,
        };
        match result {
            Ok(()) => self.has_stale_diagnostics = true,
            Err(error) => eprintln!("invalid parameters of `{method}`: {error}"),
        }
    }

    fn open_document(&mut self, params: DidOpenTextDocumentParams) {
        self.set_document_text(params.text_document.uri, &params.text_document.text);
    }

    fn change_document(&mut self, params: DidChangeTextDocumentParams) {
        // With full synchronization, each change has the complete text.
        if let Some(change) = params.content_changes.last() {
            self.set_document_text(params.text_document.uri, &change.text);
        }
    }

    fn close_document(&mut self, params: DidCloseTextDocumentParams) {
        let path = uri_to_path(&params.text_document.uri);
        self.analysis.open_files.remove(&path);
        if let Some(uri) = self.open_uris.remove(&path) {
            self.closed_uris.push(uri);
        }
    }

    fn set_document_text(&mut self, uri: Uri, text: &str) {
        let path = uri_to_path(&uri);
        self.analysis.open_files.insert(path.clone(), normalize_text(text));
        self.open_uris.insert(path, uri);
    }

    /// Returns the notifications that bring the client's diagnostics up to date.
    ///
    /// All open files are compiled, since an edit of one file can fix or break the others.
    pub fn take_diagnostic_updates(&mut self) -> Vec<Notification> {
        if !std::mem::take(&mut self.has_stale_diagnostics) {
            return Vec::new();
        }
        let create_notification = |uri, diagnostics| {
            let params = PublishDiagnosticsParams::new(uri, diagnostics, None);
            Notification::new(PublishDiagnostics::METHOD.to_owned(), params)
        };
        let mut notifications = Vec::new();
        for uri in self.closed_uris.drain(..) {
            notifications.push(create_notification(uri, Vec::new()));
        }
        for (path, uri) in &self.open_uris {
            notifications.push(create_notification(uri.clone(), self.find_diagnostics(path)));
        }
        notifications
    }

    fn find_diagnostics(&self, path: &Path) -> Vec<Diagnostic> {
        let Some(QueryResult { items, sources }) = self.analysis.find_diagnostics(path) else { return Vec::new() };
        let diagnostics = items.iter().filter_map(|diagnostic| convert_diagnostic(diagnostic, &sources, path));
        diagnostics.take(MAX_DIAGNOSTIC_COUNT).collect()
    }

    pub fn handle_request(&self, Request { id, method, params }: Request) -> Response {
        let params = parse_params::<TextDocumentPositionParams>(params);
        match (method.as_str(), params) {
            (Completion::METHOD, Ok(params)) => Response::new_ok(id, self.find_completions(&params)),
            (HoverRequest::METHOD, Ok(params)) => Response::new_ok(id, self.find_hover(&params)),
            (GotoDefinition::METHOD, Ok(params)) => Response::new_ok(id, self.find_definition(&params)),
            (Completion::METHOD | HoverRequest::METHOD | GotoDefinition::METHOD, Err(error)) => {
                let message = format!("invalid parameters of `{method}`: {error}");
                Response::new_err(id, ErrorCode::InvalidParams as i32, message)
            }
            _ => Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("unsupported method `{method}`")),
        }
    }

    /// Returns the path and the byte offset of the cursor, or `None` if the document is not open.
    fn locate_cursor(&self, params: &TextDocumentPositionParams) -> Option<(PathBuf, usize)> {
        let path = uri_to_path(&params.text_document.uri);
        let offset = position_to_offset(self.analysis.open_files.get(&path)?, params.position);
        Some((path, offset))
    }

    fn resolve_symbol(&self, params: &TextDocumentPositionParams) -> Option<QueryResult<SymbolInfo>> {
        let (path, offset) = self.locate_cursor(params)?;
        self.analysis.resolve_symbol(&path, offset)
    }

    fn find_completions(&self, params: &TextDocumentPositionParams) -> Option<Vec<CompletionItem>> {
        let (path, offset) = self.locate_cursor(params)?;
        Some(self.analysis.find_completions(&path, offset)?.into_iter().map(create_completion_item).collect())
    }

    fn find_hover(&self, params: &TextDocumentPositionParams) -> Option<Hover> {
        create_hover(&self.resolve_symbol(params)?.items)
    }

    fn find_definition(&self, params: &TextDocumentPositionParams) -> Option<Location> {
        let QueryResult { items, sources } = self.resolve_symbol(params)?;
        span_to_location(&sources, items.first()?.declaration_span?)
    }
}

/// Deserializes the parameters of a message about a text document.
///
/// `lsp-types` is stricter than some clients, which leave characters such as `[` unescaped in URIs, or omit `version`
/// and `languageId`. The server uses neither of those fields.
fn parse_params<T: DeserializeOwned>(mut params: Json) -> serde_json::Result<T> {
    if let Some(Json::Object(document)) = params.get_mut("textDocument") {
        if let Some(Json::String(uri)) = document.get_mut("uri") {
            *uri = escape_uri(uri);
        }
        document.insert("version".to_owned(), 0.into());
        document.insert("languageId".to_owned(), "".into());
    }
    serde_json::from_value(params)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn notify(server: &mut Server, method: &str, params: Json) -> Vec<Json> {
        server.handle_notification(Notification::new(method.to_owned(), params));
        server.take_diagnostic_updates().into_iter().map(|notification| notification.params).collect()
    }

    #[test]
    fn diagnostics_are_published_for_unescaped_uri_and_cleared_on_close() {
        let mut server = Server::new(Project::new);
        let document = json!({ "uri": "file:///missing/[é] a.gaf", "text": "soundobject {" });
        let escaped_uri = "file:///missing/%5B%C3%A9%5D%20a.gaf";

        let updates = notify(&mut server, "textDocument/didOpen", json!({ "textDocument": document }));
        assert_eq!(updates[0]["uri"], escaped_uri);
        assert_eq!(updates[0]["diagnostics"][0]["severity"], 1);
        assert!(server.take_diagnostic_updates().is_empty());

        let updates = notify(&mut server, "textDocument/didClose", json!({ "textDocument": document }));
        assert_eq!(updates, [json!({ "uri": escaped_uri, "diagnostics": [] })]);
    }

    #[test]
    fn invalid_requests_get_json_rpc_error_codes() {
        for (method, expected_code) in [("textDocument/hover", -32602), ("textDocument/rename", -32601)] {
            let request = Request::new(1.into(), method.to_owned(), json!({}));
            let response = Server::new(Project::new).handle_request(request);
            assert_eq!(response.response_result.unwrap_err().code, expected_code);
        }
    }
}
