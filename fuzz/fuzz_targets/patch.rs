//! Fuzzes the patch compiler.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| {
    hearken_fuzz::fuzz_patch(input);
});
