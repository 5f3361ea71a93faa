//! Six small games. Each takes a [`Harness`], so its test can run it offline, with no audio device.

mod camera;
mod corner;
mod fortress;
mod harness;
mod herd;
mod robots;
mod street;
mod terminal;

mod sounds {
    include!(concat!(env!("OUT_DIR"), "/sounds.rs"));
}

use std::process::ExitCode;

use harness::{DemoResult, Harness};

fn main() -> DemoResult<ExitCode> {
    match std::env::args().nth(1).unwrap_or_default().as_str() {
        "camera" => {
            camera::run_demo(Harness::new_real_time()?)?;
        }
        "corner" => {
            for has_hearing in [false, true] {
                corner::run_demo(Harness::new_real_time()?, has_hearing)?;
            }
        }
        "fortress" => {
            terminal::run_game(fortress::Fortress::new(Harness::new_real_time()?)?)?;
        }
        "herd" => {
            herd::run_demo(Harness::new_real_time()?, true)?;
        }
        "robots" => {
            robots::run_demo(Harness::new_real_time()?)?;
        }
        "street" => {
            street::run_demo(Harness::new_real_time()?)?;
        }
        _ => {
            eprintln!("usage: demos camera|corner|fortress|herd|robots|street");
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}
