//! Handles Ctrl-C, SIGTERM and SIGHUP.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::CliError;
use super::terminal::print_stderr;
use crate::atomic_file::remove_temp_files;

/// The shell's convention for termination by SIGINT: 128 plus the signal's number.
const INTERRUPTED_EXIT_CODE: i32 = 130;

static IS_POLLED: AtomicBool = AtomicBool::new(false);
static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Makes each signal that asks the process to end remove the temporary files first.
pub fn install_handler() {
    #[cfg(unix)]
    let _ = termination::install_handler();
    // Without a handler, an interrupt leaves temporary files behind, but existing files are still unchanged.
    let _ = ctrlc::set_handler(|| {
        if IS_INTERRUPTED.swap(true, Relaxed) || !IS_POLLED.load(Relaxed) {
            let _guard = remove_temp_files();
            print_stderr(CliError::Interrupted.format_report());
            std::process::exit(INTERRUPTED_EXIT_CODE)
        }
    });
}

/// Makes the first Ctrl-C only set the flag of [`is_interrupted`], so that a run can fade out. The second one exits.
pub fn enable_polling() {
    IS_POLLED.store(true, Relaxed);
}

pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Relaxed)
}

#[cfg(unix)]
mod termination {
    use std::ffi::c_int;
    use std::mem::MaybeUninit;

    use crossterm::{cursor, terminal};
    use signal_hook::consts::{SIGHUP, SIGTERM};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level::emulate_default_handler;

    use crate::atomic_file::remove_temp_files;

    /// Whether the parent process has disabled `signal`, as `nohup` does for SIGHUP.
    #[expect(unsafe_code, reason = "only the C library can query a signal's disposition")]
    fn is_ignored(signal: c_int) -> bool {
        let mut action = MaybeUninit::<libc::sigaction>::zeroed();
        // SAFETY: a null new action changes nothing, `action` is valid for writes, and all zeros is a valid `sigaction`.
        unsafe {
            libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
            action.assume_init().sa_sigaction == libc::SIG_IGN
        }
    }

    /// After the cleanup, the process ends by the signal's default action, so that its parent sees the signal.
    pub fn install_handler() -> std::io::Result<()> {
        let mut signals = Signals::new([SIGTERM, SIGHUP].into_iter().filter(|signal| !is_ignored(*signal)))?;
        std::thread::Builder::new().name("hearken signals".to_owned()).spawn(move || {
            let Some(signal) = signals.forever().next() else { return };
            let _guard = remove_temp_files();
            if terminal::is_raw_mode_enabled().unwrap_or(false) {
                let _ = terminal::disable_raw_mode();
                let _ = crossterm::execute!(std::io::stdout(), cursor::Show);
            }
            let _ = emulate_default_handler(signal);
        })?;
        Ok(())
    }
}
