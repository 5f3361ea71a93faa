//! Generates the parser from the grammar.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=language.lalrpop");
    lalrpop::Configuration::new().set_out_dir(std::env::var("OUT_DIR")?).process_file("language.lalrpop")
}
