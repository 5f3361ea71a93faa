#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| hearken_fuzz::play(hearken_fuzz::open("a.gaf", text, None)));
