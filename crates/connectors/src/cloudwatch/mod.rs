//! A log group of CloudWatch Logs as a source of errors. The service filters it by the tasks' ids.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_cloudwatchlogs::{
    Client,
    operation::filter_log_events::{FilterLogEventsOutput, builders::FilterLogEventsFluentBuilder},
};
use chrono::{TimeDelta, Utc};
use dlqx_cell::source::{ErrorSource, Findings, Sought};
use dlqx_logs::{Matches, Search, Zone};
use dlqx_model::{Error, Result, Time};
use tokio::sync::OnceCell;

use crate::{ErrorsConfig, aws, connector::Connector, urls::decoded};

pub const CONNECTOR: Connector = Connector { errors: LogGroup::open, ..Connector::NONE };

/// The service's limit for a filter pattern.
const LONGEST_PATTERN: usize = 1024;
/// An account may filter five times a second in most regions, and others need some of that.
const PAUSE: Duration = Duration::from_millis(300);
const MOST_REQUESTS: usize = 100;
/// A message may have been failing for a while before the earliest time that it tells.
const LOOK_BACK: TimeDelta = TimeDelta::hours(1);

struct LogGroup {
    config: ErrorsConfig,
    region: Option<String>,
    /// The URL's path, which has a slash in front whether or not the group's name does.
    path: String,
    found: OnceCell<(Client, String)>,
}

/// The ids of one filter pattern, and the times of their tasks.
struct Batch {
    pattern: String,
    from: Time,
    to: Time,
}

impl LogGroup {
    fn open(config: &ErrorsConfig) -> Result<Option<Arc<dyn ErrorSource>>> {
        let Some(rest) = config.url.strip_prefix("cloudwatch://") else { return Ok(None) };
        let parts = rest.split_once('/').filter(|(_, group)| !group.is_empty());
        let unnamed =
            || Error::invalid("Name the region and the log group: cloudwatch://eu-west-1/aws/lambda/billing.");
        let (region, group) = parts.ok_or_else(unnamed)?;
        Ok(Some(Arc::new(Self {
            region: (!region.is_empty()).then(|| region.to_owned()).or(config.region.clone()),
            path: format!("/{}", decoded(group).trim_start_matches('/')),
            config: config.clone(),
            found: OnceCell::new(),
        })))
    }

    /// A request to filter the group.
    async fn request(&self) -> Result<FilterLogEventsFluentBuilder> {
        let (client, name) = self.found.get_or_try_init(|| self.find()).await?;
        Ok(client.filter_log_events().log_group_name(name))
    }

    async fn find(&self) -> Result<(Client, String)> {
        let ErrorsConfig { profile, role_arn, endpoint, .. } = &self.config;
        let shared = aws::load(profile.as_deref(), self.region.as_deref(), role_arn.as_deref()).await;
        let timeouts = TimeoutConfig::builder().operation_timeout(Duration::from_secs(30)).build();
        let mut config = aws_sdk_cloudwatchlogs::config::Builder::from(&shared).timeout_config(timeouts);
        if let Some(endpoint) = endpoint {
            config = config.endpoint_url(endpoint);
        }
        let client = Client::from_conf(config.build());
        let mut failure = Error::not_found(self.label());
        for name in [&self.path[1..], &self.path] {
            let from_now = client.filter_log_events().log_group_name(name).start_time(Utc::now().timestamp_millis());
            match self.send(from_now.limit(1)).await {
                Ok(_) => return Ok((client, name.to_owned())),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    async fn send(&self, request: FilterLogEventsFluentBuilder) -> Result<FilterLogEventsOutput> {
        request.send().await.map_err(|error| {
            let cause = aws::cause("CloudWatch Logs", &error).detail;
            Error::unavailable(format!(
                "{}: {}. It takes logs:FilterLogEvents.",
                self.label(),
                cause.trim_end_matches('.')
            ))
        })
    }

    /// Fails with why some tasks were not looked for.
    async fn read_all(&self, search: &Search, matches: &mut Matches) -> Result<()> {
        let mut requests_left = MOST_REQUESTS;
        for Batch { pattern, from, to } in batches(search) {
            let request = self.request().await?.filter_pattern(pattern);
            let request = request.start_time(from.timestamp_millis().max(0)).end_time(to.timestamp_millis());
            let mut token = None;
            loop {
                requests_left = requests_left.checked_sub(1).ok_or_else(|| self.ran_out())?;
                let page = self.send(request.clone().set_next_token(token)).await?;
                for event in page.events() {
                    let at = event.timestamp().and_then(Time::from_timestamp_millis).unwrap_or_default();
                    let place = format!("{}, stream {}", self.label(), event.log_stream_name().unwrap_or_default());
                    search.read_event(&place, at, event.message().unwrap_or_default(), matches);
                }
                tokio::time::sleep(PAUSE).await;
                token = page.next_token;
                if token.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    fn ran_out(&self) -> Error {
        let label = self.label();
        Error::unavailable(format!(
            "{label}: one search makes {MOST_REQUESTS} requests, so older tasks wait for a later one."
        ))
    }
}

fn batches(search: &Search) -> Vec<Batch> {
    let mut batches: Vec<Batch> = Vec::new();
    // A pattern has no way to quote these.
    for (task, id) in search.wanted_ids().into_iter().filter(|(_, id)| !id.contains(['"', '\\'])) {
        let term = format!("?\"{id}\"");
        let from = task.not_before.unwrap_or(task.first_known - LOOK_BACK);
        match batches.last_mut().filter(|batch| batch.pattern.len() + term.len() < LONGEST_PATTERN) {
            Some(batch) => {
                batch.pattern += &format!(" {term}");
                batch.from = batch.from.min(from);
                batch.to = batch.to.max(task.not_after);
            }
            None if term.len() < LONGEST_PATTERN => batches.push(Batch { pattern: term, from, to: task.not_after }),
            None => {}
        }
    }
    batches
}

#[async_trait]
impl ErrorSource for LogGroup {
    fn label(&self) -> String {
        self.config.url.clone()
    }

    fn key(&self) -> u64 {
        self.config.key()
    }

    fn id_fields(&self) -> &[String] {
        &self.config.id_fields
    }

    async fn check(&self) -> Result<String> {
        self.request().await.map(|_| format!("{} can be filtered", self.label()))
    }

    async fn search(&self, tasks: Arc<[Sought]>) -> Result<Findings> {
        let search = Search::new(tasks, self.id_fields(), Zone::default())?;
        let mut matches = Matches::default();
        if let Err(error) = self.read_all(&search, &mut matches).await {
            matches.problems.push(error.message);
        }
        Ok(matches.finish())
    }
}
