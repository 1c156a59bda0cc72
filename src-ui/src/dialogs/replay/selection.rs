//! Which tasks a plan holds, and where they go.

use dlqx_model::{
    Action, BodyKind, Plan,
    format::{count, plural},
};
use leptos::prelude::*;

use crate::{
    app::App,
    history::describe_selection,
    parts::{ClassMark, Entry, Icon},
};

pub fn steps(app: App, plan: &Plan) -> impl IntoView + use<> {
    let term = |sign: &'static str, tasks: u64, label: String| view! { <i>{sign}</i><p><b class="num">{count(tasks)}</b><span>{label}</span></p> };
    let skipped = plan.skipped();
    let sum = (!skipped.is_empty()).then(|| {
        let terms = skipped.iter().map(|(tasks, why)| term("−", *tasks, (*why).to_owned())).collect_view();
        view! { {term("", plan.selected, "selected".to_owned())}{terms} }
    });
    let fate = if plan.action == Action::Dismiss { "will be dismissed" } else { "will be sent" };
    let reach = if plan.workspaces == 0 {
        String::new()
    } else {
        app.say(&format!(", in {}", plural(plan.workspaces, "workspace")))
    };
    let result = term(if skipped.is_empty() { "" } else { "=" }, plan.to_send, format!("{fate}{reach}"));
    let patterns = plan.patterns.iter().map(|pattern| {
        view! { <li class="row"><ClassMark of=pattern.class /><span class="cut">{pattern.label.clone()}</span><b class="num end">{count(pattern.count)}</b></li> }
    });
    let other = plan.other_patterns;
    let other_patterns = (other.values > 0).then(|| view! { <li class="row t3">{plural(other.values, "more pattern")}<b class="num end">{count(other.count)}</b></li> });
    let routes = plan.routes.iter().map(|route| {
        let body = if route.body == BodyKind::Record { "whole records" } else { "payloads" };
        let kind = format!("{body}, {}", route.lane.describe().trim_start_matches("a "));
        view! {
            <li class="row">
                <span class="cell t2 cut">{route.cell.clone()}</span><code class="address">{route.destination.clone()}</code>
                <span class="t3 sm end">{kind}</span><b class="num">{count(route.tasks)}</b>
            </li>
        }
    });
    let envelopes = plan.envelopes.describe(plan.to_send).into_iter().map(|(heading, names)| view! { <li class="envelope sm"><span class="t3">{heading}</span><span class="t2">{names}</span></li> });
    let first_body = plan.first_body.clone().map(|body| {
        let size = body.describe();
        view! { <li class="envelope sm"><span class="t3">"First body"</span><span class="t2"><code>{body.text}</code>" "<span class="t3">{size}</span></span></li> }
    });
    view! {
        <section class="step">
            <h3>"Selection"<small class="row"><Icon name="lock" />"Frozen "{app.clock.get().format(plan.frozen_at, "%T")}</small></h3>
            <div>
                <div class="sum">{sum}{result}</div>
                <p class="t2 sm" title="The list is fixed: tasks that die from now on are not added.">{describe_selection(app, plan)}</p>
                <ul class="among">{patterns.collect_view()}{other_patterns}</ul>
            </div>
        </section>
        <section class="step" hidden=plan.notes.is_empty()>
            <h3>"Notes"</h3><ul>{plan.notes.iter().cloned().map(|of| view! { <Entry of /> }).collect_view()}</ul>
        </section>
        <section class="step" hidden=plan.to_send == 0 || plan.action == Action::Dismiss><h3>"Destination"</h3><ul>{routes.collect_view()}{envelopes.collect_view()}{first_body}</ul></section>
    }
}
