//! Drives the studio with a simulated pointer and keyboard, and checks the audio that it plays and the files it saves.

mod files;
mod harness;
mod object;
mod patch_graph;
mod scene;

/// A patch with a byte-order mark and CRLF line endings, as a Windows editor saves it.
const HUM_PATCH: &str = "\u{feff}// Two tones.\r\npatch Hum {\r\n\tinput float level = 0.5 in [0.0, 1.0];\r\n\tinput float pitch = 440.0;\r\n\toutput audio out;\r\n\r\n\t// The low one.\r\n\tlow = Sine(pitch);   // plain\r\n\t_high = Sine(1000.0);\r\n\tout = low * level;\r\n}";
