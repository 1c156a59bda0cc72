//! Which dead tasks a question is about.

use serde::{Deserialize, Serialize};

use crate::{
    Error, Facet, OwnField, Result, Status, TaskField, Time, TimeRange,
    expression::{self, Condition},
};

/// A scope and a filter, as one flat JSON object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "WireQuery", into = "WireQuery")]
pub struct Query {
    pub scope: Scope,
    pub filter: Filter,
    /// Lets the engine reuse a listing of the sources made at or after this time. Pass an earlier answer's
    /// `scan.listed_at` to narrow within the same data; leave it out to look again.
    pub listed_since: Option<Time>,
    /// Chosen by the caller, who can then follow or cancel the scan.
    pub scan_id: Option<String>,
}

impl Query {
    pub fn new(scope: Scope, filter: Filter) -> Self {
        Self { scope, filter, listed_since: None, scan_id: None }
    }

    /// The tasks of one pattern in the same scope that were neither replayed nor dismissed.
    pub fn left_of(&self, pattern: &str) -> Self {
        let steps = Status::SETTLED.map(Narrowing::hiding).into_iter().chain([Narrowing::is(Facet::Pattern, pattern)]);
        Self { filter: Filter(steps.collect()), ..self.clone() }
    }
}

/// The bounds of every question: one environment, at least one cell and a time range.
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    environment: String,
    cells: Vec<String>,
    range: TimeRange,
}

impl Scope {
    pub fn new(environment: String, mut cells: Vec<String>, range: TimeRange) -> Result<Self> {
        if cells.is_empty() {
            return Err(Error::invalid("No cell is chosen. Name at least one."));
        }
        // A cell that is named twice must not be counted twice.
        cells.sort();
        cells.dedup();
        Ok(Self { environment, cells, range })
    }

    pub fn environment(&self) -> &str {
        &self.environment
    }

    pub fn cells(&self) -> &[String] {
        &self.cells
    }

    pub fn over(&self, range: TimeRange) -> Self {
        Self { range, ..self.clone() }
    }

    pub fn range(&self) -> TimeRange {
        self.range
    }
}

/// Steps that a task must all pass, in the order in which they were added.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter(pub Vec<Narrowing>);

impl Filter {
    pub fn selected_time(&self) -> Option<TimeRange> {
        self.0.iter().find_map(Narrowing::time)
    }

    /// Without the steps that choose or exclude a pattern.
    pub fn over_all_patterns(&self) -> Self {
        let steps = self.0.iter().filter(|step| !matches!(step, Narrowing::Facet { facet: Facet::Pattern, .. }));
        Self(steps.cloned().collect())
    }

    pub fn narrows_by(&self, wanted: Facet) -> bool {
        self.0.iter().any(|step| matches!(step, Narrowing::Facet { facet, .. } if *facet == wanted))
            || self.compared_fields().contains(&TaskField::Own(OwnField::Facet(wanted)))
    }

    /// Its expressions. One with a mistake is left out, since the engine refuses the whole filter for it.
    pub fn conditions(&self) -> Vec<Condition> {
        let parse = |step: &Narrowing| match step {
            Narrowing::Where { expression } => expression::parse(expression).ok(),
            _ => None,
        };
        self.0.iter().filter_map(parse).collect()
    }

    /// Those that its expressions name.
    pub fn compared_fields(&self) -> Vec<TaskField> {
        self.conditions().iter().flat_map(Condition::fields).cloned().collect()
    }

    /// Without the selection on the histogram.
    pub fn over_whole_range(&self) -> Self {
        Self(self.0.iter().filter(|step| step.time().is_none()).cloned().collect())
    }

    /// The first list of ids in it.
    pub fn ids(&self) -> Option<&[String]> {
        self.0.iter().find_map(|step| if let Narrowing::Ids { ids } = step { Some(&ids[..]) } else { None })
    }

    /// The filter of the four options that the command line and the API both have. Blank ones are left out.
    pub fn from_options(
        event_prefix: Option<String>,
        workspace: Option<String>,
        text: Option<String>,
        pattern: Option<String>,
    ) -> Self {
        let given = |option: Option<String>| option.filter(|value| !value.is_empty());
        let steps = [
            given(event_prefix).map(|prefix| Narrowing::EventPrefix { prefix }),
            given(workspace).map(|value| Narrowing::is(Facet::Workspace, value)),
            given(text).map(|text| Narrowing::Text { text }),
            given(pattern).map(|value| Narrowing::is(Facet::Pattern, value)),
        ];
        Self(steps.into_iter().flatten().collect())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "by", rename_all = "snake_case", deny_unknown_fields)]
pub enum Narrowing {
    /// A selection on the histogram, which itself keeps showing the whole range.
    Died(TimeRange),
    EventPrefix {
        prefix: String,
    },
    /// Case-insensitive, over the error, the stack and the payload. It also finds a whole task id.
    Text {
        text: String,
    },
    /// The empty value stands for tasks that lack the field.
    Facet {
        facet: Facet,
        value: String,
        #[serde(default)]
        exclude: bool,
    },
    /// `pointer` is a JSON Pointer into the payload, and `value` is JSON text.
    Payload {
        pointer: String,
        value: String,
        #[serde(default)]
        exclude: bool,
    },
    /// Such as `payload.amount > 1000 and workspace_id != "cus_33"`.
    Where {
        expression: String,
    },
    /// The tasks with any of these ids, be it their own or their framework's.
    Ids {
        ids: Vec<String>,
    },
}

impl Narrowing {
    /// The times that a selection on the histogram keeps.
    pub fn time(&self) -> Option<TimeRange> {
        if let Self::Died(range) = self { Some(*range) } else { None }
    }

    pub fn hiding(status: Status) -> Self {
        Self::Facet { facet: Facet::Status, value: status.key().into(), exclude: true }
    }

    /// The step that keeps what this one drops, for those that have one.
    pub fn excluding(mut self) -> Self {
        if let Self::Facet { exclude, .. } | Self::Payload { exclude, .. } = &mut self {
            *exclude = true;
        }
        self
    }

    pub fn is(facet: Facet, value: impl Into<String>) -> Self {
        Self::Facet { facet, value: value.into(), exclude: false }
    }
}

// A misspelt filter must fail: ignoring it would widen a replay.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct WireQuery {
    environment: String,
    cells: Vec<String>,
    from: Time,
    to: Time,
    #[serde(skip_serializing)]
    event_prefix: Option<String>,
    #[serde(skip_serializing)]
    workspace_id: Option<String>,
    #[serde(skip_serializing)]
    text: Option<String>,
    #[serde(skip_serializing)]
    pattern: Option<String>,
    /// An expression, such as `payload.amount > 1000`.
    #[serde(rename = "where", skip_serializing)]
    expression: Option<String>,
    /// Only the tasks with these ids.
    #[serde(skip_serializing)]
    ids: Option<Vec<String>>,
    #[serde(default)]
    narrow: Vec<Narrowing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    listed_since: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scan_id: Option<String>,
}

impl TryFrom<WireQuery> for Query {
    type Error = Error;

    fn try_from(wire: WireQuery) -> Result<Self> {
        let scope = Scope::new(wire.environment, wire.cells, TimeRange::new(wire.from, wire.to)?)?;
        let mut filter = Filter::from_options(wire.event_prefix, wire.workspace_id, wire.text, wire.pattern);
        filter.0.extend(wire.expression.map(|expression| Narrowing::Where { expression }));
        filter.0.extend(wire.ids.map(|ids| Narrowing::Ids { ids }));
        filter.0.extend(wire.narrow);
        Ok(Self { scope, filter, listed_since: wire.listed_since, scan_id: wire.scan_id })
    }
}

impl From<Query> for WireQuery {
    fn from(query: Query) -> Self {
        Self {
            environment: query.scope.environment,
            cells: query.scope.cells,
            from: query.scope.range.from(),
            to: query.scope.range.to(),
            event_prefix: None,
            workspace_id: None,
            text: None,
            pattern: None,
            expression: None,
            ids: None,
            narrow: query.filter.0,
            listed_since: query.listed_since,
            scan_id: query.scan_id,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(fields: &str) -> serde_json::Result<Query> {
        let range = r#""from":"2026-12-01T00:00:00Z","to":"2026-12-02T00:00:00Z""#;
        serde_json::from_str(&format!(r#"{{"environment":"prod",{range},{fields}}}"#))
    }

    #[test]
    fn short_options_become_steps_and_survive_a_round_trip() {
        let died = r#"{"by":"died","from":"2026-12-01T01:00:00Z","to":"2026-12-01T02:00:00Z"}"#;
        let query = query(&format!(r#""cells":["a","a"],"workspace_id":"ws_1","text":"","narrow":[{died}]"#)).unwrap();
        assert_eq!(query.scope.cells(), ["a"]);
        assert_eq!(query.filter.0.len(), 2);
        assert_eq!(query.filter.0[0], Narrowing::is(Facet::Workspace, "ws_1"));
        assert_eq!(serde_json::from_str::<Query>(&serde_json::to_string(&query).unwrap()).unwrap(), query);
    }

    #[test]
    fn a_query_without_cells_or_with_a_misspelt_filter_is_refused() {
        assert!(query(r#""cells":[]"#).unwrap_err().to_string().contains("No cell"));
        assert!(query(r#""cells":["a"],"workspace":"ws_1""#).unwrap_err().to_string().contains("workspace_id"));
    }

    #[test]
    fn a_misspelt_key_is_refused_inside_every_kind_of_step() {
        let steps = [
            r#""by":"facet","facet":"event","value":"a""#,
            r#""by":"payload","pointer":"/a","value":"1""#,
            r#""by":"text","text":"a""#,
            r#""by":"where","expression":"has(id)""#,
            r#""by":"ids","ids":["a"]"#,
            r#""by":"event_prefix","prefix":"a""#,
            r#""by":"died","from":"2026-12-01T01:00:00Z","to":"2026-12-01T02:00:00Z""#,
        ];
        for step in steps {
            let with = |more: &str| query(&format!(r#""cells":["a"],"narrow":[{{{step}{more}}}]"#));
            assert!(with("").is_ok(), "{step}");
            assert!(with(r#","exlude":true"#).unwrap_err().to_string().contains("exlude"), "{step}");
        }
    }
}
