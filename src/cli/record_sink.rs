//! Sends a run's records to the terminal and to the log.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use indicatif::ProgressBar;

use super::event_printer::EventPrinter;
use super::output_files::OutputFiles;
use super::{CliError, CommandResult};
use crate::atomic_file::AtomicFile;
use crate::scene::{LogWriter, Record};

const LOG_BUFFER_BYTES: usize = 1 << 16;

/// Whether `--log` selects stdout.
pub fn is_stdout(log_path: Option<&Path>) -> bool {
    log_path == Some(Path::new("-"))
}

pub struct RecordSink {
    /// It is hidden while lines are printed.
    pub progress_bar: Option<ProgressBar>,
    printer: EventPrinter,
    log: Option<LogWriter<BufWriter<Box<dyn Write>>>>,
    /// `None` if there is no log, or it goes to stdout.
    log_file: Option<AtomicFile>,
}

fn convert_log_error(log_file: Option<&AtomicFile>, error: io::Error) -> CliError {
    match log_file {
        Some(file) => file.error(error).into(),
        None => CliError::LogToStdout(error),
    }
}

impl RecordSink {
    /// Faults are always printed. Other events are printed if `prints_events`, unless the log goes to stdout.
    pub fn new(log_path: Option<&Path>, prints_events: bool, output_files: &mut OutputFiles) -> Result<Self, CliError> {
        let mut log_file = None;
        let writer: Option<Box<dyn Write>> = match log_path {
            None => None,
            Some(_) if is_stdout(log_path) => Some(Box::new(io::stdout())),
            Some(path) => {
                let (output, file) = output_files.create_file(path)?;
                log_file = Some(output);
                Some(Box::new(file))
            }
        };
        Ok(Self {
            progress_bar: None,
            printer: EventPrinter::new(prints_events && !is_stdout(log_path)),
            log: writer.map(|writer| LogWriter::new(BufWriter::with_capacity(LOG_BUFFER_BYTES, writer))),
            log_file,
        })
    }

    /// Prints and logs the records that have arrived by `now_seconds`.
    pub fn add_records(&mut self, records: Vec<Record>, now_seconds: f64) -> Result<(), CliError> {
        let mut print_records = || {
            for record in &records {
                self.printer.print_record(record);
            }
        };
        match &self.progress_bar {
            Some(bar) if records.iter().any(Record::is_printable) => bar.suspend(print_records),
            _ => print_records(),
        }
        let Some(log) = &mut self.log else { return Ok(()) };
        log.add_records(records, now_seconds).map_err(|error| convert_log_error(self.log_file.as_ref(), error))
    }

    /// Flushes the log, so that another process can follow a live run.
    pub fn flush_log(&mut self) -> Result<(), CliError> {
        let Some(log) = &mut self.log else { return Ok(()) };
        log.flush().map_err(|error| convert_log_error(self.log_file.as_ref(), error))
    }

    /// Commits the log, and returns a failure code if a script faulted.
    pub fn commit(self) -> CommandResult {
        if let Some(log) = self.log {
            log.finish().map_err(|error| convert_log_error(self.log_file.as_ref(), error))?;
        }
        if let Some(file) = self.log_file {
            file.commit()?;
        }
        Ok(self.printer.finish())
    }
}
