use serde::{Deserialize, Serialize};

/// What a record's `dead_at` is the time of, when its message does not tell when it died. Archives store these words.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum TimeBasis {
    #[serde(rename = "when it entered this queue")]
    EnteredQueue,
    #[serde(rename = "when it reached the stream")]
    ReachedStream,
    #[serde(rename = "when it was collected")]
    Collected,
    #[serde(rename = "when it was first sent, which SQS keeps")]
    FirstSent,
    #[serde(rename = "when it first reached the broker")]
    ReachedBroker,
    #[serde(rename = "the first of its deaths in that queue")]
    FirstDeath,
    #[serde(rename = "the record's timestamp")]
    RecordTimestamp,
    #[serde(rename = "the original record's timestamp, which Kafka Connect copies")]
    CopiedTimestamp,
    #[serde(rename = "when it was last enqueued")]
    Enqueued,
    #[serde(rename = "when its last attempt began")]
    LastAttempt,
}

impl TimeBasis {
    pub(crate) fn is_close_to_death(self) -> bool {
        matches!(self, Self::EnteredQueue | Self::ReachedStream)
    }
}
