use anyhow::{Result, ensure};
use dlqx_model::format::plural;
use dlqx_server::{Config, Explorer};

use crate::{
    arguments::Doctor,
    terminal::{self, line},
};

pub async fn run(Doctor { source, config, json, errors }: Doctor) -> Result<()> {
    let mut config = match config {
        Some(path) => Config::load(&path)?,
        None => Config::for_source(&source.unwrap_or_default(), None, None)?,
    };
    errors.add_to(&mut config)?;
    // An answer from the cache would not show that an object can be read.
    config.turn_disk_cache_off();
    let all = Explorer::new(config)?.diagnose().await;
    for (index, found) in all.iter().enumerate() {
        if json {
            terminal::json_line(found)?;
            continue;
        }
        if index > 0 && (&found.environment, &found.cell) != (&all[index - 1].environment, &all[index - 1].cell) {
            line("")?;
            line(format!("{} in {}", found.cell, found.environment))?;
        }
        let mut heading = format!("{:>6}  {:8}", if found.ok { "ok" } else { "FAILED" }, found.check);
        found.detail.lines().try_for_each(|text| line(format!("{:16} {text}", std::mem::take(&mut heading))))?;
    }
    let failed = all.iter().filter(|found| !found.ok).count();
    ensure!(failed == 0, "{} failed.", plural(failed as u64, "check"));
    Ok(())
}
