//! Checks that `include/hearken.h` matches the Rust source. Set `HEARKEN_UPDATE_HEADER` to rewrite the header instead.

use std::error::Error;
use std::path::Path;

#[test]
fn header_matches_rust_source() -> Result<(), Box<dyn Error>> {
    let package_directory = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(package_directory.join("cbindgen.toml"))?;
    let builder = cbindgen::Builder::new().with_config(config).with_src(package_directory.join("src/lib.rs"));
    let mut expected_header = Vec::new();
    builder.generate()?.write(&mut expected_header);

    let header_path = package_directory.join("include/hearken.h");
    if std::env::var_os("HEARKEN_UPDATE_HEADER").is_some() {
        std::fs::write(&header_path, &expected_header)?;
    }
    assert!(
        std::fs::read(&header_path)? == expected_header,
        "include/hearken.h is stale; run `HEARKEN_UPDATE_HEADER=1 cargo test -p hearken-c --test header`"
    );
    Ok(())
}
