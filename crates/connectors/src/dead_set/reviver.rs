//! The destination that retries a dead job where it lies, once its record has been kept.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use dlqx_cell::{
    destination::{DeathId, Delivery, Destination, Health, Limits, Message},
    source::Fate,
};
use dlqx_model::{Broker, Error, ErrorKind, Header, Result, SendFailure};

use super::{
    Entry, Retried, Retry, Revival,
    store::{DeadSetStore, JOBS_A_REQUEST, RECENT},
};

/// A whole window is one batch, so that its jobs keep their order and are kept in one file.
const LIMITS: Limits = Limits { batch_messages: usize::MAX, ..Limits::NONE };

pub(super) struct Reviver {
    pub store: Arc<DeadSetStore>,
    pub framework: Arc<dyn Retry>,
}

impl Reviver {
    /// Nothing for a death that is no longer in the store.
    async fn entries(&self, deaths: &[&DeathId]) -> Result<Vec<Option<Entry>>> {
        let mut entries = Vec::new();
        for max_age in [RECENT, Duration::ZERO] {
            let index = self.store.index(max_age).await?;
            let find = |death: &&DeathId| index.find(death.dead_at.timestamp_micros(), &death.task_id).cloned();
            entries = deaths.iter().map(find).collect();
            if entries.iter().all(Option::is_some) {
                break;
            }
        }
        Ok(entries)
    }

    /// Returns those that are still dead, each with its place among `deaths`.
    async fn keep(&self, deaths: &[&DeathId]) -> Result<(Vec<usize>, Vec<Entry>)> {
        let listed = self.entries(deaths).await?.into_iter().enumerate();
        let (places, entries): (Vec<_>, Vec<_>) = listed.filter_map(|(place, entry)| Some((place, entry?))).unzip();
        let jobs = self.store.read(&entries).await?;
        let mut records = Vec::new();
        let mut dead = (Vec::new(), Vec::new());
        for ((place, entry), job) in places.into_iter().zip(entries).zip(jobs) {
            if let Some(job) = job.filter(|job| job.is_readable) {
                records.push((entry.death(), job.record));
                dead.extend([(place, entry)]);
            }
        }
        if let Some(kept) = self.store.kept.as_ref().filter(|_| !records.is_empty()) {
            kept.keep(&records).await?;
        }
        Ok(dead)
    }

    async fn revive(&self, batch: &[&Message], deaths: &[&DeathId]) -> Result<Vec<Delivery>, Delivery> {
        let (places, entries) = self.keep(deaths).await.map_err(|error| judge(error, Delivery::TryAgain))?;
        let mut outcomes = vec![Retried::NotDead; deaths.len()];
        if !entries.is_empty() {
            let arguments =
                |message: &Message| message.is_edited.then(|| String::from_utf8_lossy(&message.body).into_owned());
            let jobs =
                places.iter().zip(entries).map(|(place, entry)| Revival { entry, arguments: arguments(batch[*place]) });
            let retried =
                self.framework.retry(&Vec::from_iter(jobs)).await.map_err(|error| judge(error, Delivery::InDoubt))?;
            for (place, outcome) in places.into_iter().zip(retried) {
                outcomes[place] = outcome;
            }
        }
        let gone = deaths.iter().zip(&outcomes).filter(|(_, outcome)| matches!(outcome, Retried::NotDead));
        let gone: Vec<_> = gone.map(|(death, _)| (*death).clone()).collect();
        let fates = if gone.is_empty() { Vec::new() } else { self.store.set.fates(&gone).await.unwrap_or_default() };
        let mut fates = fates.into_iter();
        let delivery = |outcome| match outcome {
            Retried::Done => Delivery::Confirmed,
            Retried::Refused(why) => Delivery::Refused(SendFailure::new(why)),
            Retried::NotDead => {
                Delivery::NoLongerDead { was_revived: fates.next().is_some_and(|fate| fate != Fate::Unknown) }
            }
        };
        Ok(outcomes.into_iter().map(delivery).collect())
    }
}

fn judge(error: Error, if_unavailable: fn(SendFailure) -> Delivery) -> Delivery {
    if error.kind == ErrorKind::Unavailable { if_unavailable(error.into()) } else { Delivery::Refused(error.into()) }
}

#[async_trait]
impl Destination for Reviver {
    fn label(&self) -> String {
        format!("the retry of {}", self.store.set.label())
    }

    fn revives_in_place(&self) -> bool {
        true
    }

    async fn cautions(&self, deaths: &[DeathId]) -> Result<Vec<(&'static str, u64)>> {
        let entries: Vec<_> = self.entries(&Vec::from_iter(deaths)).await?.into_iter().flatten().collect();
        let mut counts = BTreeMap::new();
        for entries in entries.chunks(JOBS_A_REQUEST) {
            for caution in self.store.set.cautions(entries).await? {
                *counts.entry(caution).or_default() += 1;
            }
        }
        Ok(counts.into_iter().collect())
    }

    fn usual_limits(&self) -> Limits {
        LIMITS
    }

    async fn probe(&self) -> Result<Health> {
        self.framework.check_layout().await.map(|()| LIMITS.into())
    }

    fn carries(&self, _: &Header) -> bool {
        false
    }

    fn carries_property(&self, _: Broker, _: &str) -> bool {
        false
    }

    async fn send(&self, batch: &[&Message]) -> Vec<Delivery> {
        let deaths: Option<Vec<_>> = batch.iter().map(|message| message.death.as_ref()).collect();
        let revived = match deaths {
            Some(deaths) => self.revive(batch, &deaths).await,
            None => Err(Delivery::Refused(SendFailure::new("Only a job of this store can be retried in it"))),
        };
        revived.unwrap_or_else(|for_all| vec![for_all; batch.len()])
    }
}
