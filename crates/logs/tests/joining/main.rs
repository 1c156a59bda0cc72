//! Logs as the usual libraries write them, and which of their records a task gets.

mod formats;
mod matching;

use dlqx_cell::source::{Findings, Sought};
use dlqx_logs::{Matches, Search, Zone};
use dlqx_model::Time;
use dlqx_records::FoundError;

const ID: &str = "9f8b6c1e-3a5d-4e7f-8a21-0c4d5e6f7a8b";

fn at(time: &str) -> Time {
    format!("2026-12-01T{time}Z").parse().unwrap()
}

/// First seen at half past ten.
fn task(ids: &[&str]) -> Sought {
    Sought {
        task: ids[0].to_owned(),
        ids: ids.iter().map(ToString::to_string).collect(),
        indirect_ids: Vec::new(),
        is_wanted: true,
        first_known: at("09:00:00"),
        not_before: None,
        not_after: at("10:30:00"),
    }
}

fn search(tasks: &[Sought], id_fields: &[&str], log: impl AsRef<[u8]>) -> Findings {
    let id_fields: Vec<_> = id_fields.iter().map(ToString::to_string).collect();
    let mut matches = Matches::default();
    let search = Search::new(tasks.into(), &id_fields, Zone::Utc).unwrap();
    search.read_file("log", log.as_ref(), &mut matches).unwrap();
    let mut findings = matches.finish();
    findings.errors.sort_by_key(|(index, _)| *index);
    findings
}

/// Of the one task, for whose id `ID` stands in the log.
fn error_in(log: &str) -> Option<FoundError> {
    search(&[task(&[ID])], &[], log.replace("ID", ID)).errors.pop().map(|(_, error)| error)
}
