//! One scan that accounts for every line of a range.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Utc;
use dlqx_cell::{
    CellId, on_cpu,
    sql::{Row, Statement},
};
use dlqx_model::{Error, ErrorKind, Result, Time, TimeRange, format::plural};
use quick_cache::{Weighter, sync::Cache};
use serde::de::DeserializeOwned;

use super::{
    TableQuery,
    lines::{self, Line},
    tasks::Tasks,
};
use crate::{
    Group,
    group::GroupKeys,
    scan::{
        builder::{Reader, Suspect},
        cache::bounded,
        segment::{Depth, Segment},
    },
};

/// Of each object. Athena's rows hold 32 MB.
const ODD_LINES: usize = 200;
const LONGEST_ODD_LINE: usize = 100_000;
/// Of the engine's answer, which is held whole.
const MOST_BYTES: usize = 1 << 30;

pub(crate) type Segments = Vec<(Arc<str>, Arc<Segment>)>;

pub(crate) struct Aggregate {
    pub made_at: Time,
    pub records: u64,
    /// The groups, and the suspects one by one.
    pub representatives: Arc<Segment>,
    whole_lines: Segments,
}

impl Aggregate {
    /// Each with its object's name.
    pub fn segments(&self) -> impl Iterator<Item = (&str, &Arc<Segment>)> {
        self.whole_lines().chain([("", &self.representatives)])
    }

    /// The singles and the odd lines.
    pub fn whole_lines(&self) -> impl Iterator<Item = (&str, &Arc<Segment>)> {
        self.whole_lines.iter().map(|(object, segment)| (&**object, segment))
    }
}

type Key = (CellId, Statement, Depth);

pub(crate) struct AggregateCache(Cache<Key, Arc<Aggregate>, Memory>);

#[derive(Clone)]
struct Memory;

impl Weighter<Key, Arc<Aggregate>> for Memory {
    fn weight(&self, (_, statement, _): &Key, aggregate: &Arc<Aggregate>) -> u64 {
        statement.text.len() as u64
            + aggregate.segments().map(|(_, segment)| segment.weight() + segment.text_weight).sum::<u64>()
    }
}

impl AggregateCache {
    pub fn new(bytes: u64) -> Self {
        Self(bounded(bytes, Memory))
    }
}

impl TableQuery<'_> {
    /// Callers that ask for the same one at once share the scan.
    pub(super) async fn aggregate(
        &self,
        tasks: Tasks<'_>,
        range: TimeRange,
        bucket_seconds: i64,
    ) -> Result<Arc<Aggregate>> {
        let cache = &self.engine.aggregates.0;
        let since = self.query.listed_since.unwrap_or(self.began).min(self.began);
        let key = (self.cell.id(), tasks.statement(range, &select(bucket_seconds)), self.depth);
        loop {
            let aggregate = cache.get_or_insert_async(&key, self.run_aggregate(key.1.clone(), bucket_seconds)).await?;
            if aggregate.made_at >= since {
                return Ok(aggregate);
            }
            cache.remove_if(&key, |kept| kept.made_at < since);
        }
    }

    async fn run_aggregate(&self, statement: Statement, bucket_seconds: i64) -> Result<Arc<Aggregate>> {
        let made_at = Utc::now().max(self.began);
        let mut rows = Vec::new();
        let mut bytes = 0;
        let mut answer = self.table.client.run(statement);
        while let Some(page) = answer.next_page().await? {
            bytes += page.iter().flatten().flatten().map(String::len).sum::<usize>();
            if bytes > MOST_BYTES {
                let advice = "The range holds too many different errors, workspaces or replayed tasks. Shorten it.";
                return Err(Error::new(ErrorKind::TooLarge, advice));
            }
            rows.extend(page);
        }
        self.note(&answer);
        let reader = self.engine.reader(self.cell, self.depth);
        on_cpu(move || decode(&reader, rows, bucket_seconds * 1_000_000, made_at)).await.map(Arc::new)
    }
}

fn select(bucket_seconds: i64) -> String {
    let tally = |value: &str| format!("json_format(CAST(histogram(if(form = 'group' AND passed, {value})) AS json))");
    let bucket = format!("\"at\" / {}", bucket_seconds * 1_000_000);
    format!(
        "SELECT form, own_object, CAST(count(*) AS varchar), max_by(line, ROW(\"at\", digest)) FILTER (WHERE form <> 'odd'),
  CAST(own_error AS varchar), CAST(own_facets AS varchar), CAST(min(\"at\") AS varchar), {}, {}, {},
  json_format(CAST(array_agg(ARRAY[CAST(\"at\" AS varchar), id, workspace_id, replay_id]) FILTER (WHERE form = 'suspects') AS json)),
  json_format(CAST(min(to_base64(to_utf8(line)), {ODD_LINES}) FILTER (WHERE form = 'odd' AND length(to_utf8(line)) <= {LONGEST_ODD_LINE}) AS json))
FROM (
  SELECT *, if(form IN ('odd', 'single'), object) AS own_object, if(form = 'single', line) AS own_line,
    if(form <> 'odd', error_key) AS own_error, if(form <> 'odd', facet_key) AS own_facets, if(form <> 'odd', depth) AS own_depth,
    if(form = 'suspects', \"at\" / 600000000) AS share
  FROM (SELECT *, CASE WHEN \"at\" IS NULL THEN 'odd' WHEN single THEN 'single' WHEN suspect THEN 'suspects' ELSE 'group' END AS form FROM tasks)
)
GROUP BY form, own_object, own_line, own_error, own_facets, own_depth, share",
        tally(&bucket),
        tally("workspace_id"),
        tally("try_cast(attempts AS integer)"),
    )
}

fn decode(reader: &Reader, rows: Vec<Row>, bucket_micros: i64, made_at: Time) -> Result<Aggregate> {
    let mut representatives = reader.begin("");
    let mut singles = Vec::new();
    let mut odd = Vec::new();
    let mut records = 0;
    for row in rows {
        let [
            form,
            object,
            count,
            line,
            error_key,
            facet_key,
            first,
            buckets,
            workspaces,
            attempts,
            suspects,
            odd_lines,
        ] = lines::columns(row)?;
        let count: u64 = read(&count)?;
        let keys = GroupKeys { error: read(&error_key)?, facets: read(&facet_key)? };
        records += count;
        match &*form {
            "single" => singles.push(Line { object, text: line, copies: count }),
            "odd" => {
                odd.push((object.as_str().into(), Arc::new(odd_segment(reader, &object, count, read(&odd_lines)?))))
            }
            "suspects" => {
                let suspects: Vec<[String; 4]> = read(&suspects)?;
                let suspect = |[at, id, workspace, replay]: [String; 4]| {
                    Ok(Suspect { dead_at: read(&at)?, id, workspace, replay })
                };
                representatives.add_suspects(
                    &line,
                    keys,
                    &suspects.into_iter().map(suspect).collect::<Result<Vec<_>>>()?,
                );
            }
            "group" => {
                let buckets: BTreeMap<i64, u64> = read(&buckets)?;
                let attempts: BTreeMap<i64, u64> = read(&attempts)?;
                let group = Group {
                    count,
                    first: read(&first)?,
                    buckets: buckets.into_iter().map(|(bucket, count)| (bucket * bucket_micros, count)).collect(),
                    workspaces: Vec::new(),
                    attempts: attempts
                        .into_iter()
                        .filter_map(|(number, count)| Some((number.try_into().ok()?, count)))
                        .collect(),
                };
                representatives.add_group(&line, keys, group, Vec::from_iter(read::<BTreeMap<_, _>>(&workspaces)?));
            }
            other => return Err(lines::unexpected(format!("a row of the form {other:?}"))),
        }
    }
    let whole_lines = [odd, lines::by_object(reader, singles)].concat();
    Ok(Aggregate { made_at, records, representatives: Arc::new(representatives.finish()), whole_lines })
}

fn odd_segment(reader: &Reader, object: &str, count: u64, lines: Vec<String>) -> Segment {
    let mut builder = reader.begin(object);
    let lines = Vec::from_iter(lines.iter().filter_map(|line| BASE64_STANDARD.decode(line).ok()));
    for line in lines.iter() {
        builder.add_line(&[line, &b"\n"[..]].concat());
    }
    if let left @ 1.. = count.saturating_sub(lines.len() as u64) {
        let cause = format!(
            "SQL cannot read {} more of it. It needs one plain JSON record a line. Run `dlqx doctor`.",
            plural(left, "line")
        );
        builder.add_unreadable(left, cause);
    }
    builder.finish()
}

/// A column holds a number or JSON. NULL stands for none.
pub(super) fn read<T: DeserializeOwned + Default>(column: &str) -> Result<T> {
    if column.is_empty() { Ok(T::default()) } else { serde_json::from_str(column).map_err(lines::unexpected) }
}
