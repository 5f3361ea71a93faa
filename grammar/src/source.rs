//! Source files and spans.

use std::ops::Range;
use std::path::{Path, PathBuf};

use hearken_core::text::text_file::normalize_text;

/// The index of a file in [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);

/// A byte range in a source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The file.
    pub file: FileId,
    /// The offset of the first byte.
    pub start: u32,
    /// The offset after the last byte.
    pub end: u32,
}

impl Span {
    /// Creates the span of bytes `start..end` in `file`.
    pub fn new(file: FileId, start: usize, end: usize) -> Self {
        Self { file, start: start as u32, end: end as u32 }
    }

    /// Returns the span from the start of `self` to the end of `last`.
    pub fn to(self, last: Self) -> Self {
        Self { end: last.end.max(self.start), ..self }
    }

    /// Returns the byte range.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

struct SourceFile {
    path: PathBuf,
    text: String,
    line_starts: Vec<u32>,
}

/// The source files of one compilation.
#[derive(Default)]
pub struct Sources(Vec<SourceFile>);

impl Sources {
    /// Adds a file. Spans refer to its text after [`normalize_text`].
    pub fn add(&mut self, path: &Path, text: &str) -> FileId {
        let text = normalize_text(text);
        let line_starts =
            std::iter::once(0).chain(text.match_indices('\n').map(|(offset, _)| offset as u32 + 1)).collect();
        self.0.push(SourceFile { path: path.to_owned(), text, line_starts });
        FileId(self.0.len() as u32 - 1)
    }

    /// Returns the path of `file`.
    pub fn path(&self, file: FileId) -> &Path {
        &self.0[file.0 as usize].path
    }

    /// Returns the normalized text of `file`.
    pub fn text(&self, file: FileId) -> &str {
        &self.0[file.0 as usize].text
    }

    /// Returns the line on which `span` starts, counted from 1.
    pub fn line(&self, span: Span) -> u32 {
        self.0[span.file.0 as usize].line_starts.partition_point(|start| *start <= span.start) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_numbers_refer_to_normalized_text() {
        let mut sources = Sources::default();
        let file = sources.add(Path::new("a.gaf"), "\u{feff}a\r\n\r\nb");
        assert_eq!(sources.text(file), "a\n\nb");
        assert_eq!([0, 1, 2, 3].map(|offset| sources.line(Span::new(file, offset, offset))), [1, 1, 2, 3]);
    }
}
