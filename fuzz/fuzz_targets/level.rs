//! Fuzzes the level parser and the propagation models.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| {
    hearken_fuzz::fuzz_level(input);
});
