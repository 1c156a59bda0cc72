//! The start of every statement: a range's lines as the relation `tasks`.
//!
//! | column | holds |
//! |---|---|
//! | `object`, `line`, `digest` | where the record lies, its text and the hash of that |
//! | `at` | microseconds of its death. NULL for an *odd* line, which SQL cannot read as the scan engine would |
//! | `error_key`, `facet_key` | hashes. Tasks that share both share their pattern, every grouped facet and the result of every expression |
//! | `depth`, `passed` | how many of the steps that only SQL can judge it passes, and whether that is all |
//! | `single` | that only its whole line will do |
//! | `suspect` | that it may have a status |

use dlqx_cell::{
    source::Source,
    sql::{Parameters, Statement, Table},
};
use dlqx_model::{Facet, FacetValues, Filter, Narrowing, OwnField, TaskField, TimeRange, json::pointer_keys};
use dlqx_patterns::{SCRUB_EXPRESSION, SCRUB_REPLACEMENT};
use dlqx_records::{Field, MASK};

use super::{expressions::Expressions, ids, json, list, literal};
use crate::{
    Corrections, Rules,
    columns::{Column, GROUPED},
};

/// What SQL reads of a line besides the facets' fields.
const OTHER_FIELDS: [Field; 6] =
    [Field::Id, Field::ErrorMessage, Field::Stack, Field::Attempts, Field::ReplayId, Field::DeadAt];
const ISO_TIME: &str = r"\A\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.(\d+))?(Z|[+-]\d\d(?::?\d\d)?)?\z";
/// The keys besides `error` under which a record may keep its whole error.
const ERROR_HOLDERS: [&str; 5] = ["errors", "exception", "last_error", "lasterror", "responsepayload"];
/// A function takes 127 arguments at most.
const PARTS_IN_A_CALL: usize = 50;

#[derive(Clone, Copy)]
pub struct Tasks<'a> {
    pub source: &'a Source,
    pub is_masked: bool,
    pub table: &'a Table,
    pub rules: &'a Rules,
    pub corrections: &'a Corrections,
    pub filter: &'a Filter,
    /// Tasks with different values of it are in different groups.
    pub grouped_by: Option<&'a TaskField>,
    /// The Bloom filter's test of `id`, where statuses matter.
    pub bloom_filter: Option<&'a str>,
    /// To look at this object alone.
    pub object: Option<&'a str>,
}

/// Which part of the relation tells whether a task has a facet's value.
#[derive(Clone, Copy, PartialEq)]
pub enum DecidedBy {
    /// All tasks with the same `error_key` agree.
    ErrorKey,
    /// All tasks with the same `facet_key` agree.
    FacetKey,
    /// SQL tests each line, and the result is in `depth`.
    Test,
    /// The journal or the cell, which SQL does not see.
    Us,
}

impl DecidedBy {
    pub fn of(facet: Facet) -> Self {
        match facet.values() {
            FacetValues::Class | FacetValues::Pattern => Self::ErrorKey,
            FacetValues::Grouped if facet == Facet::ErrorType => Self::ErrorKey,
            FacetValues::Grouped => Self::FacetKey,
            FacetValues::Tallied | FacetValues::PerTask => Self::Test,
            FacetValues::Status | FacetValues::Cell => Self::Us,
        }
    }
}

/// The filter's steps that only SQL can judge, as SQL text.
struct Judgement {
    /// Every depth that there is.
    depths: String,
    /// A task's own.
    depth: String,
    passed: String,
    /// Whether we must see the task's line and judge it ourselves.
    needs_line: &'static str,
}

struct StepTest {
    /// Whether a task holds the step's value.
    holds: String,
    exclude: bool,
}

impl Tasks<'_> {
    /// `rest` selects from `tasks`. It can have no parameters.
    pub fn statement(&self, range: TimeRange, rest: &str) -> Statement {
        let mut parameters = Parameters::default();
        let micros = range.micros();
        let table = self.table.name.quoted('"');
        let object = self.table.object_in_sql();
        let partitions = self.table.partitions(range.widened(self.source.filing_margin));
        let only = self.object.map_or(String::new(), |name| format!(" AND {object} = {}", parameters.add(name)));
        let Judgement { depths, depth, passed, needs_line } = self.judgement(&mut parameters);
        let expressions = Expressions::new(self.filter, self.grouped_by, self.is_masked);
        let outcome = expressions.outcome(&mut parameters);
        let fields = fields_for(&expressions);
        let is_suspect =
            self.bloom_filter.map_or("false".to_owned(), |test| format!("starts_with(replay_id, 'R-') OR {test}"));
        let mut is_single = vec![needs_line.to_owned(), self.needs_view(), expressions.needs_line("suspect")];
        is_single.extend(self.filter.0.iter().filter_map(ids::may_be_wanted));
        // A made-up id is known only to us.
        is_single.extend(self.bloom_filter.map(|_| "id = ''".to_owned()));
        let text = format!(
            "WITH lines AS (
  SELECT {object} AS object, trim(line) AS line FROM {table} WHERE {partitions}{only} AND trim(line) <> ''
), parsed AS (
  SELECT object, line, if(starts_with(line, '{{') AND from_utf8(to_utf8(line)) = line, try(CAST(json_parse(line) AS {row}))) AS r
  FROM lines
), named AS (
  SELECT object, line, r IS NOT NULL AS is_parsed, r.error IS NOT NULL AS has_error_key,
    coalesce(r.error, r.{holders}) IS NOT NULL AS has_holder, {fields} FROM parsed
), timed AS (
  SELECT *, if(is_parsed AND NOT (has_error_key AND error_type = '' AND error_message = ''), try({at})) AS \"at\",
    {payload} AS written_payload
  FROM named
), ranged AS (
  SELECT *, coalesce({inner_payload}, written_payload, '') AS payload FROM timed
  WHERE \"at\" IS NULL OR \"at\" >= {from} AND \"at\" < {to}
), keyed AS (
  SELECT *, {error_key} AS error_key, ({is_suspect}) AS suspect{columns} FROM ranged
), tasks AS (
  SELECT object, line, \"at\", id, workspace_id, replay_id, attempts, depth, {passed} AS passed,
    xxhash64(to_utf8(line)) AS digest, error_key, {facet_key} AS facet_key, coalesce({is_single}, false) AS single, suspect
  FROM keyed CROSS JOIN (VALUES {depths}) AS depths (depth) CROSS JOIN (VALUES {outcomes}) AS outcomes (outcome)
  WHERE depth = {depth} AND outcome = {outcome}
)
{rest}",
            row = self.row_type(&fields),
            fields = self.named_fields(&fields),
            columns = expressions.columns(),
            outcomes = expressions.outcomes(),
            is_single = is_single.join(" OR "),
            holders = ERROR_HOLDERS.join(", r."),
            at = micros_of(Field::DeadAt.name()),
            payload = self.written_payload(&expressions),
            inner_payload = "if(starts_with(written_payload, '\"'), try(if(regexp_like(json_extract_scalar(written_payload, '$'), '\\A\\s*[\\[{]') \
                AND json_parse(json_extract_scalar(written_payload, '$')) IS NOT NULL, json_extract_scalar(written_payload, '$'))))",
            from = micros.start,
            to = micros.end,
            error_key = self.error_key(),
            facet_key = facet_key(expressions.key_parts("error_key", "suspect")),
        );
        Statement { text, parameters }
    }

    fn named_fields(&self, fields: &[Field]) -> String {
        let named: Vec<_> =
            fields.iter().map(|field| format!("coalesce({}, '') AS {}", self.value(*field), field.name())).collect();
        named.join(", ")
    }

    /// The cast parses a line once, ignores the case of keys, and fails on a repeated key or a value that is no text.
    fn row_type(&self, fields: &[Field]) -> String {
        let unmapped = fields.iter().copied().filter(|field| self.source.mapping.keys(*field).is_none());
        let keys = unmapped.flat_map(spellings).map(|key| format!("{key} varchar, "));
        format!("ROW({}{} json, error json)", String::from_iter(keys), ERROR_HOLDERS.join(" json, "))
    }

    /// Whether the decoder may find more in the line than SQL does: an error in another form, or a value behind quotes.
    fn needs_view(&self) -> String {
        let mapping = &self.source.mapping;
        let mut tests = vec![
            "has_holder AND error_type = '' AND error_message = ''".to_owned(),
            format!(
                "error_type = '' AND regexp_like(error_message, {})",
                literal(r"(?is)\A[\[{].*(stack|trace|frames|details)")
            ),
        ];
        if self.filter.0.iter().any(|step| matches!(step, Narrowing::Text { .. })) {
            // Its message is searched, and only we can take that out of its stack.
            tests.push("error_type = '' AND error_message = '' AND stack <> ''".to_owned());
        }
        if [Field::ErrorType, Field::ErrorMessage].iter().any(|field| mapping.keys(*field).is_some()) {
            let causes = literal(r#"(?i)"(causes?|caused_?by|inner_?exception|previous)""#);
            tests.push(format!("has_holder AND regexp_like(line, {causes})"));
        }
        for field in fields().chain([Field::Payload]) {
            let Some(keys) = mapping.keys(field) else { continue };
            let is_missing = if field == Field::Payload { "true".to_owned() } else { format!("{} = ''", field.name()) };
            let is_quoted = |length| format!("json_extract_scalar(line, {}) IS NOT NULL", json::path(&keys[..length]));
            let mut causes: Vec<_> = (1..keys.len()).map(is_quoted).collect();
            causes.extend(keys.iter().any(|key| key == "-").then(|| "true".to_owned()));
            if matches!(field, Field::ErrorMessage | Field::Stack) {
                causes.push(format!("coalesce(json_size(line, {}), 0) > 0", json::path(keys)));
            }
            tests.extend((!causes.is_empty()).then(|| format!("{is_missing} AND ({})", causes.join(" OR "))));
        }
        tests.join(" OR ")
    }

    fn value(&self, field: Field) -> String {
        match self.source.mapping.keys(field) {
            Some(keys) => {
                let path = json::path(keys);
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
    fn written_payload(&self, expressions: &Expressions) -> String {
        let is_searched =
            self.filter.0.iter().any(|step| matches!(step, Narrowing::Text { .. } | Narrowing::Payload { .. }));
        if !is_searched && !expressions.reads(|field| matches!(field, TaskField::Payload(_))) {
            return "''".to_owned();
        }
        let keys = self.source.mapping.keys(Field::Payload);
        let as_written = literal(&json::payload(keys));
        let path = json::path(keys.unwrap_or(&["payload".into()]));
        format!(
            "if(is_parsed, coalesce(regexp_extract(line, {as_written}, 1), json_format(json_extract(line, {path}))))"
        )
    }

    fn error_key(&self) -> String {
        let scrubbed =
            |column| format!("regexp_replace({column}, {}, '{SCRUB_REPLACEMENT}')", literal(SCRUB_EXPRESSION));
        let mut parts = vec!["error_type".to_owned(), scrubbed("error_message"), scrubbed("stack")];
        let columns = ["error_message", "stack"];
        let found = |column: &str, expression: &str, group: u8| {
            // Java names a group without the P.
            let expression = literal(&expression.replace("(?P<", "(?<"));
            format!("coalesce('=' || regexp_extract({column}, {expression}, {group}), '')")
        };
        for (column, expressions) in columns.into_iter().zip(self.rules.expressions()) {
            parts.extend(expressions.into_iter().map(|expression| found(column, expression, 0)));
        }
        let splits = self.corrections.split_expressions();
        parts.extend(
            splits.map(|(expression, _, in_stack)| found(columns[usize::from(in_stack)], expression.as_str(), 1)),
        );
        key(&parts)
    }

    /// Athena takes parameters only in a WHERE clause, so the depth becomes a column by a join.
    fn judgement(&self, parameters: &mut Parameters) -> Judgement {
        let tests: Vec<_> = self.filter.0.iter().filter_map(|step| self.test(step, parameters)).collect();
        if tests.is_empty() {
            return Judgement { depths: "0".into(), depth: "0".into(), passed: "true".into(), needs_line: "false" };
        }
        if self.is_masked {
            // SQL sees what is masked, and a count would give it away. So a task that it finds anything in is judged by us.
            let any: Vec<_> = tests.iter().map(|test| format!("({})", test.holds)).collect();
            let depth = format!("if({}, 1, 0)", any.join(" OR "));
            return Judgement { depths: "0,1".into(), depth, passed: "true".into(), needs_line: "depth = 1" };
        }
        let mut cases = String::new();
        for (depth, StepTest { holds, exclude }) in tests.iter().enumerate() {
            cases += &format!("WHEN ({holds}) = {exclude} THEN {depth} ");
        }
        let all = tests.len();
        Judgement {
            depths: list(0..=all as i64),
            depth: format!("CASE {cases}ELSE {all} END"),
            passed: format!("depth = {all}"),
            needs_line: "false",
        }
    }

    /// The test of a step, unless the keys, `at` or we decide it.
    fn test(&self, step: &Narrowing, parameters: &mut Parameters) -> Option<StepTest> {
        // Any line may show a mask, so a step that looks for one is left to us.
        let mut test = |value: &str, exclude: bool, holds: &dyn Fn(&mut Parameters) -> String| {
            let seeks_mask = self.is_masked && value.contains(&MASK[..3]);
            Some(StepTest { holds: if seeks_mask { "true".to_owned() } else { holds(parameters) }, exclude })
        };
        match step {
            Narrowing::Died(_) | Narrowing::EventPrefix { .. } | Narrowing::Where { .. } | Narrowing::Ids { .. } => {
                None
            }
            Narrowing::Facet { facet, value, exclude } => match DecidedBy::of(*facet) {
                DecidedBy::Test => {
                    test(value, *exclude, &|parameters| format!("{} = {}", facet.key(), parameters.add(value)))
                }
                DecidedBy::ErrorKey | DecidedBy::FacetKey | DecidedBy::Us => None,
            },
            Narrowing::Payload { pointer, value, exclude } => {
                let expression = json::holding(&pointer_keys(pointer)?, value);
                test(value, *exclude, &|parameters| format!("regexp_like(payload, {})", parameters.add(&expression)))
            }
            Narrowing::Text { text } => test(text, false, &|parameters| holds_text(&parameters.add(text))),
        }
    }
}

fn fields() -> impl Iterator<Item = Field> {
    Column::all().map(|column| column.field).filter(|field| !OTHER_FIELDS.contains(field)).chain(OTHER_FIELDS)
}

/// With those that only an expression needs.
fn fields_for(expressions: &Expressions) -> Vec<Field> {
    let rare = [(OwnField::MessageGroupId, Field::MessageGroupId), (OwnField::EnqueuedAt, Field::EnqueuedAt)];
    let needed = rare.into_iter().filter(|(own, _)| expressions.reads(|field| *field == TaskField::Own(*own)));
    fields().chain(needed.map(|(_, field)| field)).collect()
}

fn facet_key(more: Vec<String>) -> String {
    let in_key = GROUPED.iter().filter(|column| DecidedBy::of(column.facet) == DecidedBy::FacetKey);
    key(&in_key.map(|column| column.field.name().to_owned()).chain(more).collect::<Vec<_>>())
}

/// Going up and then down folds case as a regular expression would.
fn holds_text(wanted: &str) -> String {
    format!(
        "any_match(ARRAY[error_type, error_message, stack, payload] || if(strpos(payload, '\\') = 0, ARRAY[], \
         transform(regexp_extract_all(payload, {}), string -> coalesce(json_extract_scalar(string, '$'), ''))), \
         text -> strpos(lower(upper(text)), lower(upper({wanted}))) > 0)",
        literal(json::STRING),
    )
}

fn spellings(field: Field) -> impl Iterator<Item = String> {
    let name = field.name();
    [Some(name.to_owned()), name.contains('_').then(|| name.replace('_', ""))].into_iter().flatten()
}

/// 48 bits, so that thousands fit into a statement.
fn key(parts: &[String]) -> String {
    format!("bitwise_right_shift(from_big_endian_64(xxhash64(to_utf8({}))), 16)", joined(parts))
}

fn joined(parts: &[String]) -> String {
    match parts {
        [only] => only.clone(),
        _ if parts.len() <= PARTS_IN_A_CALL => format!("concat({})", parts.join(", chr(0), ")),
        _ => joined(&Vec::from_iter(parts.chunks(PARTS_IN_A_CALL).map(joined))),
    }
}

/// As the decoder reads a time, for the usual spellings. It is NULL for the others, or fails.
pub fn micros_of(column: &str) -> String {
    let iso = literal(ISO_TIME);
    let number = format!("try_cast({column} AS double)");
    // A date without separators, or .NET's ticks.
    let no_count = literal("^(?:20[0-9]{10}|20[0-9]{12}|6[34][0-9]{16})$");
    format!(
        "if(regexp_like({column}, {iso}),
      CAST(to_unixtime(from_iso8601_timestamp(concat(substr({column}, 1, 10), 'T', substr({column}, 12, 8),
        coalesce(regexp_extract({column}, {iso}, 2), 'Z')))) AS bigint) * 1000000
        + CAST(rpad(coalesce(regexp_extract({column}, {iso}, 1), ''), 6, '0') AS bigint),
      CAST(round(CASE WHEN {number} < 1e8 OR regexp_like({column}, {no_count}) THEN NULL
        WHEN {number} < 1e11 THEN {number} * 1e6
        WHEN {number} < 1e14 THEN {number} * 1e3 WHEN {number} < 1e17 THEN {number} WHEN {number} < 1e20 THEN {number} / 1e3 END) AS bigint))"
    )
}
