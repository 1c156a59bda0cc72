//! One BullMQ queue's failed jobs: a sorted set of ids by the millisecond of death, and a hash for each job.

mod job;

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;
use chrono::TimeDelta;
use dlqx_cell::{destination::DeathId, source::Fate};
use dlqx_model::{
    Error, Result,
    format::{count, duration},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::link::{Link, micros_of, time_of};
use crate::{
    dead_set::{DeadSet, Entry, FrameworkConfig, Job, Retention, Retried, Retry, Revival},
    tls::TlsConfig,
};
use job::Stored;

pub const USUAL_PREFIX: &str = "bull";
const IDS_A_PAGE: usize = 500;
/// A script holds the server up for as long as it runs.
const JOBS_A_SCRIPT: usize = 25;
/// Those of a producer and of a worker.
const CLOCKS_DIFFER: TimeDelta = TimeDelta::seconds(1);
const RETRY: &str = include_str!("retry.lua");
/// From this version on, a job that has a priority is retried with it.
const KEEPS_PRIORITY: [u32; 3] = [6, 3, 16];
/// Each applies to a job whose hash has that field.
const CAUTIONS: [(&str, &str); 2] = [
    ("parentKey", "part of a flow, whose parent is not revived if it has failed or gone on"),
    ("deid", "deduplicated, and a retry does not take the key again, so a twin may run too"),
];

#[derive(Debug, Deserialize, Serialize)]
pub struct BullConfig {
    pub url: Url,
    pub tls: Option<TlsConfig>,
    #[serde(default = "usual_prefix")]
    pub prefix: String,
    pub queue: String,
}

fn usual_prefix() -> String {
    USUAL_PREFIX.to_owned()
}

pub struct BullQueue {
    link: Arc<Link>,
    name: String,
    /// What all of its keys start with.
    base: String,
}

impl FrameworkConfig for BullConfig {
    const SHOWS_SUCCESS: bool = true;

    type Store = BullQueue;

    fn open(&self) -> Result<BullQueue> {
        let link = Link::shared(&self.url, self.tls.as_ref())?;
        Ok(BullQueue { link, name: self.queue.clone(), base: format!("{}:{}:", self.prefix, self.queue) })
    }
}

impl BullQueue {
    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.base)
    }

    async fn score_in(&self, set: &str, id: &str) -> Result<Option<f64>> {
        self.link.ask_one(redis::cmd("ZSCORE").arg(self.key(set)).arg(id)).await
    }

    /// Nothing where the queue does not tell, as before 5.21.2. Fails for one whose retry we do not know.
    async fn version(&self) -> Result<Option<[u32; 3]>> {
        let meta = self.key("meta");
        let (has_meta, written): (bool, Option<String>) =
            self.link.ask(redis::pipe().cmd("EXISTS").arg(&meta).cmd("HGET").arg(&meta).arg("version")).await?;
        let unknown = |what: &str| Error::conflict(format!("{what}, and only BullMQ 5 and 6 are retried in place."));
        if !has_meta {
            return Err(unknown("This queue has no `meta` key, so it is probably Bull's"));
        }
        let Some(written) = written else { return Ok(None) };
        let mut numbers = written.strip_prefix("bullmq:").unwrap_or_default().split(['.', '-']);
        match [(); 3].map(|()| numbers.next().and_then(|number| number.parse().ok()).unwrap_or(0)) {
            version @ [5 | 6, ..] => Ok(Some(version)),
            _ => Err(unknown(&format!("This queue was last opened by {written:?}"))),
        }
    }
}

#[async_trait]
impl DeadSet for BullQueue {
    fn label(&self) -> String {
        format!("BullMQ {}, queue {}", self.link.address, self.base.trim_end_matches(':'))
    }

    async fn counts(&self, bounds: &[f64]) -> Result<Vec<u64>> {
        self.link.counts(&self.key("failed"), bounds).await
    }

    async fn entries(&self, scores: Range<f64>) -> Result<Vec<Entry>> {
        let members = self.link.members(&self.key("failed"), scores, IDS_A_PAGE).await?;
        let entry = |(id, score): (Vec<u8>, f64)| Entry {
            score,
            dead_at: micros_of(score, 1e3),
            id: String::from_utf8_lossy(&id).into(),
            member: Default::default(),
        };
        Ok(members.into_iter().map(entry).collect())
    }

    async fn read(&self, entries: &[Entry]) -> Result<Vec<Option<Job>>> {
        let mut requests = redis::pipe();
        // A key of another type fails only its own job.
        requests.ignore_errors();
        for entry in entries {
            requests.cmd("HMGET").arg(self.key(&entry.id)).arg(&Stored::FIELDS);
        }
        let hashes: Vec<redis::Value> = self.link.ask(&requests).await?;
        let mut jobs = Vec::with_capacity(entries.len());
        for (entry, hash) in entries.iter().zip(hashes) {
            let stored = Stored::from_hash(hash);
            let is_that_death = stored.as_ref().is_ok_and(|stored| stored.finished_on() == Some(entry.score))
                || self.score_in("failed", &entry.id).await? == Some(entry.score);
            jobs.push(is_that_death.then(|| match stored {
                Ok(stored) => stored.into_record(&self.name).into_job(entry),
                Err(why) => Job::unreadable(format!("The failed job {} cannot be read: {why}.", entry.id)),
            }));
        }
        Ok(jobs)
    }

    async fn cautions(&self, entries: &[Entry]) -> Result<Vec<&'static str>> {
        let mut requests = redis::pipe();
        for entry in entries {
            requests.cmd("HMGET").arg(self.key(&entry.id)).arg(&CAUTIONS.map(|(field, _)| field));
        }
        let hashes: Vec<Vec<Option<String>>> = self.link.ask(&requests).await?;
        let all = hashes.into_iter().flat_map(|values| values.into_iter().zip(CAUTIONS));
        let applying = all.filter(|(value, _)| value.as_ref().is_some_and(|value| !value.is_empty()));
        Ok(applying.map(|(_, (_, caution))| caution).collect())
    }

    /// It is an option of each job, so the newest stands for all.
    async fn retention(&self, newest: Option<&Entry>) -> Result<Retention> {
        let options: Option<String> = match newest {
            Some(entry) => {
                self.link.ask_one(redis::cmd("HGET").arg(self.key(&entry.id)).arg("opts")).await.unwrap_or_default()
            }
            None => None,
        };
        let options: Value = options.and_then(|options| serde_json::from_str(&options).ok()).unwrap_or_default();
        let limit = &options["removeOnFail"];
        let seconds = limit["age"].as_i64();
        let jobs = limit.as_u64().or(limit["count"].as_u64());
        let limits = [
            seconds.map(|seconds| format!("for {}", duration(seconds))),
            jobs.map(|jobs| format!("the last {}", count(jobs))),
        ];
        let limits: Vec<_> = limits.into_iter().flatten().collect();
        if limits.is_empty() {
            return Ok(Retention::untold("kept for ever"));
        }
        Ok(Retention {
            max_age: seconds.and_then(TimeDelta::try_seconds),
            in_words: format!("kept by removeOnFail: {}", limits.join(", and ")),
        })
    }

    async fn fates(&self, deaths: &[DeathId]) -> Result<Vec<Fate>> {
        let mut requests = redis::pipe();
        for DeathId { task_id: id, .. } in deaths {
            requests.cmd("ZSCORE").arg(self.key("completed")).arg(id);
            requests.cmd("ZSCORE").arg(self.key("failed")).arg(id);
            requests.cmd("HGET").arg(self.key(id)).arg("timestamp");
        }
        let answers: Vec<Option<f64>> = self.link.ask(&requests).await?;
        let fate = |(answers, death): (&[Option<f64>], &DeathId)| match answers {
            // One that was added after the death is another job with the same id.
            [.., added] if added.is_none_or(|added| time_of(added) > death.dead_at + CLOCKS_DIFFER) => Fate::Unknown,
            [Some(completed), ..] => Fate::Succeeded(time_of(*completed)),
            [_, Some(_), _] => Fate::Dead,
            _ => Fate::Unfinished,
        };
        Ok(answers.chunks(3).zip(deaths).map(fate).collect())
    }
}

#[async_trait]
impl Retry for BullQueue {
    async fn check_layout(&self) -> Result<()> {
        self.version().await?;
        self.link.check_may_retry(&self.key("failed")).await
    }

    async fn retry(&self, jobs: &[Revival]) -> Result<Vec<Retried>> {
        let version = self.version().await?;
        let mut requests = redis::pipe();
        for jobs in jobs.chunks(JOBS_A_SCRIPT) {
            requests.cmd("EVAL").arg(RETRY).arg(1).arg(self.key("failed")).arg(&self.base);
            requests.arg(version.map_or(0, |[major, ..]| major)).arg(version >= Some(KEEPS_PRIORITY));
            for Revival { entry, arguments } in jobs {
                requests.arg(&*entry.id).arg(entry.score.to_string()).arg(arguments.as_deref().unwrap_or_default());
            }
        }
        let answers: Vec<Vec<String>> = self.link.ask_once(&requests).await?;
        Ok(answers.into_iter().flatten().map(super::retried).collect())
    }
}
