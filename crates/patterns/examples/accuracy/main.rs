//! Scores the built-in rules on a folder of labelled errors. With `--causes`, it names those that are split or merged.

mod labelled;

use std::collections::{BTreeMap, HashSet};

use labelled::Labelled;

fn main() -> labelled::Result<()> {
    let folder = std::env::args().nth(1).ok_or("usage: accuracy FOLDER [--causes]")?;
    let mut of_messages = Vec::new();
    println!("set            records causes patterns accuracy suggested wrong merged     p1 right class opposite");
    for (path, mut set) in labelled::sets(folder.as_ref())? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let records = set.len();
        let causes = HashSet::<_>::from_iter(set.iter().map(|task| &task.cause)).len();
        let patterns = HashSet::<_>::from_iter(set.iter().map(|task| task.key.id)).len();
        let classes = labelled::class_shares(&set).map(|[right, opposite]| format!(" {right:>11.3} {opposite:>8.3}"));
        let unmerged = accuracy(&set);
        let faults = describe_faults(&set);
        let (suggested, wrong) = labelled::merge_as_suggested(&mut set);
        let merged = accuracy(&set);
        for task in &mut set {
            task.key.id = task.p1;
        }
        of_messages.extend(classes.is_none().then_some(unmerged));
        println!(
            "{name:<14} {records:>7} {causes:>6} {patterns:>8} {unmerged:>8.3} {suggested:>9} {wrong:>5} {merged:>6.3} {:>6.3}{}",
            accuracy(&set),
            classes.unwrap_or_default()
        );
        if std::env::args().any(|argument| argument == "--causes") {
            print!("{faults}");
        }
    }
    if !of_messages.is_empty() {
        println!("mean of the sets without classes: {:.3}", of_messages.iter().sum::<f64>() / of_messages.len() as f64);
    }
    Ok(())
}

fn accuracy(set: &[Labelled]) -> f64 {
    1.0 - labelled::misgrouped(set).len() as f64 / set.len() as f64
}

fn describe_faults(set: &[Labelled]) -> String {
    let mut counts: BTreeMap<_, u32> = BTreeMap::new();
    for task in labelled::misgrouped(set) {
        let outline = task.outline.as_ref().map(|outline| format!("{} [{}]", outline.describe(), outline.codes));
        *counts.entry((&task.cause, task.key.id, outline.unwrap_or_default())).or_default() += 1;
    }
    counts.iter().map(|((cause, id, outline), count)| format!("    {cause}: {count} in {id}, {outline}\n")).collect()
}
