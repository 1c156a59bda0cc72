//! The abilities of a queue, which cannot be read in place: handing its messages over, and giving them up.

use super::Object;
use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use async_trait::async_trait;
use bytes::Bytes;
use chrono::TimeDelta;
use dlqx_model::{BrokerMessage, Depth, Result};
use dlqx_records::Letter;

pub struct Collect {
    pub queue: Arc<dyn Queue>,
    pub archive: Arc<dyn CollectedArchive>,
    /// Set when the server moves the queue's messages by itself.
    pub move_every: Option<TimeDelta>,
    activity: Mutex<Activity>,
}

/// What this process has found out by collecting.
#[derive(Default)]
pub struct Activity {
    /// The last pass received messages that it could neither read nor archive.
    pub is_stuck: bool,
    /// Nothing before the first try to count them.
    pub open_tasks: Option<OpenTasks>,
}

/// A queue's tasks that are neither replayed nor dismissed.
#[derive(Clone, Copy)]
pub struct OpenTasks {
    /// Nothing if the archive could not be read at all.
    pub count: Option<u64>,
    pub has_gaps: bool,
}

impl Collect {
    pub fn new(queue: Arc<dyn Queue>, archive: Arc<dyn CollectedArchive>, move_every: Option<TimeDelta>) -> Self {
        Self { queue, archive, move_every, activity: Mutex::default() }
    }

    pub fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().expect("nothing panics under this lock")
    }
}

/// Nothing that can be done through this takes a message out of the queue.
#[async_trait]
pub trait Queue: Send + Sync {
    /// Its kind and address, without credentials.
    fn label(&self) -> String;

    /// Which queue it is, whatever address its broker has.
    fn name(&self) -> String;

    /// Whether a message's identity is its own, so that no two share one.
    fn has_ids(&self) -> bool;

    async fn depth(&self) -> Result<Depth>;

    /// Whether its depth may lag behind, and so tells neither that it is empty nor that a pass has seen all.
    fn estimates_depth(&self) -> bool {
        false
    }

    /// Fails, with the way out, where receiving a message and giving it back could lose or block it.
    async fn check_look_is_safe(&self) -> Result<()>;

    /// The same for a list of many queues, and so perhaps from what the broker told a moment ago. It opens no gate.
    async fn foresee_look_is_safe(&self) -> Result<()> {
        self.check_look_is_safe().await
    }

    /// Fails if the broker, without being asked for a message, tells that this login may not have one.
    async fn check_may_read(&self) -> Result<()> {
        Ok(())
    }

    /// Fails if the credentials may not collect. No message is received.
    async fn check_rights(&self) -> Result<()>;

    async fn hold(&self) -> Result<Box<dyn Hold>>;
}

/// Messages that are received and not acknowledged. If the process dies, the broker takes them back.
#[async_trait]
pub trait Hold: Send {
    /// After this long the broker may take a message back by itself.
    fn longest(&self) -> Duration;

    /// About `most` more messages. None means that the queue has no more.
    async fn take(&mut self, most: usize) -> Result<Vec<Received>>;

    /// Gives back all that were not removed.
    async fn release(self: Box<Self>) -> Result<()>;
}

pub struct Received {
    pub receipt: Receipt,
    pub letter: Letter,
}

/// Stands for one message of a hold.
#[derive(Clone, Copy, Debug)]
pub struct Receipt(pub u64);

/// Removal is a step of its own after a confirmed send. It goes by what the journal says was sent, and is itself
/// journalled before it happens, so a crash between the two loses nothing and the step can be run again.
#[async_trait]
pub trait Remove: Send + Sync {
    async fn hold_to_remove(&self) -> Result<Box<dyn RemovableHold>>;

    /// Undoes a removal. Answers once the broker has confirmed, with each message's new identity if it has one.
    async fn put_back(&self, messages: Vec<BrokerMessage>) -> Vec<Result<Option<String>>>;
}

#[async_trait]
pub trait RemovableHold: Hold {
    async fn remove(&mut self, receipts: &[Receipt]) -> Result<()>;
}

/// The archive that a queue is collected into. Nothing else writes to an archive.
#[async_trait]
pub trait CollectedArchive: Send + Sync {
    fn label(&self) -> &str;

    fn is_on_this_machine(&self) -> bool;

    /// When this returns, the object is whole and survives a power cut. Until then no reader sees it.
    async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()>;

    /// The objects under one folder, which may be a hidden one, by name.
    async fn list_folder(&self, folder: &str) -> Result<Vec<Object>>;

    /// Those objects' names and contents. `known` are left out.
    async fn read_new(&self, folder: &str, known: &HashSet<Arc<str>>) -> Result<Vec<(Arc<str>, Bytes)>>;

    async fn read_folder(&self, folder: &str) -> Result<Vec<Bytes>> {
        let objects = self.read_new(folder, &HashSet::new()).await?;
        Ok(objects.into_iter().map(|(_, bytes)| bytes).collect())
    }
}
