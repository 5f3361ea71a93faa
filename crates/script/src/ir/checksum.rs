//! The checksum that identifies a compiled program in recordings.

use std::io::{BufWriter, sink};

use flate2::CrcWriter;

use super::object::ObjectProgram;

impl ObjectProgram {
    /// Returns the CRC-32 of the program's CBOR encoding, which excludes its plans and audio clips.
    pub fn checksum(&self) -> u32 {
        let mut writer = BufWriter::new(CrcWriter::new(sink()));
        if ciborium::into_writer(self, &mut writer).is_err() {
            return 0;
        }
        writer.into_inner().map_or(0, |writer| writer.crc().sum())
    }
}

#[cfg(test)]
mod tests {
    use ciborium::Value as Cbor;

    use crate::ir::declarations::BusCall;
    use crate::ir::mix::{Bus, MASTER};
    use crate::ir::object::Table;
    use crate::ir::test_programs::minimal_program;

    fn serialized_keys(value: &impl serde::Serialize) -> Vec<String> {
        let entries = Cbor::serialized(value).unwrap().into_map().unwrap();
        entries.into_iter().map(|(key, _)| key.into_text().unwrap()).collect()
    }

    #[test]
    fn renamed_fields_keep_their_version_1_names() {
        let bus = Bus::new(MASTER, 0);
        assert_eq!(serialized_keys(&bus), ["name", "parent", "filters", "knobs", "limit", "is_furnished"]);
        assert_eq!(serialized_keys(&bus.parameters[0]), ["name", "control", "ty", "range", "value"]);
        assert_eq!(serialized_keys(&Table::default()), ["columns", "cells", "form"]);
        assert_eq!(serialized_keys(&BusCall::SetParameter(0)), ["Turn"]);
    }

    #[test]
    fn checksum_covers_constants_but_not_plans() {
        let mut program = minimal_program();
        let original = program.checksum();
        program.plans.push(Default::default());
        assert_eq!(program.checksum(), original);
        program.constants.push(1);
        assert_ne!(program.checksum(), original);
    }
}
