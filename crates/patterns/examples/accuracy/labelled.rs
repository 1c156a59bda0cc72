//! Reads labelled errors and scores the patterns that they get.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use dlqx_model::{Class, Outline};
use dlqx_patterns::{ErrorText, Explanation, PatternId, PatternKey, Rules, Ruling, lookalikes};
use flate2::read::MultiGzDecoder;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Row = HashMap<String, String>;

pub struct Labelled {
    pub cause: String,
    /// Empty where the set has no classes.
    pub class: String,
    pub key: PatternKey,
    pub p1: PatternId,
    pub outline: Option<Outline>,
}

/// Each `NAME.jsonl.gz` with its `NAME.labels.csv`, and each `NAME.csv.gz` of labels and messages, at any depth.
pub fn sets(folder: &Path) -> Result<Vec<(PathBuf, Vec<Labelled>)>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    let mut sets = Vec::new();
    for path in paths {
        let name = path.display().to_string();
        if path.is_dir() {
            sets.extend(self::sets(&path)?);
        } else if let Some(stem) = name.strip_suffix(".labels.csv") {
            sets.push((stem.into(), tasks(format!("{stem}.jsonl.gz").as_ref(), &name)?));
        } else if let Some(stem) = name.strip_suffix(".csv.gz") {
            let rows: Vec<Row> = csv::Reader::from_reader(MultiGzDecoder::new(File::open(&path)?))
                .deserialize()
                .collect::<csv::Result<_>>()?;
            sets.push((stem.into(), rows.iter().map(|row| labelled(row, "", &row["message"], "")).collect()));
        }
    }
    Ok(sets)
}

fn tasks(path: &Path, labels: &str) -> Result<Vec<Labelled>> {
    let rows: Vec<Row> = csv::Reader::from_path(labels)?.deserialize().collect::<csv::Result<_>>()?;
    let by_id: HashMap<_, _> = rows.iter().map(|row| (row["id"].as_str(), row)).collect();
    let read = |line: std::io::Result<String>| {
        let task: serde_json::Value = serde_json::from_str(&line?)?;
        let field = |name: &str| task[name].as_str().unwrap_or_default();
        let row = by_id.get(field("id")).ok_or_else(|| format!("{labels} has no label for {}", field("id")))?;
        Ok(labelled(row, field("error_type"), field("error_message"), field("stack")))
    };
    BufReader::new(MultiGzDecoder::new(File::open(path)?)).lines().map(read).collect()
}

fn labelled(row: &Row, error_type: &str, message: &str, stack: &str) -> Labelled {
    let error = ErrorText { error_type, message, stack };
    let Explanation { key, outline, .. } = Rules::default().explain(error);
    let p1 = Rules::default().p1_id(error, &Ruling::default());
    Labelled { cause: row["label"].clone(), class: row.get("class").cloned().unwrap_or_default(), key, p1, outline }
}

/// Accepts every suggested merge. Returns how many there were, and how many of them joined different causes.
pub fn merge_as_suggested(set: &mut [Labelled]) -> (usize, usize) {
    let mut patterns: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, task) in set.iter().enumerate().filter(|(_, task)| task.outline.is_some()) {
        patterns.entry(task.key.id).or_default().push(index);
    }
    let mut patterns = Vec::from_iter(patterns.into_values());
    patterns.sort_by_key(|tasks| Reverse(tasks.len()));
    let groups = lookalikes(&Vec::from_iter(patterns.iter().filter_map(|tasks| set[tasks[0]].outline.as_ref())));
    let mut wrong = 0;
    for group in &groups {
        let tasks = Vec::from_iter(group.iter().flat_map(|pattern| patterns[*pattern].iter().copied()));
        wrong += usize::from(tasks.iter().any(|task| set[*task].cause != set[tasks[0]].cause));
        for task in &tasks {
            set[*task].key = set[tasks[0]].key;
        }
    }
    (groups.len(), wrong)
}

/// The records whose pattern does not hold exactly the records of their cause.
pub fn misgrouped(set: &[Labelled]) -> Vec<&Labelled> {
    let pairs: HashSet<_> = set.iter().map(|task| (&task.cause, task.key.id)).collect();
    let clashes = |(cause, id): &&(&String, _)| pairs.iter().any(|other| (other.0 == *cause) != (other.1 == *id));
    let wrong: HashSet<_> = pairs.iter().filter(clashes).map(|(cause, _)| *cause).collect();
    set.iter().filter(|task| wrong.contains(&task.cause)).collect()
}

/// Of the records that are labelled transient or permanent, the shares that get that class and the opposite one.
pub fn class_shares(set: &[Labelled]) -> Option<[f64; 2]> {
    let classed: Vec<_> = set.iter().filter(|task| matches!(&*task.class, "transient" | "permanent")).collect();
    let right = classed.iter().filter(|task| task.key.class.key() == task.class).count();
    let unknown = classed.iter().filter(|task| task.key.class == Class::Unknown).count();
    (!classed.is_empty())
        .then(|| [right, classed.len() - right - unknown].map(|count| count as f64 / classed.len() as f64))
}
