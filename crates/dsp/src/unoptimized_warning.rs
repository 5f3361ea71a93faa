/// The message that tells a user how to optimize this crate in a debug build. The build script includes this file.
pub const UNOPTIMIZED_WARNING: &str = "\
hearken's DSP is built without optimization, so it may not keep up with playback. Add this to your Cargo.toml:
[profile.dev.package.\"*\"]
opt-level = 3";
