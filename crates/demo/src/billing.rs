//! A Celery queue's dead letters, as collecting them from RabbitMQ would leave them. They carry no error: that is in the
//! worker's log.

use std::{fs, io, path::Path};

use chrono::{DateTime, TimeDelta, Utc};
use dlqx_model::{Broker, BrokerMessage, Header};
use dlqx_records::Letter;
use rand::{RngExt, rngs::SmallRng};
use serde_json::json;

const TASKS: u32 = 420;
/// The last tasks' failures have not reached the log yet.
const LOG_LAG: TimeDelta = TimeDelta::minutes(4);

struct Cause {
    task: &'static str,
    frames: &'static str,
    error: &'static str,
}

static CAUSES: [Cause; 3] = [
    Cause {
        task: "billing.charge",
        frames: r#"  File "/srv/billing/tasks/charge.py", line 31, in charge
    receipt = gateway.capture(order_id, amount, currency)
  File "/srv/billing/gateway/client.py", line 88, in capture
    raise GatewayTimeout(f"no answer within {self.timeout} s")"#,
        error: "gateway.errors.GatewayTimeout: no answer within 10 s",
    },
    Cause {
        task: "billing.charge",
        frames: r#"  File "/srv/billing/tasks/charge.py", line 27, in charge
    amount = to_minor_units(amount, currency)
  File "/srv/billing/money.py", line 14, in to_minor_units
    return round(amount * 10 ** EXPONENTS[currency])"#,
        error: "KeyError: 'CHF'",
    },
    Cause {
        task: "billing.refund",
        frames: r#"  File "/srv/billing/tasks/refund.py", line 19, in refund
    raise ValueError("the refund exceeds the charge")"#,
        error: "ValueError: the refund exceeds the charge",
    },
];

pub fn write(folder: &Path, now: DateTime<Utc>, random: &mut SmallRng) -> io::Result<()> {
    let mut records = Vec::new();
    let mut log = String::new();
    for number in 0..TASKS {
        let dead_at = now - TimeDelta::seconds(i64::from(TASKS - number) * 25);
        let which = [0, 0, 0, 1, 1, 2][random.random_range(0..6)];
        let cause = &CAUSES[which];
        let id = uuid(random.random());
        let currency = if which == 1 { "CHF" } else { ["EUR", "USD"][random.random_range(0..2)] };
        let body =
            json!([[40_000 + number], {"amount": random.random_range(5..900), "currency": currency}, {"chain": null}]);
        letter(cause, &id, body.to_string().into(), dead_at).write_record(now, &[], &mut records);
        if now - dead_at > LOG_LAG {
            log += &log_lines(cause, &id, dead_at);
        }
    }
    fs::create_dir_all(folder.join("billing.dead"))?;
    fs::write(folder.join("billing.dead/collected.jsonl"), records)?;
    fs::write(folder.join("worker.log"), log)
}

fn uuid(bits: u128) -> String {
    let hex = format!("{bits:032x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

fn letter(cause: &Cause, id: &str, body: Vec<u8>, dead_at: DateTime<Utc>) -> Letter {
    let header = |name, kind, value: &str| Header::new(name, kind, Some(value.as_bytes()));
    let nested = |name, kind, items| Header { items: Some(items), ..Header::new(name, kind, None) };
    let death = vec![
        header("count", "i64", "1"),
        header("queue", "string", "billing"),
        header("reason", "string", "rejected"),
        header("time", "timestamp", &dead_at.timestamp().to_string()),
    ];
    let headers = vec![
        header("id", "string", id),
        header("task", "string", cause.task),
        nested("x-death", "array", vec![nested("", "table", death)]),
    ];
    let message =
        BrokerMessage { identity: id.replace('-', ""), ..BrokerMessage::new(Broker::Rabbitmq, Some(&body), headers) };
    Letter::new(message, Some(body), "billing.dead")
}

fn log_lines(Cause { task, frames, error }: &Cause, id: &str, at: DateTime<Utc>) -> String {
    let time = at.format("%F %T,%3f");
    format!(
        "[{time}: INFO/MainProcess] Task {task}[{id}] received\n\
         [{time}: ERROR/ForkPoolWorker-2] Task {task}[{id}] raised unexpected: {error}\n\
         Traceback (most recent call last):\n  \
         File \"/srv/billing/.venv/lib/python3.12/site-packages/celery/app/trace.py\", line 453, in trace_task\n    \
         R = retval = fun(*args, **kwargs)\n{frames}\n{error}\n"
    )
}
