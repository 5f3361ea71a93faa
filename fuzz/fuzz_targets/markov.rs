//! Fuzzes the reader of `.markov` files.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    hearken_fuzz::fuzz_markov(input);
});
