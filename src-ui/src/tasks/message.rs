//! What a task from a broker has besides its payload: headers, and the body's own bytes.

use dlqx_model::{BrokerMessage, format::bytes};
use leptos::prelude::*;

use crate::{
    app::Pane,
    parts::Empty,
    state::message::{self, Line, MOST_DUMPED},
};

pub fn headers(message: &BrokerMessage) -> AnyView {
    let lines = message::lines(message);
    if lines.is_empty() {
        return view! { <Empty title="This message has no headers" /> }.into_any();
    }
    let row = |Line { depth, name, kind, value }| {
        view! { <li style:padding-left=format!("{}px", 16 + depth * 16)><p><span class="t3">{name}</span>" "{value}</p><small>{kind}</small></li> }
    };
    view! { <ul class="headers scroll" id=Pane::Payload.id() tabindex="0" aria-label="Headers">{lines.into_iter().map(row).collect_view()}</ul> }.into_any()
}

pub fn body(message: &BrokerMessage) -> AnyView {
    let title = match message.body_bytes() {
        None if message.body.is_some() => "The bytes are masked",
        None => "The value is null",
        Some(body) if body.is_empty() => "The body is empty",
        Some(body) => {
            let rest = body.len().saturating_sub(MOST_DUMPED);
            let more = (rest > 0).then(|| format!("… and {} more", bytes(rest as u64)));
            return view! { <pre class="scroll hex" id=Pane::Payload.id() tabindex="0" aria-label="Body as hex">{message::hex_dump(&body)}{more}</pre> }.into_any();
        }
    };
    view! { <Empty title /> }.into_any()
}
