//! Finds what would make a table answer wrongly without an error, by reading a few objects with both engines.

use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;
use dlqx_cell::{Cell, source::Object, sql::Table};
use dlqx_model::{
    Error, Filter, Query, Result, TimeRange,
    format::{count, plural},
    time::from_micros,
};

use super::{TableQuery, tasks::Tasks};
use crate::{
    Engine,
    columns::Column,
    scan::segment::{Depth, Segment},
};

const OBJECTS_COMPARED: usize = 5;

impl Engine {
    /// Says what was compared, or what is wrong with the cell's table.
    pub async fn try_table(&self, cell: &Cell, table: &Table) -> Result<String> {
        let query = Query::new(cell.whole_scope()?, Filter::default());
        let table_query = TableQuery::new(self, cell, table, &query, self.without_statuses(cell), Depth::Fields);
        let listing = cell.source.list_newest().await?;
        let (placed, stray): (Vec<_>, Vec<_>) =
            listing.objects.iter().partition(|object| table.hour_of(&object.name).is_some());
        let mut faults = Vec::from_iter(stray.first().map(|object| {
            format!(
                "The table cannot see {}, such as {}. It looks only in folders like {}, from {} on. Check `location`, `layout` and `first_day`.",
                plural(stray.len() as u64, "recent object"),
                cell.source.display_name(&object.name),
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
            faults.extend(
                self.compare(&table_query, object).await.err().map(|error| format!("{}: {error}", object.name)),
            );
        }
        if newest.is_empty() {
            table_query
                .aggregate(table_query.tasks(None), TimeRange::ending_at(table_query.began, TimeDelta::hours(1))?, 3600)
                .await?;
        }
        let compared = plural(newest.len().min(OBJECTS_COMPARED) as u64, "object");
        if !faults.is_empty() {
            return Err(Error::invalid(faults.join("\n")));
        }
        Ok(format!("{} answers, and counts {compared} as a direct read does", table.name))
    }

    async fn compare(&self, table_query: &TableQuery<'_>, object: &Object) -> Result<()> {
        let direct = self.counted(table_query.cell, object).await?;
        let direct: Vec<_> = direct.pieces.iter().map(|piece| Arc::new(Segment::from(piece.clone()))).collect();
        let hour = table_query.table.hour_of(&object.name).expect("it is placed");
        let aggregate =
            table_query.aggregate(Tasks { object: Some(&object.name), ..table_query.tasks(None) }, hour, 3600).await?;
        let expected = tally(&direct, hour);
        let found = tally(aggregate.segments().map(|(_, segment)| segment), hour);
        let [in_object, in_table] = [&expected, &found]
            .map(|tally| tally.iter().filter(|((what, _), _)| *what == "pattern").map(|(_, count)| count).sum::<u64>());
        let fault = if let Some(stray) = direct.iter().find_map(|piece| piece.rows.first())
            && direct.iter().all(|piece| piece.rows_in(hour.widened(table_query.cell.source.filing_margin)).is_empty())
        {
            format!(
                "its tasks died far from its hour, such as at {}. The folders must be in UTC, or `partition_margin` wider.",
                from_micros(stray.dead_at)
            )
        } else if aggregate.records == 0 && in_object > 0 {
            format!(
                "it holds {}, but {} has no row from it. Its projection matches nothing: compare the table with `dlqx ddl`.",
                plural(in_object, "task"),
                table_query.table.name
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

fn tally<'a>(
    segments: impl IntoIterator<Item = &'a Arc<Segment>>,
    hour: TimeRange,
) -> BTreeMap<(&'static str, String), u64> {
    let mut all = BTreeMap::new();
    for segment in segments {
        for row in segment.rows_in(hour) {
            let group = segment.group(row);
            let count = group.map_or(1, |group| group.count);
            let own = [(row.workspace, 1)];
            let mut add = |what, value: String, count| *all.entry((what, value)).or_default() += count;
            add("pattern", segment.signatures[segment.kind(row).signature as usize].key.id.to_string(), count);
            add("event", segment.name(row, Column::EVENT).to_string(), count);
            for &(name, count) in group.map_or(&own[..], |group| &group.workspaces) {
                add("workspace", segment.workspaces[name as usize].text.to_string(), count);
            }
        }
    }
    all
}
