use std::time::Duration;

use async_trait::async_trait;
use aws_config::{retry::RetryConfig, timeout::TimeoutConfig};
use aws_sdk_athena::{
    Client,
    error::ProvideErrorMetadata,
    operation::start_query_execution::builders::StartQueryExecutionFluentBuilder,
    types::{QueryExecutionContext, QueryExecutionState, ResultConfiguration},
};
use dlqx_cell::sql::{Execution, Limits, Row, Service, Statement, TableName};
use dlqx_model::{Error, Result};
use tokio::sync::OnceCell;

use super::AthenaConfig;
use crate::{archive::ArchiveConfig, aws};

/// Athena throttles by the number of running queries, which takes seconds to fall.
const ATTEMPTS_OF_A_REQUEST: u32 = 6;
const RESTARTS: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Athena {
    config: AthenaConfig,
    /// Its credentials serve Athena too.
    archive: ArchiveConfig,
    client: OnceCell<Client>,
}

impl Athena {
    pub fn new(config: AthenaConfig, archive: ArchiveConfig) -> Self {
        Self { config, archive, client: OnceCell::new() }
    }

    async fn connect(&self) -> Client {
        let ArchiveConfig { profile, region, role_arn, .. } = &self.archive;
        let shared = aws::load(profile.as_deref(), region.as_deref(), role_arn.as_deref()).await;
        let timeouts = TimeoutConfig::builder().connect_timeout(Duration::from_secs(5));
        let retries = RetryConfig::standard().with_initial_backoff(Duration::from_millis(400));
        let mut config = aws_sdk_athena::config::Builder::from(&shared)
            .retry_config(retries.with_max_attempts(ATTEMPTS_OF_A_REQUEST))
            .timeout_config(timeouts.operation_timeout(Duration::from_secs(60)).build());
        if let Some(url) = &self.config.athena_endpoint {
            config = config.endpoint_url(url);
        }
        Client::from_conf(config.build())
    }
}

#[async_trait]
impl Service for Athena {
    async fn start(&self, statement: &Statement, _: &Limits) -> Result<Box<dyn Execution>> {
        let client = self.client.get_or_init(|| self.connect()).await.clone();
        let config = &self.config;
        let results = config.results.as_ref().map(|url| ResultConfiguration::builder().output_location(url).build());
        let parameters = statement.parameters.as_slice();
        // The SDK makes up the request's token, and keeps it when it tries again, so throttling starts nothing twice.
        let start = client
            .start_query_execution()
            .query_string(&statement.text)
            .set_execution_parameters((!parameters.is_empty()).then(|| parameters.to_vec()))
            .query_execution_context(
                QueryExecutionContext::builder().database(TableName::plain(&config.database)).build(),
            )
            .work_group(&config.workgroup)
            .set_result_configuration(results);
        let id = begin(&start).await?;
        Ok(Box::new(Query {
            client,
            start,
            id,
            stage: Stage::Running(FIRST_PAUSE),
            restarts: 0,
            scanned_in_vain: 0,
            scanned: 0,
        }))
    }
}

async fn begin(start: &StartQueryExecutionFluentBuilder) -> Result<String> {
    let started = start.clone().send().await.map_err(|error| refused("StartQueryExecution", &error))?;
    started.query_execution_id.ok_or_else(|| Error::unavailable("it named no query."))
}

struct Query {
    client: Client,
    start: StartQueryExecutionFluentBuilder,
    id: String,
    stage: Stage,
    restarts: u32,
    /// Bytes, by the attempts that failed.
    scanned_in_vain: u64,
    scanned: u64,
}

enum Stage {
    /// With the pause before the next look.
    Running(Duration),
    /// With the token of the next page, unless that is the first.
    Paging(Option<String>),
    Ended,
}

impl Query {
    async fn look(&mut self, pause: Duration) -> Result<()> {
        tokio::time::sleep(pause).await;
        let answer = self.client.get_query_execution().query_execution_id(&self.id).send().await;
        let query = answer.map_err(|error| refused("GetQueryExecution", &error))?.query_execution;
        let (status, statistics) = query.map(|query| (query.status, query.statistics)).unwrap_or_default();
        self.scanned = statistics.and_then(|all| all.data_scanned_in_bytes).unwrap_or(0) as u64;
        let status = status.ok_or_else(|| Error::unavailable("it gave the query no state."))?;
        match status.state() {
            Some(QueryExecutionState::Succeeded) => self.stage = Stage::Paging(None),
            Some(QueryExecutionState::Failed)
                if self.restarts < RESTARTS && status.athena_error().is_some_and(|error| error.retryable) =>
            {
                self.restarts += 1;
                self.scanned_in_vain += std::mem::take(&mut self.scanned);
                self.id = begin(&self.start).await?;
            }
            Some(state @ (QueryExecutionState::Failed | QueryExecutionState::Cancelled)) => {
                self.stage = Stage::Ended;
                let why = status.state_change_reason().unwrap_or("no reason is given");
                return Err(Error::unavailable(format!("the query {} is {}: {why}", self.id, state.as_str())));
            }
            _ => self.stage = Stage::Running(LONGEST_PAUSE.min(pause * 3 / 2)),
        }
        Ok(())
    }

    async fn page(&mut self, token: Option<String>) -> Result<Vec<Row>> {
        let header_rows = usize::from(token.is_none());
        let answer = self.client.get_query_results().query_execution_id(&self.id).set_next_token(token).send().await;
        let answer = answer.map_err(|error| refused("GetQueryResults", &error))?;
        self.stage = answer.next_token.map_or(Stage::Ended, |token| Stage::Paging(Some(token)));
        let rows = answer.result_set.and_then(|set| set.rows).into_iter().flatten().skip(header_rows);
        Ok(rows.map(|row| row.data.into_iter().flatten().map(|cell| cell.var_char_value).collect()).collect())
    }
}

#[async_trait]
impl Execution for Query {
    async fn next(&mut self) -> Result<Option<Vec<Row>>> {
        match &self.stage {
            Stage::Running(pause) => self.look(*pause).await.map(|()| Some(Vec::new())),
            Stage::Paging(token) => self.page(token.clone()).await.map(Some),
            Stage::Ended => Ok(None),
        }
    }

    fn bytes_scanned(&self) -> u64 {
        self.scanned_in_vain + self.scanned
    }

    async fn stop(&mut self) {
        if matches!(self.stage, Stage::Running(_))
            && let Err(error) = self.client.stop_query_execution().query_execution_id(&self.id).send().await
        {
            tracing::warn!("The Athena query {} runs on: {}", self.id, refused("StopQueryExecution", &error));
        }
    }
}

fn refused(action: &str, error: &(impl ProvideErrorMetadata + std::error::Error + 'static)) -> Error {
    let advice = match error.code().unwrap_or_default() {
        "AccessDeniedException" => format!(" These credentials need athena:{action} on the workgroup."),
        "TooManyRequestsException" | "ThrottlingException" => " Athena is at its quota. Try again in a moment.".into(),
        _ => String::new(),
    };
    Error::unavailable(aws::cause("Athena", error).detail + &advice)
}
