//! The statements that fetch whole lines, aimed by what an aggregate found.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use dlqx_cell::sql::Row;
use dlqx_model::{Error, Facet, Filter, Narrowing, Result, TimeRange, time::from_micros};

use super::{Contrast, aggregate::Segments, list, tasks::DecidedBy};
use crate::scan::{builder::Reader, filter::Steps, part::Part};

/// Beyond this, a statement names the first and the last of the times.
const TIMES_NAMED: usize = 1000;
/// Under a status filter, suspects are sampled in so many shares, since an unknown part of them matches.
const SHARES: u32 = 16;

/// A statement for whole lines: the time to scan, and what follows the relation `tasks`.
pub struct Fetch {
    pub window: TimeRange,
    pub select: String,
}

pub struct Line {
    pub object: String,
    pub text: String,
    /// How often it stands in that object.
    pub copies: u64,
}

/// Where a filter's tasks are.
pub struct LineSelector {
    /// A condition on the two keys.
    keys: String,
    /// How many of the matching groups' tasks died in each bucket.
    buckets: BTreeMap<i64, u64>,
    bucket_micros: i64,
    /// When each matching suspect died, oldest first.
    suspects: Vec<i64>,
    filters_by_status: bool,
    range: TimeRange,
}

impl LineSelector {
    /// `representatives` are those of the aggregate of `range`.
    pub fn new(representatives: &Part, filter: &Filter, range: TimeRange, bucket_seconds: i64) -> Result<Self> {
        let steps = Steps::new(filter)?;
        let segment = &representatives.segment;
        let mut matcher = steps.on(representatives);
        let mut error_keys = BTreeSet::new();
        let mut facet_keys = BTreeSet::new();
        let mut buckets = BTreeMap::new();
        let mut suspects = Vec::new();
        for row in segment.rows.iter().filter(|row| matcher.matches(row)) {
            let representative = &segment.representatives[segment.details(row).offset as usize];
            error_keys.insert(representative.keys.error);
            facet_keys.insert(representative.keys.facets);
            match &representative.group {
                Some(group) => {
                    for &(start, count) in group.buckets.iter() {
                        *buckets.entry(start).or_default() += count;
                    }
                }
                None => suspects.push(row.dead_at),
            }
        }
        let keys = format!(
            "{} AND {}",
            key_condition("error_key", error_keys, narrows(filter, DecidedBy::ErrorKey)),
            key_condition("facet_key", facet_keys, narrows(filter, DecidedBy::FacetKey)),
        );
        let filters_by_status = filter.narrows_by(Facet::Status);
        Ok(Self { keys, buckets, bucket_micros: bucket_seconds * 1_000_000, suspects, filters_by_status, range })
    }

    /// Fetches the newest lines, if there is any task to fetch.
    /// Singles and odd lines are left out, since the aggregate has them.
    pub fn newest(&self, until: Option<i64>, limit: Option<usize>) -> Option<Fetch> {
        let until = until.unwrap_or(i64::MAX);
        let wanted = limit.unwrap_or(usize::MAX);
        let mut times = Vec::new();
        let mut found = 0;
        for (&start, &count) in self.buckets.range(..=until).rev() {
            let end = start + self.bucket_micros;
            times.extend([start, (end - 1).min(until)]);
            // An unknown part of the cursor's own bucket lies before it.
            found += if end <= until { count as usize } else { 0 };
            if found >= wanted {
                break;
            }
        }
        let in_group = between(&times);
        let [before, through] =
            [until, until.saturating_add(1)].map(|time| self.suspects.partition_point(|at| *at < time));
        let suspects = &self.suspects[before.saturating_sub(wanted)..through];
        let in_suspects = match suspects.len() {
            1..=TIMES_NAMED => format!("\"at\" IN ({})", list(suspects.iter().copied())),
            _ => between(suspects),
        };
        times.extend(suspects.first().into_iter().chain(suspects.last()));
        let first = from_micros(*times.iter().min()?);
        let last = from_micros(times.iter().max()? + 1);
        let window = TimeRange::new(first.max(self.range.from()), last.min(self.range.to())).ok()?;

        let matching = format!(
            "FROM tasks WHERE passed AND NOT single AND {} AND if(suspect, {in_suspects}, {in_group})",
            self.keys
        );
        let from = match limit {
            None => matching,
            // The suspects, and the tasks at the cursor's instant, all rank first.
            Some(limit) => format!(
                "FROM (SELECT object, line, rank() OVER (PARTITION BY suspect OR \"at\" = {until} \
                 ORDER BY if(suspect OR \"at\" = {until}, 0, \"at\") DESC) AS place {matching}) WHERE place <= {limit}"
            ),
        };
        Some(Fetch {
            window,
            select: format!("SELECT object, line, CAST(count(*) AS varchar) {from} GROUP BY object, line"),
        })
    }

    /// One line more than each sample holds, which shows that it is partial. What the aggregate has whole is left out.
    pub fn samples(&self, size: usize, contrast: Option<Contrast>) -> String {
        let by_status = self.filters_by_status;
        let inside = self.range.micros();
        let has_groups = !self.buckets.is_empty();
        let is_inside = format!("\"at\" >= {} AND \"at\" < {}", inside.start, inside.end);
        let matching = format!("({is_inside} AND passed AND {} AND (suspect OR {has_groups}))", self.keys);
        let (hour, size_of_others) = match contrast.and_then(|contrast| Some((contrast.selection?.micros(), contrast)))
        {
            Some((time, contrast)) => (
                format!(
                    "CASE WHEN \"at\" >= {1} THEN 1 + (\"at\" - {1}) / 3600000000 WHEN \"at\" < {0} THEN -1 - ({0} - \"at\" - 1) / 3600000000 ELSE 0 END",
                    time.start, time.end
                ),
                contrast.size_of_an_hour,
            ),
            None => ("0".to_owned(), size),
        };
        let wanted = if contrast.is_some() { "true" } else { "may_match" };
        // Not `min_by` with a count, which garbles long values in Trino 434.
        format!(
            "SELECT object, line, CAST(count(*) AS varchar) FROM (
  SELECT object, line, may_match, row_number() OVER (PARTITION BY may_match, hour_number, share ORDER BY digest) AS place FROM (
    SELECT object, line, digest, {hour} AS hour_number, {matching} AS may_match,
      if({is_inside} AND suspect AND {by_status}, bitwise_and(from_big_endian_64(digest), {})) AS share
    FROM tasks WHERE \"at\" IS NOT NULL AND NOT ({is_inside} AND single)
  ) WHERE {wanted}
) WHERE place <= {size} + 1 AND (may_match OR place <= {size_of_others} + 1) GROUP BY object, line",
            SHARES - 1
        )
    }
}

/// Whether any of the filter's steps is decided by this key.
fn narrows(filter: &Filter, key: DecidedBy) -> bool {
    filter.0.iter().any(|step| match step {
        Narrowing::Facet { facet, .. } => DecidedBy::of(*facet) == key,
        Narrowing::EventPrefix { .. } => DecidedBy::of(Facet::Event) == key,
        Narrowing::Where { .. } => key == DecidedBy::FacetKey,
        Narrowing::Died(_) | Narrowing::Text { .. } | Narrowing::Payload { .. } | Narrowing::Ids { .. } => false,
    })
}

fn key_condition(column: &str, matching: BTreeSet<i64>, is_narrowed: bool) -> String {
    if matching.is_empty() {
        "false".to_owned()
    } else if is_narrowed {
        format!("{column} IN ({})", list(matching))
    } else {
        "true".to_owned()
    }
}

fn between(times: &[i64]) -> String {
    let ends = times.iter().min().zip(times.iter().max());
    ends.map_or("false".to_owned(), |(first, last)| format!("\"at\" BETWEEN {first} AND {last}"))
}

pub fn by_object(reader: &Reader, mut lines: Vec<Line>) -> Segments {
    lines.sort_unstable_by(|a, b| a.object.cmp(&b.object));
    let segment = |lines: &[Line]| {
        let object = lines[0].object.as_str();
        let mut builder = reader.begin(object);
        for line in lines {
            for _ in 0..line.copies {
                builder.add_line(line.text.as_bytes());
            }
        }
        (object.into(), Arc::new(builder.finish()))
    };
    lines.chunk_by(|a, b| a.object == b.object).map(segment).collect()
}

/// No statement of ours gives NULL a meaning that empty text could have too.
pub fn columns<const N: usize>(row: Row) -> Result<[String; N]> {
    let row = <[Option<String>; N]>::try_from(row).map_err(|row| unexpected(format!("{} columns", row.len())))?;
    Ok(row.map(Option::unwrap_or_default))
}

pub fn unexpected(what: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("The SQL engine's answer is not the one that was asked for ({what})."))
}
