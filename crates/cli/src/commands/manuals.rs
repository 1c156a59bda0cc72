//! Completions and man pages, made from the same flags as `--help`.

use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{arguments::Cli, terminal};

pub fn completions(shell: Shell) -> Result<()> {
    // Not straight to the pipe: it panics if that is closed.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "dlqx", &mut script);
    Ok(terminal::file(&String::from_utf8(script)?)?)
}

pub fn man(folder: &Path) -> Result<()> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.with_context(|| format!("Cannot write to {}", folder.display()))
}
