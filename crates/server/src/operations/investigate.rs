//! Looking at dead tasks. None of this changes anything.

use dlqx_model::{
    Gaps, Locator, Query, Result, Summary, TaskDetail, TaskPage, TaskRecord, TaskRequest, TaskRow, TasksRequest,
};

use super::Explorer;

const DEFAULT_PAGE: usize = 200;
const LARGEST_PAGE: usize = 5000;

impl Explorer {
    pub async fn summary(&self, query: &Query) -> Result<Summary> {
        let scan = self.scans.start(query.scan_id.clone());
        scan.unless_cancelled(self.engine.summary(query, scan.progress())).await
    }

    pub async fn tasks(&self, request: TasksRequest) -> Result<TaskPage> {
        let (query, limit) = (&request.query, request.limit.unwrap_or(DEFAULT_PAGE).clamp(1, LARGEST_PAGE));
        let scan = self.scans.start(query.scan_id.clone());
        // One more than asked for tells whether another page follows.
        let deaths = scan.unless_cancelled(self.engine.page(query, request.after, limit + 1, scan.progress())).await?;
        let has_more = deaths.len() > limit;
        let mut tasks: Vec<TaskRow> = deaths.into_iter().take(limit).map(Into::into).collect();
        self.add_replays(query.scope.environment(), &mut tasks).await?;
        Ok(TaskPage { next: tasks.last().filter(|_| has_more).map(TaskRow::cursor), tasks })
    }

    pub async fn task(&self, request: &TaskRequest) -> Result<TaskDetail> {
        let mut detail = self.engine.detail(&request.environment, &request.locator).await?;
        self.add_replays(&request.environment, std::slice::from_mut(&mut detail.row)).await?;
        Ok(detail)
    }

    /// Every match from one scan, newest first, to be read with `records` a part at a time.
    pub async fn locate_all(&self, query: &Query) -> Result<(Vec<Locator>, Gaps)> {
        let scan = self.scans.start(query.scan_id.clone());
        let (deaths, gaps) = scan.unless_cancelled(self.engine.all(query, scan.progress())).await?;
        Ok((deaths.into_iter().map(|death| death.locator).collect(), gaps))
    }

    pub async fn records(&self, environment: &str, locators: &[Locator]) -> Result<Vec<(TaskRow, TaskRecord)>> {
        let found = self.engine.records(environment, locators).await.into_iter();
        let (mut rows, records): (Vec<TaskRow>, Vec<_>) =
            found.map(|task| task.map(|(death, record)| (death.into(), record))).collect::<Result<_>>()?;
        self.add_replays(environment, &mut rows).await?;
        Ok(rows.into_iter().zip(records).collect())
    }

    async fn add_replays(&self, environment: &str, rows: &mut [TaskRow]) -> Result<()> {
        let Some(journal) = self.existing_journal().await? else { return Ok(()) };
        for rows in rows.chunks_mut(LARGEST_PAGE) {
            journal.add_replays(environment, rows).await?;
        }
        Ok(())
    }
}
