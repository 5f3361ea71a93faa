//! A temporary project directory in which tests run the command-line tool.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value as Json;

use super::EngineFixture;

pub const HEARKEN_BINARY: &str = env!("CARGO_BIN_EXE_hearken");

/// A directory that is deleted on drop. The `name` of a file is relative to it.
pub struct TempProject(tempfile::TempDir);

impl TempProject {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes a file, and creates its parent directories.
    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.get_path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn read_file(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.get_path(name)).unwrap()
    }

    /// Returns the pixel data of a PNG file, and its row stride in bytes.
    pub fn read_png(&self, name: &str) -> (Vec<u8>, usize) {
        let mut reader = png::Decoder::new(std::io::Cursor::new(self.read_file(name))).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let row_stride = reader.next_frame(&mut pixels).unwrap().line_size;
        (pixels, row_stride)
    }

    /// Writes a mono 32-bit float WAV file.
    pub fn write_wav(&self, name: &str, sample_rate: u32, samples: &[f32]) -> &Self {
        let spec =
            hound::WavSpec { channels: 1, sample_rate, bits_per_sample: 32, sample_format: hound::SampleFormat::Float };
        let mut writer = hound::WavWriter::create(self.write_file(name, "").get_path(name), spec).unwrap();
        for sample in samples {
            writer.write_sample(*sample).unwrap();
        }
        writer.finalize().unwrap();
        self
    }

    /// Creates an engine with one object whose body is `members`, which may refer to this directory's files.
    pub fn create_engine(&self, members: &str) -> EngineFixture {
        self.write_file("test.gaf", format!("soundobject Test {{ {members} }}"));
        EngineFixture::from_path(self.get_path("test.gaf"))
    }

    /// Runs `hearken` with space-separated `arguments`. ALSA gets an empty configuration, so that tests are silent.
    pub fn run_hearken(&self, arguments: &str) -> CommandOutput {
        self.run_command(Command::new(HEARKEN_BINARY).env("ALSA_CONFIG_PATH", "/dev/null").args(arguments.split(' ')))
    }

    /// Runs `command` in this directory until it exits.
    pub fn run_command(&self, command: &mut Command) -> CommandOutput {
        let output = command.current_dir(&self.0).output().unwrap();
        CommandOutput {
            exit_code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

/// Reads the first channel of a float WAV file.
pub fn read_left_channel(path: &Path) -> Vec<f32> {
    let reader = hound::WavReader::open(path).unwrap();
    let channel_count = reader.spec().channels.into();
    reader.into_samples().step_by(channel_count).map(Result::unwrap).collect()
}

#[derive(Debug)]
pub struct CommandOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert_eq!(self.exit_code, 0, "{}", self.stderr);
        self
    }

    /// Asserts that the exit code is 1 and that stderr contains `expected`.
    #[track_caller]
    pub fn assert_failure(&self, expected: &str) {
        assert!(self.exit_code == 1 && self.stderr.contains(expected), "expected {expected:?}, got {self:?}");
    }

    /// Parses stdout as a JSON Lines log, and returns the records of one `kind`.
    pub fn parse_records(&self, kind: &str) -> Vec<Json> {
        let records = self.stdout.lines().map(|line| serde_json::from_str::<Json>(line).unwrap());
        records.filter(|record| record["kind"] == kind).collect()
    }
}
