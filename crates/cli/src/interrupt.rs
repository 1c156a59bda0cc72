//! Ctrl+C ends a command, but first stops its SQL statements, which would run on and be billed.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// As a shell reports it.
const INTERRUPTED: i32 = 130;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub async fn exit_when_pressed() {
    if tokio::signal::ctrl_c().await.is_ok() && !IS_TAKEN.load(Relaxed) {
        dlqx_cell::sql::stop_statements().await;
        std::process::exit(INTERRUPTED);
    }
}

/// From now on, the command decides what Ctrl+C does.
pub fn take() -> impl Future<Output = std::io::Result<()>> {
    IS_TAKEN.store(true, Relaxed);
    tokio::signal::ctrl_c()
}
