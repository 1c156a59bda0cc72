//! Sidekiq's dead set, which all of its queues share: the jobs' JSON, by the second of death.

mod job;

use std::{collections::HashSet, ops::Range, sync::Arc};

use async_trait::async_trait;
use chrono::Utc;
use dlqx_cell::{destination::DeathId, source::Fate};
use dlqx_model::Result;
use serde::{Deserialize, Serialize};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::link::{Link, micros_of};
use crate::{
    dead_set::{DeadSet, Entry, FrameworkConfig, Job, Retention, Retried, Retry, Revival},
    tls::TlsConfig,
};
use job::Stored;

/// Each is a whole job.
const MEMBERS_A_PAGE: usize = 100;
const JOBS_A_SCRIPT: usize = 25;
const MOST_QUEUES: usize = 500;
/// Of each queue, from the end where jobs are added, and of the jobs that wait for a retry.
const MOST_LOOKED_THROUGH: usize = 10_000;
const RETRY: &str = include_str!("retry.lua");

#[derive(Debug, Deserialize, Serialize)]
pub struct SidekiqConfig {
    pub url: Url,
    pub tls: Option<TlsConfig>,
    /// Sidekiq 6 may have one.
    pub namespace: Option<String>,
}

pub struct Morgue {
    link: Arc<Link>,
    /// What all of its keys start with.
    base: String,
}

impl FrameworkConfig for SidekiqConfig {
    const SHOWS_SUCCESS: bool = false;

    type Store = Morgue;

    fn open(&self) -> Result<Morgue> {
        let base = self.namespace.as_ref().map(|namespace| format!("{namespace}:")).unwrap_or_default();
        Ok(Morgue { link: Link::shared(&self.url, self.tls.as_ref())?, base })
    }
}

impl Morgue {
    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.base)
    }

    /// The ids of the jobs that wait in a queue, or for their next retry. Sidekiq has no index of them.
    async fn waiting_ids(&self) -> Result<HashSet<String>> {
        let queues: Vec<String> =
            self.link.ask_one(redis::cmd("SRANDMEMBER").arg(self.key("queues")).arg(MOST_QUEUES)).await?;
        let lists = queues.iter().map(|queue| ("LRANGE", self.key(&format!("queue:{queue}"))));
        let mut ids = HashSet::new();
        for (command, key) in Vec::from_iter(lists.chain([("ZRANGE", self.key("retry"))])) {
            for start in (0..MOST_LOOKED_THROUGH).step_by(MEMBERS_A_PAGE) {
                let page: Vec<Vec<u8>> =
                    self.link.ask_one(redis::cmd(command).arg(&key).arg(start).arg(start + MEMBERS_A_PAGE - 1)).await?;
                ids.extend(page.iter().filter_map(|job| Some(Stored::parse(job).ok()?.text("jid"))));
                if page.len() < MEMBERS_A_PAGE {
                    break;
                }
            }
        }
        Ok(ids)
    }
}

#[async_trait]
impl DeadSet for Morgue {
    fn label(&self) -> String {
        format!("Sidekiq {}, set {}", self.link.address, self.key("dead"))
    }

    async fn counts(&self, bounds: &[f64]) -> Result<Vec<u64>> {
        self.link.counts(&self.key("dead"), bounds).await
    }

    async fn entries(&self, scores: Range<f64>) -> Result<Vec<Entry>> {
        let members = self.link.members(&self.key("dead"), scores, MEMBERS_A_PAGE).await?;
        let entry = |(member, score): (Vec<u8>, f64)| {
            let id =
                Stored::parse(&member).map_or_else(|_| format!("{:016x}", xxh3_64(&member)), |job| job.text("jid"));
            Entry { score, dead_at: micros_of(score, 1e6), id: id.into(), member: member.into() }
        };
        Ok(members.into_iter().map(entry).collect())
    }

    /// A member is the whole job, so this asks nothing.
    async fn read(&self, entries: &[Entry]) -> Result<Vec<Option<Job>>> {
        let job = |entry: &Entry| match Stored::parse(&entry.member) {
            Ok(stored) => stored.to_record().into_job(entry),
            Err(why) => Job::unreadable(format!(
                "The member of the dead set with the score {} is not a job: {why}.",
                entry.score
            )),
        };
        Ok(entries.iter().map(job).map(Some).collect())
    }

    async fn retention(&self, _: Option<&Entry>) -> Result<Retention> {
        Ok(Retention::untold("kept for 180 days, and 10,000 at most"))
    }

    async fn fates(&self, deaths: &[DeathId]) -> Result<Vec<Fate>> {
        let waiting = self.waiting_ids().await?;
        Ok(deaths
            .iter()
            .map(|death| if waiting.contains(&death.task_id) { Fate::Unfinished } else { Fate::Unknown })
            .collect())
    }
}

#[async_trait]
impl Retry for Morgue {
    /// Sidekiq writes no version, so each job's own shape is checked when it is retried.
    async fn check_layout(&self) -> Result<()> {
        self.link.check_may_retry(&self.key("dead")).await
    }

    async fn retry(&self, jobs: &[Revival]) -> Result<Vec<Retried>> {
        let now = Utc::now();
        let pushes: Vec<_> =
            jobs.iter().map(|job| Stored::parse(&job.entry.member)?.retried(now, job.arguments.as_deref())).collect();
        let known: Vec<_> =
            jobs.iter().zip(&pushes).filter_map(|(job, push)| Some((&job.entry, push.as_ref().ok()?))).collect();
        let mut requests = redis::pipe();
        for jobs in known.chunks(JOBS_A_SCRIPT) {
            requests.cmd("EVAL").arg(RETRY).arg(1).arg(self.key("dead")).arg(&self.base);
            for (entry, (queue, job)) in jobs {
                requests.arg(&entry.member[..]).arg(entry.score.to_string()).arg(queue).arg(job);
            }
        }
        let answers: Vec<Vec<String>> =
            if known.is_empty() { Vec::new() } else { self.link.ask_once(&requests).await? };
        let mut answers = answers.into_iter().flatten().map(super::retried);
        let outcome = |push: Result<_, String>| match push {
            Ok(_) => answers.next().unwrap_or(Retried::NotDead),
            Err(why) => Retried::Refused(format!("The job is not in a layout of Sidekiq that is known: {why}")),
        };
        Ok(pushes.into_iter().map(outcome).collect())
    }
}
