//! The log goes to standard error. `DLQX_LOG` sets its levels.

use std::io;

use tracing_subscriber::EnvFilter;

use crate::arguments::{Command, LogFormat};

pub fn start(command: &Command) {
    let format = if let Command::Serve(serve) = command { Some(serve.log) } else { None };
    // Only our own crates: the AWS libraries warn about every credential source that they try.
    let default = if format.is_some() { "dlqx=info" } else { "dlqx=warn" };
    let levels = EnvFilter::try_from_env("DLQX_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    let log = tracing_subscriber::fmt().with_env_filter(levels).with_writer(io::stderr).with_target(false);
    match format {
        Some(LogFormat::Json) => log.json().flatten_event(true).init(),
        Some(LogFormat::Text) | None => log.init(),
    }
}
