//! Acoustic properties of walls and doors.

use hearken_core::bands::{BAND_COUNT, Bands};

use crate::level::find_out_of_range;
use crate::{LevelError, attenuation};

/// The transmission loss model of a material.
#[doc(alias = "TransmissionLoss")]
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Insulation {
    /// The mass law for a surface density in kg/m², independent of the wall's thickness in the grid.
    Sheet(f64),
    /// The mass law for a density in kg/m³. A wall has its thickness in the grid, and a door is 10 cm thick.
    Solid(f64),
    /// The transmission loss of each band in dB, independent of the wall's thickness in the grid.
    Measured(Bands),
}

impl Insulation {
    /// Returns the transmitted energy fraction of each band, which is at least 1e-12.
    pub(crate) fn transmission(self, thickness_metres: f64) -> Bands {
        let transmission = match self {
            Self::Sheet(surface_density) => attenuation::mass_law_transmission(surface_density),
            Self::Solid(density) => attenuation::mass_law_transmission(density * thickness_metres),
            Self::Measured(losses) => losses.map(|decibels| 10_f32.powf(-decibels / 10.0)),
        };
        transmission.map(|fraction| fraction.max(1e-12))
    }
}

/// The acoustic material of a wall or a door.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Material {
    /// The transmission loss.
    pub insulation: Insulation,
    /// The absorption coefficient of each band: the energy fraction that one reflection loses, from 0.01 to 1. A 2D
    /// level has no floor or furniture, so this value includes their absorption.
    pub absorption: Bands,
}

impl Material {
    /// Masonry, the default wall material.
    pub const STONE: Self = Self::new(Insulation::Solid(2300.0), [0.25, 0.25]);
    /// A solid wooden door, 4 cm thick.
    pub const WOOD: Self = Self::new(Insulation::Sheet(25.0), [0.3, 0.25]);
    /// The built-in materials, with their names in scenes. The glass is 4 mm thick and the metal 6 mm.
    pub const NAMED: [(&'static str, Self); 6] = [
        ("curtain", Self::new(Insulation::Sheet(0.5), [0.3, 0.75])),
        ("foliage", Self::new(Insulation::Solid(0.05), [0.8, 0.95])),
        ("glass", Self::new(Insulation::Sheet(10.0), [0.3, 0.15])),
        ("metal", Self::new(Insulation::Sheet(47.0), [0.15, 0.15])),
        ("stone", Self::STONE),
        ("wood", Self::WOOD),
    ];

    /// Creates a material whose absorption is interpolated linearly from `bass` in the lowest band to `treble` in the
    /// highest.
    pub const fn new(insulation: Insulation, [bass, treble]: [f32; 2]) -> Self {
        let mut absorption = Bands::ZERO;
        let mut band = 0;
        while band < BAND_COUNT {
            absorption.0[band] = bass + (treble - bass) * band as f32 / (BAND_COUNT - 1) as f32;
            band += 1;
        }
        Self { insulation, absorption }
    }

    /// Checks that the mass, the transmission loss and the absorption are in range.
    #[doc(hidden)]
    pub fn validate(&self) -> Result<(), LevelError> {
        match self.insulation {
            Insulation::Sheet(mass) | Insulation::Solid(mass) => {
                if !(0.0..=1e9).contains(&mass) {
                    return Err(LevelError::InvalidMass { mass });
                }
            }
            Insulation::Measured(losses) => {
                if let Some((band, value)) = find_out_of_range(losses, 0.0..=200.0) {
                    return Err(LevelError::InvalidTransmissionLoss { band, value });
                }
            }
        }
        // The range is slightly wider than the documented one, to allow for rounding in interpolation.
        match find_out_of_range(self.absorption, 0.0099..=1.0001) {
            Some((band, value)) => Err(LevelError::InvalidAbsorption { band, value }),
            None => Ok(()),
        }
    }
}
