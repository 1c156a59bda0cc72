//! The alerts in the order in which they were raised, and how far each webhook has been told.

use chrono::{TimeDelta, Utc};
use dlqx_model::{Alert, AlertKind, Plan, Result, format::count};

use crate::{Journal, Json, ReplayRow, Transaction, now, sql};

const PAGE: u32 = 100;

impl Journal {
    /// Oldest first, with their numbers. Without `after`, the latest.
    pub async fn alerts(&self, after: Option<i64>) -> Result<Vec<(i64, Alert)>> {
        let select = sql("SELECT number, alert FROM alerts \
             WHERE number > coalesce($1, (SELECT max(number) FROM alerts) - $2) ORDER BY number LIMIT $2");
        let rows: Vec<(i64, Json<Alert>)> = select.bind(after).bind(PAGE).all(&mut *self.read().await?).await?;
        Ok(rows.into_iter().map(|(number, alert)| (number, alert.0)).collect())
    }

    /// A webhook that is new is told only of later alerts.
    pub async fn add_webhook(&self, name: &str) -> Result<()> {
        let insert =
            "INSERT INTO webhooks VALUES ($1, (SELECT coalesce(max(number), 0) FROM alerts), 0) ON CONFLICT DO NOTHING";
        sql(insert).bind(name).run(&mut *self.autocommit().await?).await.map(drop)
    }

    /// The webhook's next alert, which no other server gets for the time of `hold`.
    pub async fn take_alert(&self, webhook: &str, hold: TimeDelta) -> Result<Option<(i64, Alert)>> {
        let next = "SELECT delivered, number, alert FROM webhooks JOIN alerts ON number > delivered \
                    WHERE name = $1 AND held_until <= $2 ORDER BY number LIMIT 1";
        let next: Option<(i64, i64, Json<Alert>)> =
            sql(next).bind(webhook).bind(now()).optional(&mut *self.read().await?).await?;
        let Some((delivered, number, alert)) = next else { return Ok(None) };
        let take = sql("UPDATE webhooks SET held_until = $4 WHERE name = $1 AND delivered = $2 AND held_until <= $3");
        let take = take.bind(webhook).bind(delivered).bind(now()).bind(Utc::now() + hold);
        Ok((take.run(&mut *self.autocommit().await?).await? == 1).then_some((number, alert.0)))
    }

    /// The webhook is done with the alerts up to `number`, and gets its next one after `pause`.
    pub async fn settle_alerts(&self, webhook: &str, number: i64, pause: TimeDelta) -> Result<()> {
        let settle = sql("UPDATE webhooks SET delivered = $2, held_until = $3 WHERE name = $1 AND delivered <= $2");
        let settle = settle.bind(webhook).bind(number).bind(Utc::now() + pause);
        settle.run(&mut *self.autocommit().await?).await.map(drop)
    }
}

pub(crate) async fn raise(transaction: &mut Transaction, alert: &Alert) -> Result<()> {
    let insert = sql("INSERT INTO alerts (id, alert) VALUES ($1, $2) ON CONFLICT DO NOTHING");
    insert.bind(&alert.id).bind(Json(alert)).run(transaction).await.map(drop)
}

pub(crate) async fn raise_halt(transaction: &mut Transaction, row: &ReplayRow, why: &str) -> Result<()> {
    let select = sql("SELECT preview FROM plans WHERE number = $1").bind(row.plan);
    let (Json::<Plan>(plan),) = select.one(transaction).await?;
    let id = row.id();
    let environment = plan.query.scope.environment();
    let alert = Alert {
        id: format!("halt/{}/{}", plan.plan_id, row.epoch),
        kind: AlertKind::ReplayHalted,
        at: Utc::now(),
        environment: environment.to_owned(),
        cells: plan.query.scope.cells().to_vec(),
        title: format!("Replay {id} halted in {environment}, with {} of {} sent", count(row.sent), count(plan.to_send)),
        text: why.to_owned(),
        pattern: None,
        location: format!("history?reason={id}"),
    };
    raise(transaction, &alert).await
}
