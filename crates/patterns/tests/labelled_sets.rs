#[path = "../examples/accuracy/labelled.rs"]
mod labelled;

use std::collections::BTreeMap;

const TESTDATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata");

#[test]
fn each_set_keeps_its_accuracy_and_its_classes() {
    let floors = [("jobs-aside", 0.88, 0.8), ("jobs", 0.97, 0.9), ("libraries", 1.0, 0.9), ("stacks", 1.0, 0.9)];
    let sets = labelled::sets(TESTDATA.as_ref()).unwrap();
    assert_eq!(sets.len(), floors.len());
    for ((path, mut set), (name, least_grouped, least_classed)) in sets.into_iter().zip(floors) {
        assert!(path.ends_with(name), "{path:?}");
        let grouped = 1.0 - labelled::misgrouped(&set).len() as f64 / set.len() as f64;
        let [right, opposite] = labelled::class_shares(&set).unwrap();
        assert!(grouped >= least_grouped && right >= least_classed, "{name}: {grouped} grouped, {right} classed");
        assert_eq!((opposite, labelled::merge_as_suggested(&mut set).1), (0.0, 0), "{name}");
    }
}

/// Ids are in people's links and journals. Lines may be added for new records, but a released id never moves.
#[test]
fn no_id_of_a_labelled_record_has_moved() {
    let mut counts: BTreeMap<String, u32> = BTreeMap::new();
    for (path, set) in labelled::sets(TESTDATA.as_ref()).unwrap() {
        let name = path.file_name().unwrap().to_string_lossy();
        for task in set {
            *counts.entry(format!("{name},{},{},{}", task.cause, task.p1, task.key.id)).or_default() += 1;
        }
    }
    let lines: String = counts.iter().map(|(line, tasks)| format!("{line},{tasks}\n")).collect();
    let found = format!("set,cause,p1,p2,tasks\n{lines}");
    let path = format!("{TESTDATA}/pattern-ids.csv");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, &found).unwrap();
    }
    let pinned = std::fs::read_to_string(path).unwrap();
    assert!(pinned == found, "moved: {:?}", Vec::from_iter(pinned.lines().filter(|line| !found.contains(line))));
}
