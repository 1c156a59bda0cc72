//! How the page words filters, periods and templates.

use chrono::TimeDelta;
use dlqx_model::{
    AuditEvent, Facet, Labels, Narrowing, Time,
    format::{duration, plural},
    json,
};

use super::clock::Clock;

/// What a step tests, and the value that it tests for.
pub fn step(
    step: &Narrowing,
    labels: &Labels,
    clock: Clock,
    context: Option<Time>,
    pattern_label: impl Fn(&str) -> Option<String>,
) -> (String, String) {
    let is = |name: &str, exclude: &bool| format!("{name} {}", if *exclude { "is not" } else { "is" });
    match step {
        Narrowing::Died(range) => ("died".into(), clock.span(*range, context)),
        Narrowing::EventPrefix { prefix } => (labels.reword("event starts with"), prefix.clone()),
        Narrowing::Text { text } => ("contains".into(), text.clone()),
        Narrowing::Where { expression } => ("where".into(), expression.clone()),
        Narrowing::Ids { ids } => ("among".into(), plural(ids.len() as u64, "listed id")),
        Narrowing::Facet { facet: Facet::Pattern, value, exclude } => {
            (is("pattern", exclude), pattern_label(value).unwrap_or(value.clone()))
        }
        Narrowing::Facet { facet: Facet::Status, value, exclude } => (is("status", exclude), value.replace('_', " ")),
        Narrowing::Facet { facet, value, exclude } => {
            (is(&labels.reword(facet.label()), exclude), or_none(value).to_owned())
        }
        Narrowing::Payload { pointer, value, exclude } => (is(&json::dotted(pointer), exclude), value.clone()),
    }
}

/// What happened to a replay, and what more there is to say about it.
pub fn event(event: &AuditEvent) -> (String, &str) {
    let detail = event.detail.as_deref().unwrap_or_default();
    let (what, detail) = match (event.action.as_str(), detail) {
        ("replay.ended", "done") => ("Finished", ""),
        ("replay.ended", _) => ("Stopped for good", ""),
        ("replay.pause", _) => ("Paused", detail),
        ("replay.resume", _) => ("Resumed", detail),
        ("replay.go_on", _) => ("Wait skipped", detail),
        ("replay.retry", _) => ("Retried", detail),
        ("replay.cancel", _) => ("Cancelled", detail),
        ("replay.restore", _) => ("Restored", detail),
        ("canary.passed", _) => ("Canary passed", detail.trim_start_matches("Canary passed: ")),
        (action, _) => (action.trim_start_matches("replay."), detail),
    };
    let by = event.actor.as_ref().map(|who| format!(" by {who}")).unwrap_or_default();
    (what.replace(['.', '_'], " ") + &by, detail)
}

pub fn or_none(value: &str) -> &str {
    if value.is_empty() { "(none)" } else { value }
}

/// Such as "6 hours" or "5 minutes".
pub fn length(length: TimeDelta) -> String {
    let seconds = length.num_seconds();
    let units = [(86_400, "day", 2), (3600, "hour", 1), (60, "minute", 1)];
    match units.into_iter().find(|(size, _, least)| seconds % size == 0 && seconds / size >= *least) {
        Some((size, unit, _)) => plural((seconds / size) as u64, unit),
        None => duration(seconds),
    }
}

/// The runs of a template, each with whether it stands for a value.
pub fn template_parts(template: &str) -> Vec<(&str, bool)> {
    let mut parts = Vec::new();
    let mut rest = template;
    while let Some((before, (name, after))) =
        rest.split_once('‹').and_then(|(before, on)| Some((before, on.split_once('›')?)))
    {
        parts.extend([(before, false), (name, true)]);
        rest = after;
    }
    parts.push((rest, false));
    parts
}

/// The red badge is for production alone.
pub fn is_production(environment: &str) -> bool {
    environment
        .to_lowercase()
        .split(['-', '_', ' ', '.'])
        .any(|word| matches!(word, "prod" | "production" | "prd" | "live"))
}
