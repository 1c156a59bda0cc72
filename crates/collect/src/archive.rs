//! Whether an archive is fit to hold a queue.

use chrono::Utc;
use dlqx_cell::source::Collect;
use dlqx_model::{Error, Result, Time};

pub(crate) const OWNER: &str = "_owner";

/// Marks the archive as this queue's, unless it is already.
///
/// Fails if it holds another queue's messages, which a restore would put into this one.
pub(crate) async fn claim_archive(Collect { queue, archive, .. }: &Collect) -> Result<()> {
    let name = queue.name();
    let owners = archive.read_folder(OWNER).await?;
    if let Some(owner) = owners.iter().find(|owner| **owner != name) {
        return Err(Error::conflict(format!(
            "{} holds the queue {}. Give {name} an archive of its own, or if the queue was renamed, delete _owner there.",
            archive.label(),
            String::from_utf8_lossy(owner),
        )));
    }
    if owners.is_empty() {
        archive.put(&format!("{OWNER}/queue"), name.into()).await?;
    }
    Ok(())
}

/// Claims it, and writes a small hidden object to see that it can.
pub async fn check_archive(collect: &Collect) -> Result<()> {
    claim_archive(collect).await?;
    collect.archive.put(&format!("_checks/{}", new_name(Utc::now())), collect.queue.name().into()).await
}

/// A name for an object that is unique, and in the order of time.
pub(crate) fn new_name(now: Time) -> String {
    format!("{}-{:08x}", now.format("%Y%m%dT%H%M%S%6f"), rand::random::<u32>())
}

pub fn move_warnings(Collect { archive, .. }: &Collect) -> Vec<String> {
    let alarms = "Alarms on the queue's depth will go quiet. Alert on the server's dlqx_open_tasks gauge instead.";
    let mut warnings = vec![alarms.to_owned()];
    if archive.is_on_this_machine() {
        warnings.push(format!("The folder {} will hold the only copy. Back it up, or archive to S3.", archive.label()));
    }
    warnings
}
