//! Builds the page for WebAssembly and gathers its files for embedding, so that plain `cargo build` is enough.

use std::{
    collections::BTreeMap,
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const TARGET: &str = "wasm32-unknown-unknown";
/// In the order of the cascade.
const STYLES: [&str; 14] = [
    "tokens", "base", "frame", "charts", "patterns", "overview", "tasks", "dialogs", "replay", "history", "triage",
    "shells", "small", "phone",
];

fn main() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for input in ["src-ui", "style", "public", "crates/model", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../../{input}");
    }

    let out = PathBuf::from(env::var("OUT_DIR")?);
    let page = out.join("page");
    let assets = out.join("assets");
    for stale in [&page, &assets] {
        _ = fs::remove_dir_all(stale);
    }
    let is_release = env::var("PROFILE")? == "release";

    let wasm = build_wasm(&root, &out, is_release)?;
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(wasm)
        .web(true)?
        .typescript(false)
        .out_name("ui")
        .generate(&page)?;
    let mut files = read_folder(&page)?;
    files.extend(read_folder(&root.join("public"))?);
    let styles = STYLES.iter().map(|name| fs::read_to_string(root.join(format!("style/{name}.css"))));
    files.insert("app.css".to_owned(), styles.collect::<Result<String, _>>()?.into());
    let index = String::from_utf8(files.remove("index.html").context("public/index.html is missing")?)?;

    // One hash for all, so that the files can name each other without being rewritten.
    let hash = format!("{:016x}", files.values().fold(0, |hash, bytes| xxh3_64_with_seed(bytes, hash)));
    fs::write(out.join("index.html"), index.replace("{hash}", &hash))?;
    fs::create_dir_all(assets.join(&hash))?;
    files.iter().try_for_each(|(name, bytes)| write_compressed(&assets.join(&hash).join(name), bytes, is_release))
}

fn read_folder(folder: &Path) -> Result<BTreeMap<String, Vec<u8>>> {
    let files =
        fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?.into_iter().filter(|entry| entry.path().is_file());
    files.map(|file| Ok((file.file_name().to_string_lossy().into_owned(), fs::read(file.path())?))).collect()
}

fn write_compressed(path: &Path, bytes: &[u8], is_release: bool) -> Result<()> {
    let (brotli_level, gzip_level) = if is_release { (11, 9) } else { (1, 1) };
    fs::write(path, bytes)?;
    let mut brotli = brotli::CompressorWriter::new(Vec::new(), 1 << 16, brotli_level, 22);
    brotli.write_all(bytes)?;
    fs::write(path.with_added_extension("br"), brotli.into_inner())?;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(gzip_level));
    gzip.write_all(bytes)?;
    Ok(fs::write(path.with_added_extension("gzip"), gzip.finish()?)?)
}

fn build_wasm(root: &Path, out: &Path, is_release: bool) -> Result<PathBuf> {
    // A folder of its own, as the outer Cargo holds the lock on its own; beside the profiles, so that they share it.
    let target_dir = out.ancestors().nth(4).context("OUT_DIR is not inside a target folder")?.join("ui");
    let profile = if is_release { "ui-release" } else { "ui-dev" };
    let status = Command::new(env::var("CARGO")?)
        .current_dir(root)
        .args(["build", "--locked", "--package", "dlqx-ui", "--target", TARGET, "--profile", profile])
        .env("CARGO_TARGET_DIR", &target_dir)
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        // Erasing Leptos's view types makes the page several times quicker to compile.
        .env("CARGO_ENCODED_RUSTFLAGS", "--cfg\x1ferase_components")
        .status()?;
    ensure!(status.success(), "The page did not build.");
    Ok(target_dir.join(TARGET).join(profile).join("dlqx_ui.wasm"))
}
