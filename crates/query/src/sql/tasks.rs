//! The start of every statement: a range's lines as the relation `tasks`.
//!
//! | column | holds |
//! |---|---|
//! | `object`, `line`, `digest` | where the record lies, its text and the hash of that |
//! | `at` | microseconds of its death. NULL for an *odd* line, which SQL cannot read as the scan engine would |
//! | `error_key`, `event_key` | hashes. Tasks that share both share their pattern, error type, event and task group |
//! | `depth`, `passed` | how many of the steps that only SQL can judge it passes, and whether that is all |
//! | `single` | that only its whole line will do |
//! | `suspect` | that it may have a status |

use dlqx_connectors::sql::{Parameters, Statement};
use dlqx_model::{Facet, Filter, Narrowing, TimeRange, json::pointer_keys};

use super::{Table, json, list, literal};
use crate::{Rules, decode::Field, masks::MASK, scan::Cell};

const FIELDS: [Field; 11] = [
    Field::Id,
    Field::Event,
    Field::TaskGroup,
    Field::WorkspaceId,
    Field::Actor,
    Field::ErrorType,
    Field::ErrorMessage,
    Field::Stack,
    Field::Attempts,
    Field::ReplayId,
    Field::DeadAt,
];
/// As `dlqx_patterns::scrub`.
const SCRUBBED: &str = "(?=[0-9a-fA-F-]*[0-9])[0-9a-fA-F-]{4,}";
const ISO_TIME: &str = r"\A\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.(\d+))?(Z|[+-]\d\d:?\d\d)?\z";

#[derive(Clone, Copy)]
pub struct Tasks<'a> {
    pub cell: &'a Cell,
    pub table: &'a Table,
    pub rules: &'a Rules,
    pub filter: &'a Filter,
    /// The sieve's test of `id`, where statuses matter.
    pub sieve: Option<&'a str>,
    /// To look at this object alone.
    pub object: Option<&'a str>,
}

impl Tasks<'_> {
    /// `rest` selects from `tasks`. It can have no parameters.
    pub fn statement(&self, range: TimeRange, rest: &str) -> Statement {
        let (mut parameters, micros) = (Parameters::default(), range.micros());
        let (table, object) = (self.table.in_sql(), self.table.object_in_sql());
        let partitions = self.table.partitions(range.widened(self.cell.archive.margin));
        let only = self.object.map_or(String::new(), |name| format!(" AND {object} = {}", parameters.add(name)));
        let (depths, condition, passed, is_touched) = self.judgement(&mut parameters);
        let (is_single, is_suspect) = match self.sieve {
            // A made-up id is known only to us.
            Some(test) => (format!("{is_touched} OR id = ''"), format!("starts_with(replay_id, 'R-') OR {test}")),
            None => (is_touched.to_owned(), "false".to_owned()),
        };
        let text = format!(
            "WITH lines AS (
  SELECT {object} AS object, trim(line) AS line FROM {table} WHERE {partitions}{only} AND trim(line) <> ''
), parsed AS (
  SELECT object, line, if(starts_with(line, '{{') AND from_utf8(to_utf8(line)) = line, try(CAST(json_parse(line) AS {row}))) AS r
  FROM lines
), named AS (
  SELECT object, line, r IS NOT NULL AS is_parsed, r.error IS NOT NULL AS has_error_key, {fields} FROM parsed
), timed AS (
  SELECT *, if(is_parsed AND NOT (has_error_key AND error_type = '' AND error_message = ''), try({at})) AS \"at\",
    {payload} AS written_payload
  FROM named
), ranged AS (
  SELECT *, coalesce({inner_payload}, written_payload, '') AS payload FROM timed
  WHERE \"at\" IS NULL OR \"at\" >= {from} AND \"at\" < {to}
), tasks AS (
  SELECT object, line, \"at\", id, workspace_id, replay_id, attempts, depth, {passed} AS passed,
    xxhash64(to_utf8(line)) AS digest, {error_key} AS error_key, {event_key} AS event_key,
    ({is_single}) AS single, ({is_suspect}) AS suspect
  FROM ranged CROSS JOIN (VALUES {depths}) AS depths (depth) WHERE depth = {condition}
)
{rest}",
            row = self.row_type(),
            fields = FIELDS.map(|field| format!("coalesce({}, '') AS {}", self.value(field), field.name())).join(", "),
            at = time_of_death(),
            payload = self.written_payload(),
            inner_payload = "if(starts_with(written_payload, '\"'), try(if(regexp_like(json_extract_scalar(written_payload, '$'), '\\A\\s*[\\[{]') \
                AND json_parse(json_extract_scalar(written_payload, '$')) IS NOT NULL, json_extract_scalar(written_payload, '$'))))",
            from = micros.start,
            to = micros.end,
            error_key = self.error_key(),
            event_key = key(&["event".into(), "task_group".into()]),
        );
        Statement { text, parameters }
    }

    /// The cast parses a line once, ignores the case of keys, and fails on a repeated key or a value that is no text.
    fn row_type(&self) -> String {
        let unmapped = FIELDS.into_iter().filter(|field| self.cell.reader.mapping.keys(*field).is_none());
        let keys = unmapped.flat_map(spellings).map(|key| format!("{key} varchar, "));
        format!("ROW({}error json)", String::from_iter(keys))
    }

    fn value(&self, field: Field) -> String {
        match self.cell.reader.mapping.keys(field) {
            Some(keys) => {
                let path = json_path(keys);
                let lines = format!("array_join(CAST(json_extract(line, {path}) AS array(varchar)), chr(10))");
                format!(
                    "json_extract_scalar(line, {path}){}",
                    if field == Field::Stack { format!(", try({lines})") } else { String::new() }
                )
            }
            None => Vec::from_iter(spellings(field).map(|key| format!("r.{key}"))).join(", "),
        }
    }

    /// The engine works it out only for a statement that uses it.
    fn written_payload(&self) -> String {
        if !self.filter.0.iter().any(|step| matches!(step, Narrowing::Text { .. } | Narrowing::Payload { .. })) {
            return "''".to_owned();
        }
        let keys = self.cell.reader.mapping.keys(Field::Payload);
        let (as_written, path) = (literal(&json::payload(keys)), json_path(keys.unwrap_or(&["payload".into()])));
        format!(
            "if(is_parsed, coalesce(regexp_extract(line, {as_written}, 1), json_format(json_extract(line, {path}))))"
        )
    }

    fn error_key(&self) -> String {
        let scrubbed = |column| format!("regexp_replace({column}, {}, '0000')", literal(SCRUBBED));
        let mut parts = vec!["error_type".to_owned(), scrubbed("error_message"), scrubbed("stack")];
        for (column, expressions) in ["error_message", "stack"].into_iter().zip(self.rules.expressions()) {
            // Java names a group without the P.
            let found = |rule: &str| {
                format!("coalesce('=' || regexp_extract({column}, {}), '')", literal(&rule.replace("(?P<", "(?<")))
            };
            parts.extend(expressions.into_iter().map(found));
        }
        key(&parts)
    }

    /// The depths there are, a task's own, whether that passes, and whether its line is needed.
    ///
    /// Athena takes parameters only in a WHERE clause, so the depth becomes a column by a join.
    fn judgement(&self, parameters: &mut Parameters) -> (String, String, String, &'static str) {
        let tests = Vec::from_iter(self.filter.0.iter().filter_map(|step| self.test(step, parameters)));
        if tests.is_empty() {
            return ("0".into(), "0".into(), "true".into(), "false");
        }
        if !self.cell.reader.masks.is_empty() {
            // SQL sees what is masked, and a count would give it away. So a task that it finds anything in is judged by us.
            let any = Vec::from_iter(tests.iter().map(|(test, _)| format!("({test})"))).join(" OR ");
            return ("0,1".into(), format!("if({any}, 1, 0)"), "true".into(), "depth = 1");
        }
        let fails =
            |(depth, (test, exclude)): (usize, &(String, bool))| format!("WHEN ({test}) = {exclude} THEN {depth} ");
        let (cases, all) = (String::from_iter(tests.iter().enumerate().map(fails)), tests.len());
        (list(0..=all as i64), format!("CASE {cases}ELSE {all} END"), format!("depth = {all}"), "false")
    }

    /// Whether a task holds the step's value, and whether the step excludes those. Nothing if the keys or `at` decide it.
    fn test(&self, step: &Narrowing, parameters: &mut Parameters) -> Option<(String, bool)> {
        let (value, exclude) = match step {
            Narrowing::Text { text } => (text, false),
            Narrowing::Payload { value, exclude, .. }
            | Narrowing::Facet { facet: Facet::Workspace | Facet::Actor, value, exclude } => (value, *exclude),
            _ => return None,
        };
        let test = match step {
            _ if !self.cell.reader.masks.is_empty() && value.contains(&MASK[..3]) => "true".to_owned(),
            Narrowing::Facet { facet, .. } => format!("{} = {}", facet.key(), parameters.add(value)),
            Narrowing::Payload { pointer, .. } => {
                format!("regexp_like(payload, {})", parameters.add(&json::holding(&pointer_keys(pointer)?, value)))
            }
            // Going up and then down folds case as a regular expression would.
            _ => format!(
                "any_match(ARRAY[error_type, error_message, stack, payload] || if(strpos(payload, '\\') = 0, ARRAY[], \
                 transform(regexp_extract_all(payload, {}), string -> coalesce(json_extract_scalar(string, '$'), ''))), \
                 text -> strpos(lower(upper(text)), lower(upper({}))) > 0)",
                literal(json::STRING),
                parameters.add(value)
            ),
        };
        Some((test, exclude))
    }
}

fn spellings(field: Field) -> impl Iterator<Item = String> {
    let name = field.name();
    [Some(name.to_owned()), name.contains('_').then(|| name.replace('_', ""))].into_iter().flatten()
}

fn json_path(keys: &[String]) -> String {
    let step = |key: &String| format!("[\"{}\"]", key.replace('\\', r"\\").replace('"', "\\\""));
    literal(&format!("${}", String::from_iter(keys.iter().map(step))))
}

/// 48 bits, so that thousands fit into a statement.
fn key(parts: &[String]) -> String {
    format!("bitwise_right_shift(from_big_endian_64(xxhash64(to_utf8(concat({})))), 16)", parts.join(", chr(0), "))
}

/// As `decode::time`, for the usual spellings. The others make a line odd.
fn time_of_death() -> String {
    let (iso, number) = (literal(ISO_TIME), "try_cast(dead_at AS double)");
    format!(
        "if(regexp_like(dead_at, {iso}),
      CAST(to_unixtime(from_iso8601_timestamp(concat(substr(dead_at, 1, 10), 'T', substr(dead_at, 12, 8),
        coalesce(regexp_extract(dead_at, {iso}, 2), 'Z')))) AS bigint) * 1000000
        + CAST(rpad(coalesce(regexp_extract(dead_at, {iso}, 1), ''), 6, '0') AS bigint),
      CAST(round(CASE WHEN {number} < 1e8 THEN NULL WHEN {number} < 1e11 THEN {number} * 1e6
        WHEN {number} < 1e14 THEN {number} * 1e3 WHEN {number} < 1e17 THEN {number} WHEN {number} < 1e20 THEN {number} / 1e3 END) AS bigint))"
    )
}
