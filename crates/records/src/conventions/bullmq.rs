//! A BullMQ job's `failedReason` and `stacktrace`, which holds one stack for each attempt.

use dlqx_model::json;

use crate::{
    Failure,
    decode::pointer::{Entry, find},
    failure::Failures,
};

/// The last failure, and the earlier ones. `stacks` is the text of a JSON array.
pub fn failures(reason: &str, stacks: &str, attempts: Option<u64>) -> (Failure, Vec<Failure>) {
    let stacks = json::children(stacks).unwrap_or_default();
    let mut stacks: Vec<_> = stacks.iter().map(|(_, stack)| json::text(stack)).collect();
    let has_all = attempts == Some(stacks.len() as u64);
    // A job that stalled, or that threw no `Error`, has a reason and only its earlier attempts' stacks.
    let first_line = reason.lines().next().unwrap_or_default();
    let last = stacks.pop_if(|stack| has_all || stack.contains(first_line));
    let last = last.map(|stack| Failure::printed(&stack)).unwrap_or_default();
    (Failure { message: reason.to_owned(), ..last }, stacks.iter().map(|stack| Failure::printed(stack)).collect())
}

/// Of a job as `getFailed` gives it, or of its hash.
pub(super) fn failures_of_job<'a>(job: &[Entry<'a>]) -> Option<Failures<'a>> {
    let text = |pointer| find(job, pointer).map(json::text);
    let attempts = text("/atm").or(text("/attemptsMade")).and_then(|count| count.parse().ok());
    let source = find(job, "/failedReason")?;
    let (last, earlier) = failures(&json::text(source), &text("/stacktrace").unwrap_or_default(), attempts);
    Some(Failures { last, earlier: earlier.into_iter().map(|failure| (failure, None)).collect(), source })
}
