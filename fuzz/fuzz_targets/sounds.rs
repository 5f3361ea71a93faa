//! Fuzzes the reader of `.sounds` files.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| {
    hearken_fuzz::fuzz_sounds(input);
});
