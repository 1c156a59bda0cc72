//! Whether an archive is fit to hold a queue.

use dlqx_cell::source::Collect;
use dlqx_model::{Error, Result};

/// Marks the archive as this queue's.
///
/// Fails if it cannot be written to, or holds another queue's messages, which a restore would put into this one.
pub async fn claim_archive(Collect { queue, archive, .. }: &Collect) -> Result<()> {
    let name = queue.name();
    if let Some(owner) = archive.read_folder("_owner").await?.iter().find(|owner| **owner != name) {
        return Err(Error::conflict(format!(
            "{} holds the queue {}. Give {name} an archive of its own, or if the queue was renamed, delete _owner there.",
            archive.label(),
            String::from_utf8_lossy(owner),
        )));
    }
    archive.put("_owner/queue", name.into()).await
}

pub fn move_warnings(Collect { archive, .. }: &Collect) -> Vec<String> {
    let alarms = "Alarms on the queue's depth will go quiet. Alert on the server's dlqx_open_tasks gauge instead.";
    let mut warnings = vec![alarms.to_owned()];
    if archive.is_on_this_machine() {
        warnings.push(format!("The folder {} will hold the only copy. Back it up, or archive to S3.", archive.label()));
    }
    warnings
}
