//! Scores the built-in rules on a folder of labelled errors. With `--causes`, it names those that are split or merged.

mod labelled;

use std::collections::{BTreeMap, HashSet};

fn main() -> labelled::Result<()> {
    let folder = std::env::args().nth(1).ok_or("usage: accuracy FOLDER [--causes]")?;
    let mut of_messages = Vec::new();
    println!(
        "{:<14} {:>7} {:>6} {:>8} {:>8} {:>11} {:>8}",
        "set", "records", "causes", "patterns", "accuracy", "right class", "opposite"
    );
    for (path, set) in labelled::sets(folder.as_ref())? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let wrong = labelled::misgrouped(&set);
        let accuracy = 1.0 - wrong.len() as f64 / set.len() as f64;
        let causes = HashSet::<_>::from_iter(set.iter().map(|task| &task.cause)).len();
        let patterns = HashSet::<_>::from_iter(set.iter().map(|task| task.key.id)).len();
        let classes = labelled::class_shares(&set).map(|[right, opposite]| format!(" {right:>11.3} {opposite:>8.3}"));
        of_messages.extend(classes.is_none().then_some(accuracy));
        println!(
            "{name:<14} {:>7} {causes:>6} {patterns:>8} {accuracy:>8.3}{}",
            set.len(),
            classes.unwrap_or_default()
        );
        if std::env::args().any(|argument| argument == "--causes") {
            let mut by_cause: BTreeMap<_, BTreeMap<_, u32>> = BTreeMap::new();
            for task in wrong.iter() {
                *by_cause.entry(&task.cause).or_default().entry(task.key.id.to_string()).or_default() += 1;
            }
            for (cause, patterns) in by_cause.iter() {
                println!("    {cause}: {patterns:?}");
            }
        }
    }
    if !of_messages.is_empty() {
        println!("mean of the sets without classes: {:.3}", of_messages.iter().sum::<f64>() / of_messages.len() as f64);
    }
    Ok(())
}
