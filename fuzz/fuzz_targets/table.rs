//! Fuzzes the reader of CSV tables.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    hearken_fuzz::fuzz_table(input);
});
