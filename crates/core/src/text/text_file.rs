//! Reads user-authored text files, with a size limit and normalized line endings.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// A file's content is invalid. The functions of this module return it as the payload of an [`io::Error`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ContentError {
    /// The file is not valid UTF-8.
    #[error("line {line} is not UTF-8 text; save the file as UTF-8")]
    InvalidUtf8 {
        /// The first invalid line, counted from 1.
        line: usize,
    },
    /// The file exceeds the size limit.
    #[error("the file is larger than the limit of {} MB", max_bytes >> 20)]
    TooLarge {
        /// The size limit.
        max_bytes: u64,
    },
}

/// Reads and [decodes](decode) a text file of at most `max_bytes`.
pub fn read(path: &Path, max_bytes: u64) -> io::Result<String> {
    decode(&read_bytes(path, max_bytes)?)
}

/// Decodes UTF-8, or UTF-16 that starts with a byte-order mark, and applies [`normalize_text`].
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    if has_errors {
        let line = 1 + text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).unwrap_or(0);
        return Err(io::Error::other(ContentError::InvalidUtf8 { line }));
    }
    Ok(normalize_text(&text))
}

/// Removes a leading byte-order mark, and converts all line endings to `\n`.
pub fn normalize_text(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Reads a file of at most `max_bytes`.
pub fn read_bytes(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(max_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(io::Error::other(ContentError::TooLarge { max_bytes }));
    }
    Ok(bytes)
}

/// Returns the extension of `path` in lower case, or an empty string if there is none.
pub fn lowercase_extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decode_removes_bom_and_normalizes_line_endings() {
        assert_eq!(decode(b"\xef\xbb\xbfa\r\nb\rc\n").unwrap(), "a\nb\nc\n");
        assert_eq!(decode(b"\xff\xfea\0").unwrap(), "a");
    }

    #[test]
    fn invalid_utf8_error_reports_line() {
        let error = decode(b"a\nb\xe9\n").unwrap_err();
        assert_eq!(error.downcast::<ContentError>().unwrap(), ContentError::InvalidUtf8 { line: 2 });
    }

    #[test]
    fn size_limit_is_inclusive() {
        let path = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"));
        let size = path.metadata().unwrap().len();
        assert_eq!(read_bytes(path, size).unwrap().len() as u64, size);
        let error = read_bytes(path, size - 1).unwrap_err();
        assert_eq!(error.downcast::<ContentError>().unwrap(), ContentError::TooLarge { max_bytes: size - 1 });
    }
}
