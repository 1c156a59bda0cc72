//! Which tasks are meant.

use std::path::PathBuf;

use anyhow::{Result, bail};
use chrono::{TimeDelta, Utc};
use clap::Args;
use dlqx_model::{
    Filter, Narrowing, OverviewRequest, Query, Scope, Status, Time, TimeRange, expression, format::plural, ids,
    time::parse_duration,
};
use url::Url;

use super::{Additions, CellChoice, Chosen, Errors, Place, parse_name, parse_time};
use crate::{backend::Backend, input, terminal};

#[derive(Args)]
pub struct Look {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Nothing writes new deaths to this source, so a canary cannot be judged by it
    #[arg(long, conflicts_with = "server")]
    snapshot: bool,
    #[command(flatten)]
    pub place: Place,
    #[command(flatten)]
    pub cells: CellChoice,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    errors: Errors,
}

#[derive(Args)]
#[command(next_help_heading = "Which tasks")]
pub struct Selection {
    /// The start of the range, such as 2026-12-01T10:00:00Z [default for a queue or a stream: all that it holds]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<Time>,
    /// The end of the range, which is excluded [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time, requires = "from")]
    to: Option<Time>,
    /// A range that ends now, such as 6h
    #[arg(long, value_name = "LENGTH", value_parser = parse_duration, conflicts_with_all = ["from", "to"])]
    since: Option<TimeDelta>,
    /// Only events that start with this
    #[arg(long, value_name = "PREFIX")]
    event_prefix: Option<String>,
    /// Only this workspace
    #[arg(long, value_name = "ID")]
    workspace: Option<String>,
    /// Only tasks with this text in their error, stack or payload, in any case, or as their whole id
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    /// Only tasks for which this holds, such as 'payload.amount > 1000 and class = "transient"'; repeat it for more
    #[arg(long = "where", value_name = "EXPRESSION", value_parser = parse_expression)]
    expressions: Vec<String>,
    /// Only the tasks whose ids are in this file, one a line; - is standard input
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// Only this pattern
    #[arg(long, value_name = "ID")]
    pub pattern: Option<String>,
    /// Only these of open, replayed, died-again and dismissed; separate them with commas
    #[arg(long, value_delimiter = ',', value_parser = parse_name::<Status>)]
    status: Vec<Status>,
}

impl Look {
    pub async fn open(&self, destination: Option<Url>) -> Result<Backend> {
        self.place.open(Additions { destination, is_snapshot: self.snapshot, errors: Some(&self.errors) }).await
    }
    pub async fn query(&self, backend: &Backend) -> Result<Query> {
        self.query_or_since(None, backend).await
    }

    /// `usual` is how far back to go when no range is given.
    pub async fn query_or_since(&self, usual: Option<TimeDelta>, backend: &Backend) -> Result<Query> {
        let Selection { from, to, since, .. } = &self.selection;
        let filter = self.selection.filter()?;
        let chosen = self.place.choose(&self.cells, backend).await?;
        chosen.check_has_cells()?;
        let range = match (from, since.or(usual)) {
            (Some(from), _) => TimeRange::new(*from, to.unwrap_or_else(Utc::now))?,
            (None, Some(length)) => TimeRange::ending_at(Utc::now(), length)?,
            (None, None) => all_that_is_held(&chosen, backend).await?,
        };
        let query = Query {
            scan_id: Some(terminal::scan_id()),
            ..Query::new(Scope::new(chosen.environment.name, chosen.cells, range)?, filter)
        };
        if query.filter.ids().is_some() {
            warn_of_missing_ids(&query, backend).await?;
        }
        Ok(query)
    }
}

impl Selection {
    fn filter(&self) -> Result<Filter> {
        let Self { event_prefix, workspace, text, pattern, .. } = self;
        // An unset shell variable must not quietly turn one workspace's replay into everyone's.
        if [event_prefix, workspace, text, pattern].iter().any(|option| option.as_deref() == Some("")) {
            bail!("A filter's value is empty. Give it a value, or leave the flag out.");
        }
        let mut filter = Filter::from_options(event_prefix.clone(), workspace.clone(), text.clone(), pattern.clone());
        filter.0.extend(self.expressions.iter().cloned().map(|expression| Narrowing::Where { expression }));
        if let Some(path) = &self.ids {
            filter.0.push(Narrowing::Ids { ids: ids::parse(&input::read(path)?)? });
        }
        let unwanted = Status::ALL.into_iter().filter(|other| !self.status.is_empty() && !self.status.contains(other));
        filter.0.extend(unwanted.map(Narrowing::hiding));
        Ok(filter)
    }
}

fn parse_expression(text: &str) -> dlqx_model::Result<String> {
    expression::parse(text).map(|_| text.to_owned()).map_err(|mistake| mistake.into_error(text))
}

async fn warn_of_missing_ids(query: &Query, backend: &Backend) -> Result<()> {
    let missing = terminal::while_scanning(backend, backend.missing_ids(query)).await?;
    let days = (Utc::now() - query.scope.range().from()).num_days() + 30;
    let further_back = format!("not found in this range. To look further back, pass --since {days}d");
    for (ids, why) in [(missing.not_in_range, &*further_back), (missing.filtered_out, "left out by the other filters")]
    {
        if !ids.is_empty() {
            terminal::note(format!("warning: {} {why}:", plural(ids.len() as u64, "id")));
            ids.iter().for_each(|id| terminal::note(format!("  {id}")));
        }
    }
    Ok(())
}

/// An archive has no such end to it.
async fn all_that_is_held(Chosen { environment, cells, .. }: &Chosen, backend: &Backend) -> Result<TimeRange> {
    if !cells.iter().all(|cell| environment.broker_cells.contains(cell)) {
        bail!("A time range is required. Add --since 6h, or --from and --to.");
    }
    let now = backend.setup().await?.now;
    let request = OverviewRequest { environment: environment.name.clone(), cells: Some(cells.clone()) };
    let overview = backend.overview(request).await?;
    let first_deaths = overview.cells.iter().filter_map(|cell| cell.tasks.as_ref()?.first_death);
    let from = first_deaths.fold(now - TimeDelta::minutes(1), Time::min);
    Ok(TimeRange::new(from, now)?)
}
