//! A summary as Markdown, for a chat or a post-mortem.

use crate::{
    Facet, Narrowing, Query, Replay, Summary, Time, TriageState,
    format::{count, plural},
    json,
};

const PATTERNS: usize = 10;
const WORKSPACES: usize = 5;

/// `history` may hold any replays: those of the summary's patterns are picked.
pub fn markdown(query: &Query, summary: &Summary, history: &[Replay], link: Option<&str>) -> String {
    let scope = &query.scope;
    let patterns = summary.pattern_count();
    let cells = Vec::from_iter(scope.cells().iter().map(|cell| code(cell))).join(", ");
    let mut facts =
        vec![format!("Cells: {cells}"), format!("Range: {}", span(scope.range().from(), scope.range().to()))];
    facts.extend(query.filter.0.iter().map(|step| format!("Filter: {}", describe(step, summary))));
    facts.extend(summary.gaps.unread().map(|unread| format!("Not counted: {unread} could not be read")));
    facts.extend(summary.gaps.others().iter().map(|gap| format!("Incomplete: {gap}")));
    let statuses = summary.values_of(Facet::Status).iter();
    let statuses: Vec<_> =
        statuses.map(|status| format!("{} {}", count(status.count), status.value.replace('_', " "))).collect();
    facts.extend((!statuses.is_empty()).then(|| format!("Status: {}", statuses.join(", "))));
    facts.extend(workspaces(summary));

    let outliers = summary.outliers.iter().map(|outlier| {
        let [own, other] = [outlier.share, outlier.share_elsewhere].map(|share| (share * 100.0).round());
        format!(
            "{} in {own}% of these, against {other}% elsewhere",
            code(&format!("{} = {}", outlier.field, outlier.value))
        )
    });
    let is_related = |replay: &&Replay| {
        replay.plan.cells().iter().any(|cell| scope.cells().contains(cell))
            && replay.plan.query.scope.environment() == scope.environment()
            && replay.plan.query.scope.range().overlaps(&scope.range())
            && replay.plan.patterns.iter().any(|planned| summary.patterns.iter().any(|own| own.id == planned.id))
    };
    let replays = history.iter().filter(is_related).map(|replay| {
        let who = code(&replay.actor);
        let why = code(&replay.reason);
        let state = replay.state.label();
        format!(
            "{} at {} UTC by {who}, {why}. {state}: {}",
            replay.id,
            time(replay.started_at),
            replay.describe_counts()
        )
    });

    let total = plural(summary.total, "dead task");
    let mut text = format!("## {total} in {}, in {}\n", code(scope.environment()), plural(patterns, "pattern"));
    let sections = [
        ("", facts),
        ("Patterns", pattern_lines(summary)),
        ("What stands out", outliers.collect()),
        ("Replays", replays.collect()),
    ];
    for (heading, lines) in sections.into_iter().filter(|(_, lines)| !lines.is_empty()) {
        text += &if heading.is_empty() { "\n".to_owned() } else { format!("\n### {heading}\n\n") };
        text.extend(lines.iter().map(|line| format!("- {line}\n")));
    }
    text + &link.map(|link| format!("\n[Open in DLQ Explorer](<{link}>)\n")).unwrap_or_default()
}

fn pattern_lines(summary: &Summary) -> Vec<String> {
    let (shown, rest) = summary.patterns.split_at(summary.patterns.len().min(PATTERNS));
    let lines = shown.iter().map(|pattern| {
        let state = pattern.triage.as_ref().map(|triage| triage.state).filter(|state| *state != TriageState::Ongoing);
        let state = state.map(|state| format!(", {}", state.label().to_lowercase())).unwrap_or_default();
        let place = pattern.frame.as_ref().map(|frame| format!(" in {}", code(&frame.function))).unwrap_or_default();
        let class = pattern.class.key();
        let reach = Some(pattern.workspaces).filter(|workspaces| *workspaces > 0);
        let reach = reach.map(|workspaces| format!(", {}", plural(workspaces, "workspace"))).unwrap_or_default();
        let seen = span(pattern.first_seen, pattern.last_seen);
        format!("**{}** {}{place}: {class}{state}{reach}, {seen}", count(pattern.count), code(&pattern.title()))
    });
    let others = rest.len() as u64 + summary.other_patterns.values;
    let tasks = rest.iter().map(|pattern| pattern.count).sum::<u64>() + summary.other_patterns.count;
    lines.chain((others > 0).then(|| format!("**{}** in {}", count(tasks), plural(others, "other pattern")))).collect()
}

fn workspaces(summary: &Summary) -> Option<String> {
    let named = summary.values_of(Facet::Workspace).iter().filter(|workspace| !workspace.value.is_empty());
    let most =
        named.take(WORKSPACES).map(|workspace| format!("{} ({})", code(&workspace.value), count(workspace.count)));
    let most = Vec::from_iter(most).join(", ");
    (summary.workspaces > 0).then(|| format!("Workspaces hit: {}, most of all {most}", count(summary.workspaces)))
}

fn describe(step: &Narrowing, summary: &Summary) -> String {
    let is = |exclude: &bool| if *exclude { "is not" } else { "is" };
    match step {
        Narrowing::Died(range) => format!("died {}", span(range.from(), range.to())),
        Narrowing::EventPrefix { prefix } => format!("event starts with {}", code(prefix)),
        Narrowing::Text { text } => format!("contains {}", code(text)),
        Narrowing::Where { expression } => format!("where {}", code(expression)),
        Narrowing::Ids { ids } => format!("among {}", plural(ids.len() as u64, "listed id")),
        Narrowing::Facet { facet, value, exclude } => {
            let pattern = summary.patterns.iter().find(|pattern| *facet == Facet::Pattern && pattern.id == *value);
            format!("{} {} {}", facet.label(), is(exclude), code(pattern.map_or(value, |pattern| pattern.label())))
        }
        Narrowing::Payload { pointer, value, exclude } => {
            format!("{} {} {}", code(&json::dotted(pointer)), is(exclude), code(value))
        }
    }
}

fn time(time: Time) -> String {
    time.format("%F %R").to_string()
}

fn span(from: Time, to: Time) -> String {
    let end = if from.date_naive() == to.date_naive() { to.format("%R").to_string() } else { time(to) };
    format!("{} to {end} UTC", time(from))
}

/// Users' text goes in a code span, where it can be no link, mention or markup.
fn code(text: &str) -> String {
    let text: String = text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    match text.split(|c| c != '`').map(str::len).max().unwrap_or_default() {
        0 if text.is_empty() => "(none)".to_owned(),
        0 => format!("`{text}`"),
        longest => format!("{fence} {text} {fence}", fence = "`".repeat(longest + 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_leave_its_code_span() {
        assert_eq!(code("a`` [x](y)\n# b`"), "``` a`` [x](y) # b` ```");
    }
}
