//! Detects an unoptimized build, whose SIMD kernels are too slow for real-time playback.

include!("src/unoptimized_warning.rs");

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(unoptimized)");
    if std::env::var("OPT_LEVEL").is_ok_and(|level| level == "0") {
        println!("cargo::rustc-cfg=unoptimized");
        for line in UNOPTIMIZED_WARNING.lines() {
            println!("cargo::warning={line}");
        }
    }
}
