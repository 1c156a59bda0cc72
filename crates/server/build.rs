//! Builds the page for WebAssembly and gathers its files for embedding, so that plain `cargo build` is enough.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

const TARGET: &str = "wasm32-unknown-unknown";
/// In the order of the cascade.
const STYLES: [&str; 8] = ["tokens", "base", "frame", "charts", "patterns", "tasks", "dialogs", "history"];

fn main() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for input in ["src-ui", "style", "public", "crates/model", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../../{input}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let page = out.join("page");
    _ = fs::remove_dir_all(&page);

    let wasm = build_wasm(&root, &out)?;
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(wasm)
        .web(true)?
        .typescript(false)
        .out_name("ui")
        .generate(&page)?;
    let styles = STYLES.iter().map(|name| fs::read_to_string(root.join(format!("style/{name}.css"))));
    fs::write(page.join("app.css"), styles.collect::<Result<String, _>>()?)?;
    for file in fs::read_dir(root.join("public"))? {
        let file = file?;
        fs::copy(file.path(), page.join(file.file_name()))?;
    }
    Ok(())
}

fn build_wasm(root: &Path, out: &Path) -> Result<PathBuf> {
    let library = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    let is_installed = Path::new(String::from_utf8(library.stdout)?.trim()).is_dir();
    ensure!(is_installed, "The page needs WebAssembly. Run `rustup target add {TARGET}`, or use scripts/build.");

    // A folder of its own, as the outer Cargo holds the lock on its own; beside the profiles, so that they share it.
    let target_dir = out.ancestors().nth(4).context("OUT_DIR is not inside a target folder")?.join("ui");
    let profile = if env::var("PROFILE")? == "release" { "ui-release" } else { "ui-dev" };
    let status = Command::new(env::var("CARGO")?)
        .current_dir(root)
        .args(["build", "--locked", "--package", "dlqx-ui", "--target", TARGET, "--profile", profile])
        .env("CARGO_TARGET_DIR", &target_dir)
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        // Erasing Leptos's view types makes the page several times quicker to compile.
        .env("CARGO_ENCODED_RUSTFLAGS", "--cfg\x1ferase_components")
        // Under `cargo clippy` this would lint the page in place of building it.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    ensure!(status.success(), "The page did not build.");
    Ok(target_dir.join(TARGET).join(profile).join("dlqx_ui.wasm"))
}
