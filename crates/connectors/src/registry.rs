//! The connectors of this build.

use dlqx_model::{Error, Result};
use url::Url;

use crate::{connector::Connector, urls};

/// A URL goes to the first that takes it. HTTP takes any destination, so it comes last.
pub const CONNECTORS: &[Connector] = &[
    crate::archive::CONNECTOR,
    #[cfg(feature = "athena")]
    crate::athena::CONNECTOR,
    #[cfg(feature = "trino")]
    crate::trino::CONNECTOR,
    #[cfg(feature = "rabbitmq")]
    crate::rabbitmq::CONNECTOR,
    #[cfg(feature = "kafka")]
    crate::kafka::CONNECTOR,
    #[cfg(feature = "sqs")]
    crate::sqs::CONNECTOR,
    #[cfg(feature = "cloudwatch")]
    crate::cloudwatch::CONNECTOR,
    #[cfg(feature = "redis")]
    crate::redis::CONNECTOR,
    #[cfg(feature = "postgres")]
    crate::postgres::CONNECTOR,
    #[cfg(feature = "http")]
    crate::http::CONNECTOR,
];

/// What a build can leave out. Without this, another connector would take its URLs: tasks for SQS would be POSTed.
const OPTIONAL: &[Optional] = &[
    Optional { name: "Athena", feature: "athena", is_built: cfg!(feature = "athena"), owns: |_| false },
    Optional {
        name: "CloudWatch Logs",
        feature: "cloudwatch",
        is_built: cfg!(feature = "cloudwatch"),
        owns: |url| url.scheme() == "cloudwatch",
    },
    Optional { name: "HTTP", feature: "http", is_built: cfg!(feature = "http"), owns: |_| false },
    Optional {
        name: "Kafka",
        feature: "kafka",
        is_built: cfg!(feature = "kafka"),
        owns: |url| url.scheme().starts_with("kafka"),
    },
    Optional {
        name: "PostgreSQL",
        feature: "postgres",
        is_built: cfg!(feature = "postgres"),
        owns: |url| url.scheme().starts_with("postgres"),
    },
    Optional {
        name: "RabbitMQ",
        feature: "rabbitmq",
        is_built: cfg!(feature = "rabbitmq"),
        owns: |url| url.scheme().starts_with("amqp"),
    },
    Optional {
        name: "Redis",
        feature: "redis",
        is_built: cfg!(feature = "redis"),
        owns: |url| url.scheme().starts_with("redis"),
    },
    Optional {
        name: "SQS",
        feature: "sqs",
        is_built: cfg!(feature = "sqs"),
        owns: |url| url.scheme() == "sqs" || urls::is_sqs_queue(url),
    },
    Optional { name: "Trino", feature: "trino", is_built: cfg!(feature = "trino"), owns: |_| false },
];

struct Optional {
    name: &'static str,
    /// Its kinds start with this too.
    feature: &'static str,
    is_built: bool,
    owns: fn(&Url) -> bool,
}

pub fn check_kind_is_built(kind: &str) -> Result<()> {
    check_is_built(|connector| kind.starts_with(connector.feature))
}

pub fn check_url_is_built(url: &Url) -> Result<()> {
    check_is_built(|connector| (connector.owns)(url))
}

fn check_is_built(is_wanted: impl Fn(&Optional) -> bool) -> Result<()> {
    match OPTIONAL.iter().find(|connector| !connector.is_built && is_wanted(connector)) {
        Some(connector) => Err(not_built(connector.name)),
        None => Ok(()),
    }
}

pub fn not_built(name: &str) -> Error {
    Error::invalid(format!(
        "This build has no {name}. Build `dlqx` with its default features, as `scripts/build` does."
    ))
}
