//! Finds what would make a table answer wrongly without an error, by reading a few objects with both engines.

use std::{collections::BTreeMap, sync::Arc};

use dlqx_model::{
    Error, Filter, Query, Result, Scope, TimeRange,
    format::{count, plural},
    time::from_micros,
};

use super::{Inquiry, Table, tasks::Tasks};
use crate::{
    Engine,
    archive::{Object, Partition},
    scan::{
        Cell,
        segment::{Column, Segment},
    },
};

const OBJECTS_COMPARED: usize = 5;

impl Engine {
    /// Nothing for a cell without a table.
    pub async fn try_table(&self, environment: &str, name: &str) -> Option<Result<String>> {
        let cell = self.cell(environment, name).ok()?;
        Some(self.check(environment, cell, cell.archive.table.as_ref()?).await)
    }

    async fn check(&self, environment: &str, cell: &Cell, table: &Table) -> Result<String> {
        let query = Query::new(
            Scope::new(environment.to_owned(), vec![cell.name.to_string()], TimeRange::EVER)?,
            Filter::default(),
        );
        let (inquiry, listing) = (Inquiry::new(self, cell, table, &query), cell.archive.list_newest().await?);
        let (placed, stray): (Vec<_>, Vec<_>) =
            listing.objects.iter().partition(|object| hour_of(table, object).is_some());
        let mut faults = Vec::from_iter(stray.first().map(|object| {
            format!(
                "The table cannot see {}, such as {}. It looks only in folders like {}, from {} on. Check `location`, `layout` and `first_day`.",
                plural(stray.len() as u64, "recent object"),
                cell.archive.display_name(&object.name),
                table.folder_of(object.modified),
                table.first_day
            )
        }));
        // Objects of one writer share their faults, and a writer shows in its objects' extension and depth.
        let writer = |object: &Object| {
            (
                object.name.rsplit_once('.').map(|(_, end)| end.to_owned()).filter(|end| end.len() < 8),
                object.name.matches('/').count(),
            )
        };
        let newest: BTreeMap<_, _> = placed.iter().rev().map(|object| (writer(object), *object)).collect();
        for object in newest.values().take(OBJECTS_COMPARED) {
            faults.extend(self.compare(&inquiry, object).await.err().map(|error| format!("{}: {error}", object.name)));
        }
        if newest.is_empty() {
            inquiry
                .census(inquiry.tasks(None), TimeRange::ending_at(inquiry.began, chrono::TimeDelta::hours(1))?, 3600)
                .await?;
        }
        let compared = plural(newest.len().min(OBJECTS_COMPARED) as u64, "object");
        match faults.is_empty() {
            true => Ok(format!("{} answers, and counts {compared} as a direct read does", table.label())),
            false => Err(Error::invalid(faults.join("\n"))),
        }
    }

    async fn compare(&self, inquiry: &Inquiry<'_>, object: &Object) -> Result<()> {
        let (direct, hour) =
            (self.objects.segment(inquiry.cell, object).await?, hour_of(inquiry.table, object).expect("it is placed"));
        let census = inquiry.census(Tasks { object: Some(&object.name), ..inquiry.tasks(None) }, hour, 3600).await?;
        let (expected, found) = (tally([&direct], hour), tally(census.segments().map(|(_, segment)| segment), hour));
        let [in_object, in_table] = [&expected, &found]
            .map(|tally| tally.iter().filter(|((what, _), _)| *what == "pattern").map(|(_, count)| count).sum::<u64>());
        let fault = if let Some(stray) =
            direct.rows.first().filter(|_| direct.rows_in(hour.widened(inquiry.cell.archive.margin)).is_empty())
        {
            format!(
                "its tasks died far from its hour, such as at {}. The folders must be in UTC, or `partition_margin` wider.",
                from_micros(stray.dead_at)
            )
        } else if census.records == 0 && in_object > 0 {
            format!(
                "it holds {}, but {} has no row from it. Its projection matches nothing: compare the table with `dlqx ddl`.",
                plural(in_object, "task"),
                inquiry.table.label()
            )
        } else if in_table != in_object {
            format!(
                "it holds {}, but SQL counts {}. SQL needs one plain JSON record a line, in UTF-8, and a lowercase .gz on a file that is gzipped.",
                plural(in_object, "task"),
                count(in_table)
            )
        } else if let Some(((what, _), _)) = expected.iter().find(|(key, count)| found.get(key) != Some(count)) {
            format!("SQL gives its tasks another {what}. Map the record's keys in `fields`.")
        } else {
            return Ok(());
        };
        Err(Error::invalid(fault))
    }
}

/// Nothing for an object that the projection does not reach.
fn hour_of(table: &Table, object: &Object) -> Option<TimeRange> {
    let hour = object.name.split('/').fold(Partition::default(), Partition::enter).span()?;
    (object.name.starts_with(&table.folder_of(hour.from())) && hour.from().date_naive() >= table.first_day)
        .then_some(hour)
}

fn tally<'a>(
    segments: impl IntoIterator<Item = &'a Arc<Segment>>,
    hour: TimeRange,
) -> BTreeMap<(&'static str, String), u64> {
    let mut all = BTreeMap::new();
    for segment in segments {
        for row in segment.rows_in(hour) {
            let crowd = segment.crowd(row);
            let (count, own) = (crowd.map_or(1, |crowd| crowd.count), [(row.workspace, 1)]);
            let mut add = |what, value: String, count| *all.entry((what, value)).or_default() += count;
            add("pattern", segment.kind(row).pattern.id.to_string(), count);
            add("event", segment.name(row, Column::Event).to_string(), count);
            for &(name, count) in crowd.map_or(&own[..], |crowd| &crowd.workspaces) {
                add("workspace", segment.workspaces[name as usize].text.to_string(), count);
            }
        }
    }
    all
}
