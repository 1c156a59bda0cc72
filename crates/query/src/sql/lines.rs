//! The statements that fetch whole lines, aimed by what a census found.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use dlqx_connectors::sql::Row;
use dlqx_model::{Error, Facet, Filter, Narrowing, Result, TimeRange, time::from_micros};

use super::{Contrast, census::Segments, list};
use crate::scan::{builder::Reader, filter::Steps, segment::Part};

/// Beyond this, a statement names the first and the last of the times.
const TIMES_NAMED: usize = 1000;
/// Under a status filter, suspects are sampled in so many shares, since an unknown part of them matches.
const SHARES: u32 = 16;

/// Where a filter's tasks are.
pub struct Aim {
    /// A condition on the two keys.
    keys: String,
    /// How many of the matching crowds' tasks died in each bucket.
    buckets: BTreeMap<i64, u64>,
    bucket_micros: i64,
    /// When each matching suspect died, oldest first.
    suspects: Vec<i64>,
    filters_by_status: bool,
    range: TimeRange,
}

impl Aim {
    /// `stand_ins` are those of the census of `range`.
    pub fn new(stand_ins: &Part, filter: &Filter, range: TimeRange, bucket_seconds: i64) -> Result<Self> {
        let (steps, segment) = (Steps::new(filter)?, &stand_ins.segment);
        let (mut matcher, mut keys) = (steps.on(stand_ins), [BTreeSet::new(), BTreeSet::new()]);
        let (mut buckets, mut suspects) = (BTreeMap::new(), Vec::new());
        for row in segment.rows.iter().filter(|row| matcher.matches(row)) {
            let stand_in = &segment.stand_ins[segment.details(row).offset as usize];
            keys.iter_mut().zip(stand_in.keys).for_each(|(all, key)| _ = all.insert(key));
            match &stand_in.crowd {
                Some(crowd) => {
                    crowd.buckets.iter().for_each(|&(start, count)| *buckets.entry(start).or_default() += count)
                }
                None => suspects.push(row.dead_at),
            }
        }
        let has = |facets: &[Facet]| {
            filter.0.iter().any(|step| matches!(step, Narrowing::Facet { facet, .. } if facets.contains(facet)))
        };
        let has_prefix = filter.0.iter().any(|step| matches!(step, Narrowing::EventPrefix { .. }));
        let is_narrowed = [
            has(&[Facet::Pattern, Facet::Class, Facet::ErrorType]),
            has_prefix || has(&[Facet::Event, Facet::TaskGroup]),
        ];
        let condition = |((column, keys), is_narrowed): ((&str, BTreeSet<i64>), bool)| match is_narrowed {
            _ if keys.is_empty() => "false".to_owned(),
            true => format!("{column} IN ({})", list(keys)),
            false => "true".to_owned(),
        };
        let conditions = ["error_key", "event_key"].into_iter().zip(keys).zip(is_narrowed).map(condition);
        let (keys, bucket_micros) = (Vec::from_iter(conditions).join(" AND "), bucket_seconds * 1_000_000);
        Ok(Self { keys, buckets, bucket_micros, suspects, filters_by_status: has(&[Facet::Status]), range })
    }

    /// The time to scan, and the rest of the statement. Nothing when there is no task to fetch.
    /// Singles and odd lines are left out, since the census has them.
    pub fn newest(&self, until: Option<i64>, limit: Option<usize>) -> Option<(TimeRange, String)> {
        let (until, wanted) = (until.unwrap_or(i64::MAX), limit.unwrap_or(usize::MAX));
        let (mut times, mut found) = (Vec::new(), 0);
        for (&start, &count) in self.buckets.range(..=until).rev() {
            let end = start + self.bucket_micros;
            times.extend([start, (end - 1).min(until)]);
            // An unknown part of the cursor's own bucket lies before it.
            found += if end <= until { count as usize } else { 0 };
            if found >= wanted {
                break;
            }
        }
        let in_crowd = between(&times);
        let [before, through] =
            [until, until.saturating_add(1)].map(|time| self.suspects.partition_point(|at| *at < time));
        let suspects = &self.suspects[before.saturating_sub(wanted)..through];
        let in_suspects = match suspects.len() {
            1..=TIMES_NAMED => format!("\"at\" IN ({})", list(suspects.iter().copied())),
            _ => between(suspects),
        };
        times.extend(suspects.first().into_iter().chain(suspects.last()));
        let (first, last) = (from_micros(*times.iter().min()?), from_micros(times.iter().max()? + 1));
        let window = TimeRange::new(first.max(self.range.from()), last.min(self.range.to())).ok()?;

        let matching = format!(
            "FROM tasks WHERE passed AND NOT single AND {} AND if(suspect, {in_suspects}, {in_crowd})",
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
        Some((window, format!("SELECT object, line, CAST(count(*) AS varchar) {from} GROUP BY object, line")))
    }

    /// One line more than each sample holds, which shows that it is partial. What the census has whole is left out.
    pub fn samples(&self, size: usize, contrast: Option<Contrast>) -> String {
        let (by_status, inside, has_crowds) = (self.filters_by_status, self.range.micros(), !self.buckets.is_empty());
        let is_inside = format!("\"at\" >= {} AND \"at\" < {}", inside.start, inside.end);
        let matching = format!("({is_inside} AND passed AND {} AND (suspect OR {has_crowds}))", self.keys);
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

fn between(times: &[i64]) -> String {
    let ends = times.iter().min().zip(times.iter().max());
    ends.map_or("false".to_owned(), |(first, last)| format!("\"at\" BETWEEN {first} AND {last}"))
}

/// Each line comes with its object and the number of its copies there.
pub fn by_object(reader: &Reader, mut lines: Vec<(String, String, u64)>) -> Segments {
    lines.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let segment = |lines: &[(String, String, u64)]| {
        let mut builder = reader.begin(&lines[0].0);
        for (_, line, copies) in lines {
            (0..*copies).for_each(|_| builder.add_line(line.as_bytes()));
        }
        (lines[0].0.as_str().into(), Arc::new(builder.finish()))
    };
    lines.chunk_by(|a, b| a.0 == b.0).map(segment).collect()
}

/// No statement of ours gives NULL a meaning that empty text could have too.
pub fn columns<const N: usize>(row: Row) -> Result<[String; N]> {
    let row = <[Option<String>; N]>::try_from(row).map_err(|row| unexpected(format!("{} columns", row.len())))?;
    Ok(row.map(Option::unwrap_or_default))
}

pub fn unexpected(what: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("The SQL engine's answer is not the one that was asked for ({what})."))
}
