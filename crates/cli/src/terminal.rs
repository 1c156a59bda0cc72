//! Tables, progress bars and warnings. Users' text is made harmless here.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use anyhow::Result;
use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use dlqx_model::{Gaps, Time};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::backend::Backend;

pub const TICK: Duration = Duration::from_millis(100);
const PROBLEMS_SHOWN: usize = 5;
/// With less room than this, long lines read better than a wrapped column.
const NARROWEST_WRAP: u16 = 30;

/// Whether it would move the cursor, change colours or reorder the line.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out the unsafe characters.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

pub fn line(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text.as_ref()))
}

/// Exact bytes, unless a terminal would show them.
pub fn file(text: &str) -> io::Result<()> {
    if io::stdout().is_terminal() { text.lines().try_for_each(line) } else { io::stdout().write_all(text.as_bytes()) }
}

pub fn note(text: impl AsRef<str>) {
    eprintln!("{}", printable(text.as_ref()));
}

pub fn json_line(value: &impl Serialize) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", printable_json(&serde_json::to_string(value)?))?)
}

/// Exact bytes, unless a terminal would show them. It then still reads as the same JSON.
pub fn json_file(text: &str) -> io::Result<()> {
    if io::stdout().is_terminal() { file(&printable_json(text)) } else { file(text) }
}

/// Outside its strings, JSON has no unsafe character but layout, and inside them any may be escaped.
fn printable_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if is_unsafe(c) && !c.is_ascii_whitespace() {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

pub fn time(time: Time) -> String {
    time.format("%F %T").to_string()
}

/// A heading that starts with `>` aligns its column to the right. Only the last column wraps.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(headings.map(|heading| heading.trim_start_matches('>')));
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell))));
    let others: u16 =
        table.column_max_content_widths()[..N - 1].iter().fold(0, |sum, width| sum.saturating_add(width + 2));
    if table.width().is_some_and(|width| width < others.saturating_add(NARROWEST_WRAP)) {
        table.set_content_arrangement(ContentArrangement::Disabled);
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if headings[index].starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
        if index + 1 < N {
            column.set_constraint(comfy_table::ColumnConstraint::ContentWidth);
        }
    }
    writeln!(io::stdout(), "{}", table.trim_fmt())
}

/// Drawn on standard error, and only when that is a terminal.
pub fn progress_bar(verb: &'static str, noun: &str) -> Result<ProgressBar> {
    let style =
        ProgressStyle::with_template(&format!("{{prefix}} {{bar:30}} {{human_pos}} of {{human_len}} {noun} {{msg}}"))?;
    Ok(ProgressBar::new(0).with_style(style).with_prefix(verb))
}

/// A command runs one scan at a time.
pub fn scan_id() -> String {
    format!("terminal-{}", std::process::id())
}

pub async fn while_scanning<T>(backend: &Backend, scan: impl Future<Output = dlqx_model::Result<T>>) -> Result<T> {
    let bar = progress_bar("Reading", "objects")?;
    let mut scan = std::pin::pin!(scan);
    loop {
        if let Ok(result) = tokio::time::timeout(TICK, &mut scan).await {
            bar.finish_and_clear();
            return Ok(result?);
        }
        let progress = backend.scan_progress(&scan_id()).await.ok().flatten().unwrap_or_default();
        bar.set_length(progress.objects);
        bar.set_position(progress.objects_done);
    }
}

pub fn warn_of(gaps: &Gaps) {
    if let Some(unread) = gaps.unread() {
        note(format!("warning: could not read {unread}; the counts leave that out."));
    }
    for gap in gaps.others() {
        note(format!("warning: {gap}, so the counts are not exact."));
    }
    for problem in gaps.problems.iter().take(PROBLEMS_SHOWN) {
        note(format!("  {}: {}", problem.place(), problem.cause));
    }
    for notice in &gaps.notices {
        note(format!("warning: {notice}"));
    }
}

pub fn agrees(question: &str) -> io::Result<bool> {
    eprint!("{} [y/N] ", printable(question));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
