use anyhow::Result;
use dlqx_server::{Config, Explorer};

use crate::{arguments::Ddl, terminal};

pub fn run(Ddl { config, env, cell: cells }: Ddl) -> Result<()> {
    let explorer = Explorer::new(Config::load(&config)?)?;
    let statements = cells.iter().map(|cell| explorer.ddl(&env, cell)).collect::<Result<Vec<_>, _>>()?;
    // Trino's HTTP interface refuses a semicolon at the end.
    Ok(terminal::file(&(statements.join(";\n\n") + "\n"))?)
}
