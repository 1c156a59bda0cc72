//! The files that tools and services write of dead tasks. These shapes are tried only on a record without a time of death.

use dlqx_model::{Time, json};

use super::{bullmq, dumps};
use crate::{
    Field, Letter, Mapping, PayloadEncoding, Record, TimeBasis,
    decode::{
        pointer::{Entry, find},
        time,
    },
    failure::Failures,
};

/// Of a row that was exported beside the dead ones.
const LIVE_STATES: [&str; 14] = [
    "active",
    "available",
    "completed",
    "created",
    "done",
    "executing",
    "pending",
    "retry",
    "retryable",
    "running",
    "scheduled",
    "succeeded",
    "success",
    "waiting",
];

type ReadFailures = for<'a> fn(&[Entry<'a>]) -> Option<Failures<'a>>;
/// It is given the encoding that is configured.
type ReadLetter = fn(&[Entry], Option<PayloadEncoding>) -> Option<Letter>;

pub(crate) struct ExportShape {
    /// A record has this shape if it has a value at one pointer of each list.
    markers: &'static [&'static [&'static str]],
    /// A further test that it must pass.
    confirm: Option<fn(&[Entry]) -> bool>,
    /// Each field's pointers, of which the first with a value counts.
    pub fields: &'static [(Field, &'static [&'static str])],
    /// More places that may hold the whole error.
    pub error: &'static [&'static str],
    pub failures: Option<ReadFailures>,
    pub payload_encoding: Option<PayloadEncoding>,
    /// For a dump of a broker's messages, which then tell the other fields.
    pub letter: Option<ReadLetter>,
    /// They stand in for a time of death, the nearest first.
    other_times: &'static [(&'static str, TimeBasis)],
    /// What to say of a record that has no time at all.
    pub without_time: Option<&'static str>,
    /// No new death will follow it.
    pub is_dump: bool,
}

const NONE: ExportShape = ExportShape {
    markers: &[],
    confirm: None,
    fields: &[],
    error: &[],
    failures: None,
    payload_encoding: None,
    letter: None,
    other_times: &[],
    without_time: None,
    is_dump: true,
};

const TIMES_OF_A_ROW: &[&str] =
    &["/failed_at", "/died_at", "/dead_lettered_at", "/discarded_at", "/finalized_at", "/completed_on"];

/// The first that fits counts.
static SHAPES: [ExportShape; 9] = [
    // `aws sqs receive-message`, and the event of a Lambda function.
    ExportShape {
        markers: &[&["/MessageId"], &["/Body"], &["/ReceiptHandle", "/Attributes", "/MD5OfBody"]],
        fields: &[(Field::Payload, &["/Body"])],
        letter: Some(dumps::sqs),
        without_time: Some("This SQS message has no SentTimestamp. Receive it with --attribute-names All."),
        ..NONE
    },
    // kcat's `-J`, and rpk.
    ExportShape {
        markers: &[&["/topic"], &["/partition"], &["/offset"], &["/ts", "/timestamp"]],
        fields: &[(Field::Payload, &["/value"])],
        confirm: Some(dumps::tells_kafka_value),
        letter: Some(dumps::kafka),
        ..NONE
    },
    // RabbitMQ's management API, and rabbitmqadmin.
    ExportShape {
        markers: &[&["/payload_encoding"], &["/routing_key"], &["/properties"]],
        letter: Some(dumps::rabbitmq),
        without_time: Some(
            "This RabbitMQ message tells no time, or was cut short by `truncate`. Open the queue itself, by its amqp:// URL.",
        ),
        ..NONE
    },
    // `gcloud pubsub subscriptions pull`.
    ExportShape {
        markers: &[&["/message/data"], &["/message/publishTime"]],
        fields: &[
            (Field::Id, &["/message/messageId"]),
            (Field::Payload, &["/message/data"]),
            (Field::DeadAt, &["/message/publishTime"]),
        ],
        payload_encoding: Some(PayloadEncoding::Base64),
        ..NONE
    },
    // Firehose's error output.
    ExportShape {
        markers: &[&["/rawData"], &["/attemptEndingTimestamp", "/arrivalTimestamp"]],
        fields: &[
            (Field::Payload, &["/rawData"]),
            (Field::ErrorType, &["/errorCode", "/lastErrorCode"]),
            (Field::ErrorMessage, &["/errorMessage", "/lastErrorMessage"]),
            (Field::Attempts, &["/attemptsMade"]),
            (Field::EnqueuedAt, &["/arrivalTimestamp"]),
            (Field::DeadAt, &["/attemptEndingTimestamp"]),
        ],
        payload_encoding: Some(PayloadEncoding::Base64),
        other_times: &[("/arrivalTimestamp", TimeBasis::ReachedStream)],
        is_dump: false,
        ..NONE
    },
    // OpenSearch's Data Prepper.
    ExportShape {
        markers: &[&["/failedData"], &["/pluginId", "/pipelineName"]],
        fields: &[
            (Field::Event, &["/pipelineName"]),
            (Field::TaskGroup, &["/failedData/index", "/pluginId"]),
            (Field::Payload, &["/failedData/document", "/failedData"]),
            (Field::ErrorMessage, &["/failedData/message"]),
            (Field::DeadAt, &["/timestamp"]),
        ],
        is_dump: false,
        ..NONE
    },
    // BullMQ's and Bull's jobs.
    ExportShape {
        markers: &[&["/failedReason"]],
        fields: &[
            (Field::Event, &["/name"]),
            (Field::TaskGroup, &["/queueName", "/queue"]),
            (Field::Payload, &["/data"]),
            (Field::Attempts, &["/atm", "/attemptsMade"]),
            (Field::EnqueuedAt, &["/timestamp"]),
            (Field::DeadAt, &["/finishedOn"]),
        ],
        failures: Some(bullmq::failures_of_job),
        other_times: &[("/processedOn", TimeBasis::LastAttempt), ("/timestamp", TimeBasis::Enqueued)],
        ..NONE
    },
    // A Sidekiq job that was killed by hand.
    ExportShape {
        markers: &[&["/jid"]],
        other_times: &[("/enqueued_at", TimeBasis::Enqueued), ("/created_at", TimeBasis::Enqueued)],
        ..NONE
    },
    // A row of Laravel's, Oban's, River's or pg-boss's table, or of one like them.
    ExportShape {
        markers: &[TIMES_OF_A_ROW],
        fields: &[
            (Field::Id, &["/uuid", "/id", "/job_id", "/task_id"]),
            (
                Field::Event,
                &[
                    "/event",
                    "/payload/displayName",
                    "/worker",
                    "/kind",
                    "/job_class",
                    "/class_name",
                    "/task_name",
                    "/name",
                ],
            ),
            (Field::TaskGroup, &["/task_group", "/queue", "/queue_name"]),
            (Field::Payload, &["/payload", "/args", "/arguments", "/data", "/body"]),
            (Field::ErrorType, &["/error_class", "/exception_class"]),
            (Field::Stack, &["/stack_trace", "/backtrace", "/traceback"]),
            (Field::Attempts, &["/attempt"]),
            (Field::EnqueuedAt, &["/inserted_at", "/created_on"]),
            (Field::DeadAt, TIMES_OF_A_ROW),
        ],
        error: &["/output"],
        payload_encoding: Some(PayloadEncoding::Text),
        ..NONE
    },
];

impl ExportShape {
    pub fn of(entries: &[Entry]) -> Option<&'static Self> {
        let has_any = |pointers: &&[&str]| pointers.iter().any(|pointer| find(entries, pointer).is_some());
        SHAPES.iter().find(|shape| shape.markers.iter().all(has_any) && shape.confirm.is_none_or(|test| test(entries)))
    }

    /// For a record that has none in its fields.
    pub fn time_of_death(&self, record: &Record, mapping: &Mapping) -> Option<Time> {
        match self.letter {
            Some(_) => record.letter(mapping)?.facts(&mapping.conventions).dead_at,
            None => self.other_time(record).map(|(time, _)| time),
        }
    }

    /// What the record's time is that of, if it only stands in for its death.
    pub fn stand_in_basis(&self, record: &Record) -> Option<TimeBasis> {
        self.other_time(record).filter(|_| record.json(Field::DeadAt).is_empty()).map(|(_, basis)| basis)
    }

    fn other_time(&self, record: &Record) -> Option<(Time, TimeBasis)> {
        let read =
            |(pointer, basis): &(&str, TimeBasis)| Some((time::from_json(find(&record.entries, pointer)?)?, *basis));
        self.other_times.iter().find_map(read)
    }
}

/// That of an exported job which is not dead.
pub(crate) fn live_state(entries: &[Entry]) -> Option<&'static str> {
    let state = json::text(find(entries, "/state").or(find(entries, "/status"))?);
    LIVE_STATES.into_iter().find(|live| state.eq_ignore_ascii_case(live))
}
