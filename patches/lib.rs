//! The source text of the built-in patches.

macro_rules! embed_patches {
    ($($name:ident)*) => {
        /// The name and the source text of each built-in patch.
        pub const BUILT_IN_PATCHES: &[(&str, &str)] =
            &[$((stringify!($name), include_str!(concat!(stringify!($name), ".gpo")))),*];
    };
}

embed_patches! {
    Bird Engine Fire Footstep Glass Gunshot Impact Rain Voice Water Wind
    Bass Bell Lead Pad StringSynth Takim
    Chorus Compressor Distortion Echo Equalizer Freezer Muffle Reverb
}
