//! Converts between paths and URIs, and between byte offsets and the protocol's UTF-16 positions.

use std::path::{Path, PathBuf};

use hearken_syntax::source::{Sources, Span};
use lsp_types::{Location, Position, Range, Uri};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// The ASCII characters that are escaped when a path becomes a URI.
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b':');
/// The ASCII characters that RFC 3986 does not allow in the path, the query or the fragment of a URI.
const INVALID_IN_URI: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// Percent-encodes the characters that a URI must not contain. Existing escapes are unchanged.
pub fn escape_uri(uri: &str) -> String {
    utf8_percent_encode(uri, INVALID_IN_URI).to_string()
}

/// Converts a `file` URI in any of the forms of RFC 8089. A URI with another scheme, such as `untitled:`, becomes a
/// relative path that starts with that scheme.
pub fn uri_to_path(uri: &Uri) -> PathBuf {
    decode_uri(uri.as_str(), cfg!(windows)).into()
}

/// Returns `None` for a relative path.
fn path_to_uri(path: &Path) -> Option<Uri> {
    if !path.is_absolute() {
        return None;
    }
    encode_uri(&path.to_string_lossy(), cfg!(windows)).parse().ok()
}

/// Returns the path of `uri`, with forward slashes. A file on another host has the UNC form `//host/share/file`.
fn decode_uri(uri: &str, is_windows: bool) -> String {
    let uri = percent_decode_str(uri).decode_utf8_lossy();
    let Some((_, location)) = uri.split_once(':').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("file")) else {
        return uri.into_owned();
    };
    let (host, path) = match location.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", location),
    };
    let is_local = host.is_empty() || host.eq_ignore_ascii_case("localhost");
    let location = if is_local { path } else { location };
    let segments = location.trim_start_matches('/');
    match segments.as_bytes() {
        // Some clients put the drive in the place of the host, or write `C|` for `C:`.
        [drive, b':' | b'|', b'/', ..] if is_windows && drive.is_ascii_alphabetic() => {
            format!("{}:{}", char::from(*drive), &segments[2..])
        }
        // `file:////host/share` has a UNC path after an empty host.
        _ if !is_local || (is_windows && location.starts_with("//")) => format!("//{segments}"),
        _ => format!("/{segments}"),
    }
}

/// Returns the URI of an absolute `path`.
fn encode_uri(path: &str, is_windows: bool) -> String {
    let mut path = path.to_owned();
    if is_windows {
        // A canonical path has a verbatim prefix.
        path = path.replace('\\', "/").replacen("//?/UNC/", "//", 1).replacen("//?/", "", 1);
    }
    let prefix = if path.starts_with("//") { "file://" } else { "file:///" };
    format!("{prefix}{}", utf8_percent_encode(path.trim_start_matches('/'), ESCAPED_IN_PATH))
}

/// Returns the byte offset of `position`, clamped to the end of its line and to the end of `text`.
pub fn position_to_offset(text: &str, position: Position) -> usize {
    let line_start: usize = text.split_inclusive('\n').take(position.line as usize).map(str::len).sum();
    let mut utf16_count = 0;
    for (offset, character) in text[line_start..].char_indices() {
        utf16_count += character.len_utf16();
        if character == '\n' || utf16_count > position.character as usize {
            return line_start + offset;
        }
    }
    text.len()
}

pub fn span_to_range(sources: &Sources, span: Span) -> Range {
    let offset_to_position = |offset: u32| {
        let line_prefix = sources.text(span.file)[..offset as usize].rsplit('\n').next().unwrap_or_default();
        let line_index = sources.line(Span { start: offset, ..span }) - 1;
        Position::new(line_index, line_prefix.encode_utf16().count() as u32)
    };
    Range::new(offset_to_position(span.start), offset_to_position(span.end))
}

/// Returns `None` for a span in a built-in file.
pub fn span_to_location(sources: &Sources, span: Span) -> Option<Location> {
    Some(Location::new(path_to_uri(sources.path(span.file))?, span_to_range(sources, span)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// U+1F3B5 is 4 bytes of UTF-8 and 2 code units of UTF-16.
    const TEXT: &str = "a\n\u{1f3b5}b\nc";

    #[test]
    fn position_counts_utf16_code_units_and_is_clamped() {
        for (line, character, expected_offset) in [(0, 0, 0), (1, 1, 2), (1, 2, 6), (1, 9, 7), (2, 9, 9), (9, 0, 9)] {
            assert_eq!(position_to_offset(TEXT, Position::new(line, character)), expected_offset);
        }
    }

    #[test]
    fn range_counts_utf16_code_units() {
        let mut sources = Sources::default();
        let span = Span::new(sources.add(Path::new("a.gaf"), TEXT), 6, 9);
        assert_eq!(span_to_range(&sources, span), Range::new(Position::new(1, 2), Position::new(2, 1)));
    }

    #[test]
    fn every_form_of_file_uri_gives_its_path() {
        for uri in ["file:///a/b%20c", "file:/a/b%20c", "file://localhost/a/b%20c", "FILE://LocalHost/a/b%20c"] {
            assert_eq!(decode_uri(uri, false), "/a/b c", "{uri}");
        }
        for uri in
            ["file:///c:/a", "file:///c%3A/a", "file:/c:/a", "file:c:/a", "file://c:/a", "file://localhost/c%7C/a"]
        {
            assert_eq!(decode_uri(uri, true), "c:/a", "{uri}");
        }
        for uri in ["file://host/share/a", "file:////host/share/a", "file://///host/share/a"] {
            assert_eq!(decode_uri(uri, true), "//host/share/a", "{uri}");
        }
        assert_eq!(decode_uri("file://host/share/a", false), "//host/share/a");
        assert_eq!(decode_uri("file:///c:/a", false), "/c:/a");
        assert_eq!(decode_uri("untitled:a", false), "untitled:a");
    }

    #[test]
    fn windows_path_gives_drive_or_host_uri() {
        for (path, expected) in [
            (r"C:\a b", "file:///C:/a%20b"),
            (r"\\?\C:\a", "file:///C:/a"),
            (r"\\host\share\a", "file://host/share/a"),
            (r"\\?\UNC\host\share\a", "file://host/share/a"),
        ] {
            assert_eq!(encode_uri(path, true), expected);
        }
    }

    #[test]
    fn path_with_reserved_characters_round_trips() {
        let path = std::path::absolute("100% [é] #1?.gaf").unwrap();
        assert_eq!(uri_to_path(&path_to_uri(&path).unwrap()), path);
    }
}
