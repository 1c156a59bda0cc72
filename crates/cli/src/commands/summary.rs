use anyhow::Result;
use dlqx_model::{
    HistoryFilter, Summary, TriageState,
    format::{count, duration, plural},
    incident,
    time::rfc3339,
};

use crate::{
    arguments,
    terminal::{self, line, table, time},
};

const HISTOGRAM_ROWS: usize = 30;
const BAR_WIDTH: u64 = 40;
const PATTERN_ROWS: usize = 20;

pub async fn run(arguments::Summary { markdown, look }: arguments::Summary) -> Result<()> {
    let backend = look.open(None).await?;
    let query = look.query(&backend).await?;
    let summary = terminal::while_scanning(&backend, backend.summary(&query)).await?;
    terminal::warn_of(&summary.gaps);
    for problem in &summary.missing_errors.problems {
        terminal::note(format!("warning: {problem}"));
    }
    if look.json {
        return terminal::json_line(&summary);
    }

    let range = query.scope.range();
    if markdown {
        let filter = HistoryFilter { from: Some(range.from()), ..HistoryFilter::default() };
        let history = if summary.gaps.stale_statuses { Vec::new() } else { backend.history(filter).await? };
        return Ok(terminal::file(&incident::markdown(&query, &summary, &history, None))?);
    }
    let patterns = plural(summary.pattern_count(), "pattern");
    let exactness = summary.gaps.describe().unwrap_or("exact".to_owned());
    let total = plural(summary.total, "dead task");
    let from = time(range.from());
    let to = time(range.to());
    let open = summary.describe_open().map(|open| format!(": {open}")).unwrap_or_default();
    line(format!("{total} in {patterns}, {from} to {to} UTC ({exactness}){open}"))?;
    summary.missing_errors.describe().iter().try_for_each(line)?;
    summary.scan.sql.iter().try_for_each(|usage| line(format!("It took {}.", usage.describe())))?;
    let sources = backend.sources(query.scope.environment(), query.scope.cells()).await?;
    sources.iter().map(super::collect::describe).try_for_each(line)?;
    let has_queue = sources.iter().any(|state| state.queue.is_some());
    match summary.nearest {
        None if summary.scan.objects == 0 && has_queue => line("A queue shows here once `dlqx collect` has run.")?,
        None if summary.scan.objects == 0 && !sources.is_empty() => {}
        Some(nearest) => line(format!("The nearest dead tasks are around {}.", rfc3339(nearest)))?,
        None if summary.scan.objects == 0 && summary.scan.sql.is_none() => {
            line("There are no files to read. Names that start with _ or . are left out.")?
        }
        None if summary.total == 0 => line(format!("The range holds {} before any filter.", count(summary.in_range)))?,
        None => print_tables(&summary)?,
    }
    Ok(())
}

fn print_tables(summary: &Summary) -> Result<()> {
    let least = summary.histogram.len().div_ceil(HISTOGRAM_ROWS) as i64;
    let row_seconds = summary.bucket_seconds * [1, 2, 3, 6].into_iter().find(|buckets| *buckets >= least).unwrap_or(12);
    let rows =
        summary.histogram.chunk_by(|a, b| a.start.timestamp() / row_seconds == b.start.timestamp() / row_seconds);
    let rows = rows.map(|row| (row[0].start, row.iter().map(|bucket| bucket.count).sum::<u64>()));
    let tallest = rows.clone().map(|(_, tasks)| tasks).max().unwrap_or(1);
    let bar = |tasks: u64| "█".repeat((tasks * BAR_WIDTH).div_ceil(tallest) as usize);
    let width = format!("per {}", duration(row_seconds));
    line("")?;
    table(["From (UTC)", ">Tasks", &width], rows.map(|(start, tasks)| [time(start), count(tasks), bar(tasks)]))?;

    for spike in &summary.spikes {
        let from = rfc3339(spike.from);
        let to = rfc3339(spike.to);
        line(format!(
            "A spike of {}, where {} is usual: --from {from} --to {to}",
            count(spike.count),
            count(spike.usual)
        ))?;
    }
    line("")?;
    let (shown, rest) = summary.patterns.split_at(summary.patterns.len().min(PATTERN_ROWS));
    let rows = shown.iter().map(|pattern| {
        let place = pattern.frame.as_ref().map(|frame| format!(" (in {})", frame.function)).unwrap_or_default();
        let state = pattern.triage.as_ref().map(|triage| triage.state).filter(|state| *state != TriageState::Ongoing);
        let state = state.map(|state| format!(" [{}]", state.label())).unwrap_or_default();
        [
            count(pattern.count),
            pattern.id.clone(),
            pattern.class.key().to_owned(),
            format!("{}{place}{state}", pattern.title()),
        ]
    });
    table([">Tasks", "Pattern", "Class", "Error"], rows)?;
    let more = rest.len() as u64 + summary.other_patterns.values;
    if more > 0 {
        let tasks = summary.total - shown.iter().map(|pattern| pattern.count).sum::<u64>();
        line(format!("and {} in {}", plural(tasks, "task"), plural(more, "smaller pattern")))?;
    }

    if let Some(first) = summary.outliers.first() {
        let percent = |share: f64| format!("{:.0}%", share * 100.0);
        let rows = summary.outliers.iter().map(|outlier| {
            let value =
                format!("{} = {}{}", outlier.field, outlier.value, if outlier.sampled { " (sampled)" } else { "" });
            [percent(outlier.share), percent(outlier.share_elsewhere), value]
        });
        line("")?;
        table([">These", &format!(">{}", first.against.label()), "What stands out"], rows)?;
    }
    Ok(())
}
