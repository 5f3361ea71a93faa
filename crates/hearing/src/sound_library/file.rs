//! The `.sounds` format: JSON, with each take's packets as little-endian `f32`s in base64.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hearken_core::bands::{BAND_COUNT, Bands};
use hearken_core::decibels::Decibels;
use hearken_core::version::UnsupportedVersion;
use serde::{Deserialize, Serialize};

use super::{FeatureSelection, LibraryError, Template, TemplateLibrary};
use crate::units::WINDOW_PACKETS;

const FORMAT: &str = "hearken sounds";
const VERSION: u32 = 1;
const PACKET_BYTES: usize = BAND_COUNT * size_of::<f32>();
/// Packets are normalized to a peak energy of 1. The limit leaves a margin for rounding.
const MAX_ENERGY: f32 = 2.0;

/// The fields that every version has.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

/// The schema of a `.sounds` file. A journal stores a library in the same form.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct StoredLibrary {
    format: String,
    version: u32,
    /// The indices of the bands that recognition uses.
    bands: Vec<usize>,
    /// The indices of the packets that recognition uses.
    frames: Vec<usize>,
    takes: Vec<StoredTake>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
struct StoredTake {
    path: String,
    /// The reference level at 1 m, in decibels.
    level: f64,
    packets: String,
}

impl StoredTake {
    fn encode(template: &Template) -> Self {
        let bytes: Vec<u8> = template.packets.iter().flat_map(|packet| packet.0).flat_map(f32::to_le_bytes).collect();
        Self {
            path: template.path.to_string(),
            level: template.reference_level.0,
            packets: BASE64_STANDARD.encode(bytes),
        }
    }

    /// Returns `None` if `packets` is invalid.
    fn decode(&self) -> Option<Template> {
        let bytes = BASE64_STANDARD.decode(&self.packets).ok()?;
        let (encoded_packets, []) = bytes.as_chunks::<PACKET_BYTES>() else { return None };
        if encoded_packets.len() > WINDOW_PACKETS {
            return None;
        }
        let mut packets = vec![Bands::ZERO; encoded_packets.len()];
        for (packet, encoded_packet) in packets.iter_mut().zip(encoded_packets) {
            for (energy, encoded_energy) in packet.0.iter_mut().zip(encoded_packet.as_chunks().0) {
                *energy = f32::from_le_bytes(*encoded_energy);
                if !(0.0..=MAX_ENERGY).contains(energy) {
                    return None;
                }
            }
        }
        Some(Template::new(&self.path, Decibels(self.level), packets))
    }
}

fn check_header(format: &str, version: u32) -> Result<(), LibraryError> {
    if format != FORMAT {
        return Err(LibraryError::WrongFormat { format: format.to_owned() });
    }
    if version != VERSION {
        return Err(UnsupportedVersion::new(version, VERSION).into());
    }
    Ok(())
}

impl TemplateLibrary {
    /// Serializes the library as the text of a `.sounds` file.
    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(&self.to_stored()).expect("strings and numbers serialize to JSON") + "\n"
    }

    /// Parses the text of a `.sounds` file.
    pub fn from_text(text: &str) -> Result<Self, LibraryError> {
        let invalid_json = |error: serde_json::Error| LibraryError::InvalidJson { source: error.into() };
        match serde_json::from_str(text) {
            Ok(stored) => Self::from_stored(stored),
            Err(error) => {
                // Another format or version has other fields, and is the more useful error.
                let header: Header = serde_json::from_str(text).map_err(invalid_json)?;
                check_header(&header.format, header.version)?;
                Err(invalid_json(error))
            }
        }
    }

    pub(crate) fn to_stored(&self) -> StoredLibrary {
        StoredLibrary {
            format: FORMAT.to_owned(),
            version: VERSION,
            bands: self.selection.bands().collect(),
            frames: self.selection.frames().collect(),
            takes: self.templates.iter().map(StoredTake::encode).collect(),
        }
    }

    pub(crate) fn from_stored(stored: StoredLibrary) -> Result<Self, LibraryError> {
        check_header(&stored.format, stored.version)?;
        if stored.takes.len() > Self::MOST_TAKES {
            return Err(LibraryError::TooManyTakes { take_count: stored.takes.len() });
        }
        let selection =
            FeatureSelection::from_indices(&stored.bands, &stored.frames).ok_or(LibraryError::InvalidSelection)?;
        let templates = (1..)
            .zip(&stored.takes)
            .map(|(take_number, take)| take.decode().ok_or(LibraryError::InvalidTake { take_number }))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Self::from_templates(templates, selection))
    }
}
