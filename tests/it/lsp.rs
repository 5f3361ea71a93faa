//! The language server, tested through its protocol.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value as Json, json};

use crate::support::temp_dir::{HEARKEN_BINARY, TempProject};

struct LspClient {
    directory: TempProject,
    server: Child,
    reader: BufReader<ChildStdout>,
}

impl LspClient {
    fn new() -> Self {
        let mut server =
            Command::new(HEARKEN_BINARY).arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client =
            Self { directory: TempProject::new(), reader: BufReader::new(server.stdout.take().unwrap()), server };
        assert_eq!(
            client.send_request("initialize", json!({ "capabilities": {} }))["capabilities"]["hoverProvider"],
            true
        );
        client.send_message(json!({ "method": "initialized", "params": {} }));
        client
    }

    fn get_uri(&self, name: &str) -> String {
        format!("file://{}", self.directory.get_path(name).display()).replace(' ', "%20")
    }

    fn send_message(&mut self, mut message: Json) {
        message["jsonrpc"] = "2.0".into();
        write!(self.server.stdin.as_ref().unwrap(), "Content-Length: {}\r\n\r\n{message}", message.to_string().len())
            .unwrap();
    }

    fn receive_message(&mut self, predicate: impl Fn(&Json) -> bool) -> Json {
        loop {
            let mut header = String::new();
            // The header is a `Content-Length` line and an empty line.
            for _ in 0..2 {
                assert!(self.reader.read_line(&mut header).unwrap() > 0, "the server closed stdout");
            }
            let mut body = vec![0; header.trim().strip_prefix("Content-Length: ").unwrap().parse().unwrap()];
            self.reader.read_exact(&mut body).unwrap();
            if let Some(message) = serde_json::from_slice(&body).ok().filter(&predicate) {
                return message;
            }
        }
    }

    fn send_request(&mut self, method: &str, params: Json) -> Json {
        self.send_message(json!({ "id": 1, "method": method, "params": params }));
        self.receive_message(|message| message["id"] == 1)["result"].take()
    }

    /// Replaces the text of the document `name`, and returns the next diagnostics for `observed_name`.
    fn change_document(&mut self, name: &str, text: &str, observed_name: &str) -> Vec<Json> {
        // A round trip discards the notifications that earlier changes caused.
        self.send_request("textDocument/hover", json!({}));
        let document = json!({ "uri": self.get_uri(name) });
        let params = json!({ "textDocument": document, "contentChanges": [{ "text": text }] });
        self.send_message(json!({ "method": "textDocument/didChange", "params": params }));
        let uri = self.get_uri(observed_name);
        serde_json::from_value(
            self.receive_message(|message| message["params"]["uri"] == *uri)["params"]["diagnostics"].take(),
        )
        .unwrap()
    }

    /// Sets the document `name` to `text`, and sends a request at the position that `^` marks in `text`.
    fn request_at_cursor(&mut self, method: &str, name: &str, text: &str) -> Json {
        self.change_document(name, &text.replace('^', ""), name);
        let preceding_lines: Vec<&str> = text.split('^').next().unwrap().split('\n').collect();
        let line = preceding_lines.len() - 1;
        let position = json!({ "line": line, "character": preceding_lines[line].encode_utf16().count() });
        self.send_request(
            &format!("textDocument/{method}"),
            json!({ "textDocument": { "uri": self.get_uri(name) }, "position": position }),
        )
    }
}

impl Drop for LspClient {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}

/// Returns a script with `line` as the body of its last event.
fn format_script(line: &str) -> String {
    format!(
        "import \"Footstep\";\nbus Sfx;\nsoundobject A {{\n  shared float speed = 1.0; // metres a second\n  \
         source boots = \"Footstep\" -> Sfx;\n  event Rest() {{}}\n  event Go(integer count) {{\n    {line}\n  }}\n}}\n"
    )
}

/// Returns a patch with `line` as its last statement.
fn format_patch(line: &str) -> String {
    format!("patch P {{\n  input midi keys;\n  output audio out;\n  note = Note(keys);\n  {line}\n}}\n")
}

#[test]
fn diagnostics_follow_edits_and_clear_when_a_dependency_is_fixed() {
    let mut client = LspClient::new();
    let diagnostics =
        client.change_document("my sound.gaf", "soundobject {\r\n  /* 🎵 */ duration d = 250;\r\n}", "my sound.gaf");
    let error = diagnostics.iter().find(|diagnostic| diagnostic["severity"] == 1).unwrap();
    assert_eq!(
        error["range"],
        json!({ "start": { "line": 1, "character": 24 }, "end": { "line": 1, "character": 27 } })
    );
    assert!(error["message"].as_str().unwrap().contains("250::ms"));

    client.change_document("P.gpo", &format_patch("out = Sin(note.frequency);"), "P.gpo");
    let diagnostics =
        client.change_document("my sound.gaf", "soundobject { source s = \"P\" -> Master; }", "my sound.gaf");
    assert_eq!(diagnostics[0]["relatedInformation"][0]["location"]["uri"], client.get_uri("P.gpo"));
    assert!(client.change_document("P.gpo", &format_patch("out = Sine(note.frequency);"), "my sound.gaf").is_empty());
    client.send_request("shutdown", Json::Null);
    client.send_message(json!({ "method": "exit" }));
    assert!(client.server.wait().unwrap().success());
}

#[test]
fn completions_depend_on_context() {
    let mut client = LspClient::new();
    for (name, text, expected_label, excluded_label) in [
        ("a.gaf", format_script("boots.^"), "SetWeight", "speed"),
        ("a.gaf", format_script("if (boots.Is^"), "IsPlaying", "Sqrt"),
        ("a.gaf", format_script("boots.Trigger(^);"), "gain: ", "SetWeight"),
        ("a.gaf", format_script("boots.SetSurface(^"), "Gravel", "SetWeight"),
        ("a.gaf", format_script("float x = co^"), "count", "SetWeight"),
        ("a.gaf", format_script("Sq^"), "Sqrt", "Saw"),
        ("a.gaf", format_script("spawn R^"), "Rest", "Saw"),
        ("a.gaf", format_script("Sfx.^"), "SetVolume", "Trigger"),
        ("a.gaf", format_script("Surface s = Surface.^;"), "Gravel", "speed"),
        ("a.gaf", "soundobject { source s = \"^\"; }".to_owned(), "Gunshot", "Sqrt"),
        ("P.gpo", format_patch("out = Low^"), "LowPass", "Sqrt"),
        ("P.gpo", format_patch("out = LowPass(Noise(), ^);"), "cutoff: ", "frequency: "),
        ("P.gpo", format_patch("out = Sine(note.^);"), "frequency", "Saw"),
        ("P.gpo", format_patch("input ^ x;"), "trigger", "Saw"),
    ] {
        let response = client.request_at_cursor("completion", name, &text);
        let has_label =
            |label: &str| response.as_array().is_some_and(|items| items.iter().any(|item| item["label"] == label));
        assert!(has_label(expected_label) && !has_label(excluded_label), "{text}");
    }
    assert_eq!(client.request_at_cursor("completion", "a.gaf", &format_script("// boots.^")), Json::Null);
}

#[test]
fn hover_shows_type_and_docs_and_definition_finds_declaration() {
    let mut client = LspClient::new();
    client.directory.write_file("Inner.gpo", "// Hums.\npatch Inner {\n  output audio out;\n  out = Sine();\n}");
    for (name, text, expected_hover, declaration) in [
        ("a.gaf", format_script("next = 1::s / sp^eed;"), "float speed\n\nmetres a second", Some(("a.gaf", 3))),
        ("a.gaf", format_script("integer speed = 2; Print(^speed);"), "integer speed", Some(("a.gaf", 7))),
        ("a.gaf", format_script("spawn Re^st();"), "event Rest()", Some(("a.gaf", 5))),
        ("a.gaf", format_script("Sf^x.SetVolume(1);"), "bus Sfx", Some(("a.gaf", 1))),
        ("a.gaf", format_script("boots.Trig^ger();"), "Starts a sound", None),
        ("a.gaf", "soundobject { source s = \"In^ner\"; }".to_owned(), "Hums.", Some(("Inner.gpo", 1))),
        ("P.gpo", format_patch("out = Sine(no^te.frequency);"), "float note.frequency", Some(("P.gpo", 3))),
        ("P.gpo", format_patch("out = Sa^w();"), "Saw(audio frequency = 440) returns audio", None),
        ("P.gpo", format_patch("out = Inn^er();"), "Hums.", Some(("Inner.gpo", 1))),
    ] {
        let hover = client.request_at_cursor("hover", name, &text);
        assert!(
            hover["contents"]["value"].as_str().is_some_and(|value| value.contains(expected_hover)),
            "{hover} for {text}"
        );
        let location = client.request_at_cursor("definition", name, &text);
        let expected =
            declaration.map_or((Json::Null, Json::Null), |(file, line)| (client.get_uri(file).into(), line.into()));
        assert_eq!((location["uri"].clone(), location["range"]["start"]["line"].clone()), expected, "{text}");
    }
}
