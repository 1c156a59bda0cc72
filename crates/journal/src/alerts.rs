//! The alerts in the order in which they were raised, and how far each webhook has been told.

use chrono::{TimeDelta, Utc};
use dlqx_model::{Alert, AlertKind, Plan, Result, format::count};
use sqlx::types::Json;

use crate::{Journal, Orders, Transaction, failed, now};

const PAGE: u32 = 100;

impl Journal {
    /// Oldest first, with their numbers. Without `after`, the latest.
    pub async fn alerts(&self, after: Option<i64>) -> Result<Vec<(i64, Alert)>> {
        let select = "SELECT number, alert FROM alerts WHERE number > coalesce($1, (SELECT max(number) FROM alerts) - $2) \
                      ORDER BY number LIMIT $2";
        let rows: Vec<(i64, Json<Alert>)> =
            sqlx::query_as(select).bind(after).bind(PAGE).fetch_all(&self.pool).await.map_err(failed)?;
        Ok(rows.into_iter().map(|(number, alert)| (number, alert.0)).collect())
    }

    /// A webhook that is new is told only of later alerts.
    pub async fn add_webhook(&self, name: &str) -> Result<()> {
        let insert =
            "INSERT INTO webhooks VALUES ($1, (SELECT coalesce(max(number), 0) FROM alerts), 0) ON CONFLICT DO NOTHING";
        sqlx::query(insert).bind(name).execute(&self.pool).await.map(drop).map_err(failed)
    }

    /// The webhook's next alert, which no other server gets for the time of `hold`.
    pub async fn take_alert(&self, webhook: &str, hold: TimeDelta) -> Result<Option<(i64, Alert)>> {
        let next = "SELECT delivered, number, alert FROM webhooks JOIN alerts ON number > delivered \
                    WHERE name = $1 AND held_until <= $2 ORDER BY number LIMIT 1";
        let next: Option<(i64, i64, Json<Alert>)> =
            sqlx::query_as(next).bind(webhook).bind(now()).fetch_optional(&self.pool).await.map_err(failed)?;
        let Some((delivered, number, alert)) = next else { return Ok(None) };
        let take =
            sqlx::query("UPDATE webhooks SET held_until = $4 WHERE name = $1 AND delivered = $2 AND held_until <= $3");
        let take = take.bind(webhook).bind(delivered).bind(now()).bind((Utc::now() + hold).timestamp_micros());
        Ok((take.execute(&self.pool).await.map_err(failed)?.rows_affected() == 1).then_some((number, alert.0)))
    }

    /// The webhook is done with the alerts up to `number`, and gets its next one after `pause`.
    pub async fn settle_alerts(&self, webhook: &str, number: i64, pause: TimeDelta) -> Result<()> {
        let settle =
            sqlx::query("UPDATE webhooks SET delivered = $2, held_until = $3 WHERE name = $1 AND delivered <= $2");
        let settle = settle.bind(webhook).bind(number).bind((Utc::now() + pause).timestamp_micros());
        settle.execute(&self.pool).await.map(drop).map_err(failed)
    }
}

pub(crate) async fn raise(transaction: &mut Transaction, alert: &Alert) -> Result<()> {
    let insert = sqlx::query("INSERT INTO alerts (id, alert) VALUES ($1, $2) ON CONFLICT DO NOTHING");
    insert.bind(&alert.id).bind(Json(alert)).execute(&mut **transaction).await.map(drop).map_err(failed)
}

pub(crate) async fn raise_halt(transaction: &mut Transaction, orders: &Orders, why: &str) -> Result<()> {
    let select = sqlx::query_scalar("SELECT preview FROM plans WHERE number = $1").bind(orders.plan);
    let Json::<Plan>(plan) = select.fetch_one(&mut **transaction).await.map_err(failed)?;
    let (id, environment) = (orders.id(), plan.query.scope.environment());
    let alert = Alert {
        id: format!("halt/{}/{}", plan.plan_id, orders.epoch),
        kind: AlertKind::ReplayHalted,
        at: Utc::now(),
        environment: environment.to_owned(),
        cells: plan.query.scope.cells().to_vec(),
        title: format!(
            "Replay {id} halted in {environment}, with {} of {} sent",
            count(orders.sent),
            count(plan.to_send)
        ),
        text: why.to_owned(),
        pattern: None,
        location: format!("history?reason={id}"),
    };
    raise(transaction, &alert).await
}
