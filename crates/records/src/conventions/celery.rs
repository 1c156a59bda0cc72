//! Celery's tasks, on any broker. Protocol 2 has the task in headers, and protocol 1 in the body. Neither has an error.

use dlqx_model::json;

use super::{Convention, Deadline, Facts, Letter};

pub(super) const TASK: Convention = Convention {
    read: Some(read),
    deadline: Some(Deadline { framework: "Celery", header: "expires", marker: "task" }),
    ..Convention::NONE
};

struct Task {
    name: String,
    attempts: Option<u64>,
}

fn read(letter: &Letter, facts: &mut Facts) {
    if let Some(task) = in_headers(letter).or_else(|| in_body(facts.payload.as_ref()?.get())) {
        facts.event = Some(task.name);
        facts.attempts = task.attempts;
    }
}

fn in_headers(letter: &Letter) -> Option<Task> {
    let name = letter.message.header("id").and(letter.text("task"))?;
    Some(Task { name, attempts: letter.attempts("retries") })
}

fn in_body(body: &str) -> Option<Task> {
    if !body.contains("\"kwargs\"") {
        return None;
    }
    let entries = json::children(body)?;
    let field = |name| entries.iter().find(|(key, _)| key == name).map(|(_, value)| json::text(value).into_owned());
    let retries = field("retries").and_then(|retries| retries.parse::<u64>().ok());
    Some(Task { name: field("id").and(field("task"))?, attempts: retries.map(|retries| retries.saturating_add(1)) })
}
