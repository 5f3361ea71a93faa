//! Text files, CSV rows, category paths and spelling suggestions.

pub mod category_path;
pub mod csv;
pub mod suggestions;
pub mod text_file;
