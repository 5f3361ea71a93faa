//! Fuzzes the bank reader and the bytecode verifier.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    hearken_fuzz::fuzz_bank(input);
});
