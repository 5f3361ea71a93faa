//! The `.studio` file, which stores custom panels and the positions of nodes. It is never packed into a bank.
//!
//! The serialized names are those of version 1 of the format, and must not change.

use std::collections::BTreeMap;

use eframe::egui::{Id, Ui};
use serde::{Deserialize, Serialize};

use crate::files::OpenFiles;

const FORMAT_VERSION: u32 = 1;

/// Why a `.studio` file could not be parsed. Such a file must not be overwritten.
#[derive(Debug, thiserror::Error)]
pub enum LayoutError {
    #[error("{file_name}: {}", source.message())]
    Invalid { file_name: String, source: Box<toml::de::Error> },
    #[error("{file_name}: the format version is {version}, but this studio reads only version {FORMAT_VERSION}")]
    UnsupportedVersion { file_name: String, version: i64 },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceLayout {
    version: u32,
    #[serde(default, rename = "panel", skip_serializing_if = "Vec::is_empty")]
    pub panels: Vec<CustomPanel>,
    /// The top-left corner of each node, by the patch's display name and the node's key.
    #[serde(default, rename = "places", skip_serializing_if = "BTreeMap::is_empty")]
    pub node_positions: BTreeMap<String, BTreeMap<String, [i32; 2]>>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomPanel {
    pub name: String,
    #[serde(rename = "object")]
    pub object_name: String,
    #[serde(default, rename = "widget", skip_serializing_if = "Vec::is_empty")]
    pub widgets: Vec<WidgetBinding>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WidgetBinding {
    #[serde(rename = "dial")]
    pub parameter_name: String,
    #[serde(rename = "shape")]
    pub kind: WidgetKind,
    /// Overrides the parameter's declared range.
    pub range: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WidgetKind {
    /// A control that is selected by the parameter's type and range.
    Control,
    /// A numeric field with no slider.
    Number,
    /// A read-only bar.
    Bar,
    /// A read-only plot of recent values.
    Plot,
}

impl WorkspaceLayout {
    /// Parses the current text of the layout's document. An empty text is an empty layout.
    pub fn read(files: &OpenFiles) -> Result<Self, LayoutError> {
        let path = files.get_layout_path();
        let text = files.get_text(&path);
        if text.trim().is_empty() {
            return Ok(Self { version: FORMAT_VERSION, panels: Vec::new(), node_positions: BTreeMap::new() });
        }
        let wrap_error =
            |source| LayoutError::Invalid { file_name: files.get_display_name(&path), source: Box::new(source) };
        // The version is checked first, since the fields of a later version would be reported as unknown.
        let table: toml::Table = toml::from_str(text).map_err(wrap_error)?;
        if let Some(version) = table.get("version").and_then(toml::Value::as_integer)
            && version != i64::from(FORMAT_VERSION)
        {
            return Err(LayoutError::UnsupportedVersion { file_name: files.get_display_name(&path), version });
        }
        table.try_into().map_err(wrap_error)
    }

    /// Replaces the text of the layout's document. See [`OpenFiles::set_text`] for `widget_id`.
    pub fn write(&self, ui: &Ui, files: &mut OpenFiles, widget_id: Option<Id>) {
        if let Ok(text) = toml::to_string(self) {
            files.set_text(ui, &files.get_layout_path(), &text, widget_id);
        }
    }
}
