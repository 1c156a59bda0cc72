//! What a pass and the count of open tasks leave unread, and what makes them read it after all.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use dlqx_collect::{count_open_tasks, earliest_filing};

use super::*;

impl Rig {
    /// Any pass that reads the whole archive now fails.
    fn damage_ledger(&self) {
        let ledger = self.folder.path().join("archive/_queue");
        fs::create_dir_all(&ledger).unwrap();
        fs::write(ledger.join("damaged.jsonl"), "{").unwrap();
    }

    async fn with_another_journal(&self) -> Collector {
        let journal = Journal::open(&Location::Sqlite(self.folder.path().join("other.db"))).await.unwrap();
        Collector { journal, ..self.collector.clone() }
    }

    async fn open_tasks(&self) -> u64 {
        let Collector { engine, journal, clock, .. } = &self.collector;
        count_open_tasks(engine, Some(journal), &self.cell, clock.now()).await.unwrap().0
    }
}

fn files_under(folder: &Path) -> BTreeMap<PathBuf, SystemTime> {
    let of_entry = |path: PathBuf| match path.is_dir() {
        true => files_under(&path),
        false => BTreeMap::from([(path.clone(), path.metadata().unwrap().modified().unwrap())]),
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| of_entry(entry.unwrap().path())).collect()
}

#[tokio::test]
async fn moves_of_new_messages_neither_read_the_archive_nor_change_what_it_holds() {
    let rig = Rig::holding(&["first"], false).await;
    rig.pass(Move).await;
    rig.damage_ledger();
    let before = files_under(&rig.folder.path().join("archive"));
    // More than one folder of marks holds.
    for number in 0..105 {
        rig.queue.put(&format!("message {number}"));
        let moved = rig.pass(Move).await;
        assert_eq!((moved.added, moved.removed, moved.incomplete), (1, 1, None));
    }
    let after = files_under(&rig.folder.path().join("archive"));
    assert!(before.iter().all(|(path, modified)| after.get(path) == Some(modified)));

    rig.queue.put("first");
    assert!(rig.pass(Move).await.incomplete.unwrap().contains("is damaged"));
    assert_eq!(rig.queue.bodies(), ["first"]);
}

#[tokio::test]
async fn a_message_like_an_earlier_one_gets_the_next_number() {
    let rig = Rig::holding(&["same"], false).await;
    rig.pass(Move).await;
    rig.queue.put("same");
    rig.pass(Move).await;
    assert_eq!(Vec::from_iter(rig.archived().await.into_iter().map(|(id, _)| id)), ["same.1", "same.2"]);
}

#[tokio::test]
async fn what_another_journal_has_copied_is_not_archived_twice() {
    let rig = Rig::holding(&["first"], true).await;
    rig.pass(Move).await;
    rig.queue.put("second");
    rig.with_another_journal().await.run(&rig.cell, Copy, None).await.unwrap();
    assert_eq!(rig.open_tasks().await, 2);
    let moved = rig.pass(Move).await;
    assert_eq!((moved.added, moved.removed), (0, 1));
}

#[tokio::test]
async fn a_pass_of_a_release_that_leaves_no_mark_ends_the_checkpoint() {
    let rig = Rig::holding(&["first"], true).await;
    rig.pass(Move).await;
    rig.damage_ledger();
    let collect = rig.cell.source.abilities.collect.as_ref().unwrap();
    collect.archive.put("_owner/queue", collect.queue.name().into()).await.unwrap();
    rig.queue.put("second");
    assert!(rig.collector.run(&rig.cell, Move, None).await.unwrap_err().message.contains("is damaged"));
}

#[tokio::test]
async fn a_message_stays_archived_though_the_archive_was_emptied_under_the_checkpoint() {
    let rig = Rig::holding(&["only"], true).await;
    rig.queue.state().refuses_removal = true;
    rig.pass(Move).await;
    fs::remove_dir_all(rig.folder.path().join("archive/dt=2026-03-01")).unwrap();
    rig.queue.state().refuses_removal = false;
    assert_eq!((rig.pass(Move).await.added, rig.archived().await.len()), (1, 1));
}

#[tokio::test]
async fn a_day_is_counted_again_when_it_is_written_to_or_its_count_is_old() {
    let rig = Rig::holding(&["old"], true).await;
    rig.pass(Move).await;
    assert_eq!(rig.open_tasks().await, 1);
    rig.queue.put("as old");
    rig.pass(Move).await;
    rig.queue.state().now += TimeDelta::days(30);
    assert_eq!(rig.open_tasks().await, 2);

    fs::remove_dir_all(rig.folder.path().join("archive/dt=2026-03-01")).unwrap();
    rig.queue.put("new");
    rig.pass(Move).await;
    assert_eq!(rig.open_tasks().await, 3);
    rig.queue.state().now += TimeDelta::days(1);
    assert_eq!(rig.open_tasks().await, 1);
}

#[tokio::test]
async fn a_look_for_recent_deaths_goes_back_only_to_the_days_that_were_written_lately() {
    let rig = Rig::holding(&["only"], true).await;
    rig.pass(Move).await;
    let earliest = async |from| earliest_filing(&rig.collector.journal, &rig.cell, from).await.unwrap();
    assert_eq!(earliest(time("11:00:00")).await, time("00:00:00"));
    assert_eq!(earliest(time("18:00:00")).await, time("18:00:00"));
}
