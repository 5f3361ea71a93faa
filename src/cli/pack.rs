//! `hearken pack`: writes a bank.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use hearken_core::text::text_file::lowercase_extension;

use super::output_files::OutputFiles;
use super::terminal::print_warnings;
use super::{CliError, CommandResult, create_project};

pub fn write_bank(script_paths: &[PathBuf], output_path: &Path) -> CommandResult {
    // The files that the scripts use are not known yet, so the extension is what keeps them from being overwritten.
    if lowercase_extension(output_path) != "bank" {
        return Err(CliError::WrongExtension { path: output_path.to_owned(), file_type: "a bank", extension: "bank" });
    }
    let (output, file) = OutputFiles::new(script_paths).create_file(output_path)?;
    let mut writer = BufWriter::new(file);
    print_warnings(&create_project().pack(script_paths, &mut writer)?);
    writer.flush().map_err(|error| output.error(error))?;
    output.commit()?;
    Ok(ExitCode::SUCCESS)
}
