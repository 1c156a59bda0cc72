//! One made-up dead task, and its record.

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use rand::{RngExt, rngs::SmallRng};
use serde_json::{Value, json};

use crate::{CELLS, faults::Fault};

#[derive(Clone)]
pub struct Task {
    pub fault: &'static Fault,
    pub dead_at: DateTime<Utc>,
    pub cell: usize,
    pub workspace: u32,
    pub client: &'static str,
    pub source: &'static str,
    /// The replay that it came back from.
    pub replay_id: Option<String>,
    /// The id and all lesser details follow from this, so a task that dies again is the same task.
    seed: u64,
}

impl Task {
    pub fn new(fault: &'static Fault, dead_at: DateTime<Utc>, random: &mut SmallRng) -> Self {
        let seed = random.random();
        Self {
            fault,
            dead_at,
            cell: random.random_range(0..CELLS.len()),
            // A few large workspaces and many small ones.
            workspace: 1000 + (random.random::<f64>().powi(3) * 900.0) as u32,
            client: pick(&["4.1.0", "4.2.0", "4.2.1", "4.3.0", "4.3.1"], random.random()),
            source: pick(&["editor", "editor", "editor", "api", "api", "automation", "bulk_import"], random.random()),
            replay_id: None,
            seed,
        }
    }

    pub fn id(&self) -> String {
        format!("tsk_{:010x}", self.seed >> 24)
    }

    pub fn record(&self) -> Value {
        let fault = self.fault;
        let seed = self.seed;
        let uuid = format!(
            "{:08x}-{:04x}-4{:03x}-a{:03x}-{:012x}",
            seed as u32,
            seed >> 48,
            seed % 4093,
            seed % 4091,
            seed >> 16
        );
        let host = format!("10.{}.4.{}:9200", self.cell + 1, seed % 12 + 10);
        let fill = |text: &str| {
            text.replace("{id}", &uuid).replace("{host}", &host).replace("{n}", &(seed % 50 + 5).to_string())
        };
        let message = fill(fault.message);
        let event = pick(fault.events, seed);
        let stamp = |time: DateTime<Utc>| time.to_rfc3339_opts(SecondsFormat::Millis, true);
        let mut record = json!({
            "id": self.id(),
            "event": event,
            "task_group": event.split('.').next(),
            "workspace_id": format!("ws_{}", self.workspace),
            "actor": format!("user_{}", seed % 40_000),
            "cell": CELLS[self.cell],
            "worker": format!("worker-{}", seed % 23),
            "payload": {
                "page_id": format!("pg_{:08x}", seed as u32),
                "revision": seed % 2000,
                "sequence": seed >> 1,
                "source": self.source,
                "client": { "platform": pick(&["web", "desktop", "ios", "android"], seed >> 8), "version": self.client },
                "block_ids": (0..seed % 7).map(|block| format!("blk_{:06x}", (seed >> (block * 5)) & 0xff_ffff)).collect::<Vec<_>>(),
                "parent_id": null,
            },
            "error_type": fault.error_type,
            "stack": fill(fault.stack).replace("{error}", &format!("{}: {message}", fault.error_type)),
            "error_message": message,
            "enqueued_at": stamp(self.dead_at - TimeDelta::milliseconds((seed % 3000 + 2600) as i64)),
            "attempts": 5,
            "dead_at": stamp(self.dead_at),
        });
        if event.starts_with("calendar.") || event.starts_with("webhook.") {
            record["partition"] = json!(self.workspace % 4);
            record["offset"] = json!(self.dead_at.timestamp_millis() % 1_000_000_000_000 / 20_000);
        }
        if let Some(replay_id) = &self.replay_id {
            record["replay_id"] = json!(replay_id);
            record["enqueued_at"] = json!(stamp(self.dead_at - TimeDelta::seconds(1)));
        }
        record
    }
}

fn pick(choices: &[&'static str], seed: u64) -> &'static str {
    choices[(seed % choices.len() as u64) as usize]
}
