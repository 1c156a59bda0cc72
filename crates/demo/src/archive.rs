//! Writes dead tasks as a delivery stream would: gzipped JSON Lines, one new object per cell and hour.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::Path,
};

use chrono::Utc;
use flate2::{Compression, write::GzEncoder};

use crate::{CELLS, task::Task};

pub fn append(root: &Path, tasks: &[Task]) -> io::Result<()> {
    let mut partitions: BTreeMap<String, Vec<&Task>> = BTreeMap::new();
    for task in tasks {
        let partition = format!("{}/{}", CELLS[task.cell], task.dead_at.format("dt=%F/hour=%H"));
        partitions.entry(partition).or_default().push(task);
    }
    let name = format!("part-{}.jsonl.gz", Utc::now().timestamp_micros());
    for (partition, tasks) in partitions {
        let lines: String = tasks.iter().map(|task| task.record().to_string() + "\n").collect();
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(lines.as_bytes())?;
        let folder = root.join(partition);
        fs::create_dir_all(&folder)?;
        // Hidden until it is whole, so that no reader meets half an object.
        fs::write(folder.join(".writing"), gzip.finish()?)?;
        fs::rename(folder.join(".writing"), folder.join(&name))?;
    }
    Ok(())
}
