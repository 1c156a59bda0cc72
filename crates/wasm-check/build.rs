//! Fails the build if the compiler cannot build the page.

use std::{env, error::Error, path::Path, process::Command};

const TARGET: &str = "wasm32-unknown-unknown";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let library = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    if !Path::new(String::from_utf8(library.stdout)?.trim()).is_dir() {
        // A build script that fails shows all that it printed. This shows one line.
        println!("cargo::error=The page needs WebAssembly. Run `rustup target add {TARGET}`, then try again.");
    }
    Ok(())
}
