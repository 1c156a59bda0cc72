//! What the operator should know about a cell's destination before confirming.

use dlqx_connectors::{Fit, Purpose};
use dlqx_model::{BodyKind, ReplayId, format::plural};
use dlqx_query::Death;

use crate::{Target, envelope};

pub async fn warnings(cell: &str, target: &Target, deaths: &[&Death]) -> Vec<String> {
    let mut warnings = Vec::new();
    let limits = target.destination.limits().await.unwrap_or_else(|error| {
        warnings.push(format!("The destination of {cell} could not be checked. {error}"));
        target.destination.usual_limits()
    });
    match target.config.purpose() {
        Some(Purpose::Shared) => {
            warnings.push(format!("The destination of {cell} is shared: its other readers get these tasks twice."))
        }
        Some(Purpose::Read) => {
            warnings.push(format!("The destination of {cell} feeds a projection: these tasks arrive out of order."))
        }
        Some(Purpose::Write) | None => {}
    }

    let size = |death: &Death| match target.config.body() {
        BodyKind::Payload => death.payload_bytes,
        BodyKind::Record => death.record_bytes,
    };
    // The replay has no id or keys yet, so these stand in with at least their length.
    let (replay, key) = (ReplayId(9_999_999), envelope::idempotency_key("", "", ""));
    let fits: Vec<_> =
        deaths.iter().map(|death| limits.fit(size(death), &envelope::attributes(death, replay, &key))).collect();
    let count = |fit| fits.iter().filter(|other| **other == fit).count();
    let findings = [
        (count(Fit::WithoutAttributes), "will be sent without attributes, to stay under the size limit"),
        (count(Fit::TooLarge), "will fail: over the destination's size limit"),
        (
            deaths.iter().filter(|death| size(death) == 0).count(),
            "will fail: no payload. Set body = \"record\" to send whole records",
        ),
    ];
    let found = findings.into_iter().filter(|(tasks, _)| *tasks > 0);
    warnings.extend(found.map(|(tasks, what)| format!("{} of {cell} {what}.", plural(tasks as u64, "task"))));
    warnings
}
