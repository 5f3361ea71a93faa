//! Fuzzes the audio containers' parsers, the header repairs and the decoders.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    hearken_fuzz::fuzz_audio(input);
});
