//! The tasks that match, and the one under the cursor.

mod detail;
mod list;
mod loaded;
mod payload;
mod stack;

use dlqx_model::format::plural;
use leptos::prelude::*;

use crate::{
    app::App,
    investigate::Chart,
    parts::{Action, ClassMark, Template},
    state::commands::Command,
};
use loaded::Loaded;

#[component]
pub fn Tasks() -> impl IntoView {
    let app = App::get();
    let loaded = Loaded::start(app);
    view! {
        <main class="task">
            {move || heading(app)}
            <div class="list"><Chart compact=true /><list::List loaded /></div>
            <detail::Detail loaded />
        </main>
    }
}

fn heading(app: App) -> impl IntoView {
    let (answer, question) = (app.answer(), app.question.get());
    let pattern = answer
        .as_ref()
        .and_then(|answer| answer.summary.patterns.iter().find(|row| Some(&*row.id) == question.pattern()));
    let title = match pattern {
        Some(pattern) => {
            let (clock, now) = (app.clock.get(), app.now.get_untracked());
            let seen = |time| clock.near(time, now, "%T");
            let reach = plural(pattern.workspaces, "workspace");
            let facts = format!(
                "{reach} · first {} · last {} {}",
                seen(pattern.first_seen),
                seen(pattern.last_seen),
                clock.label()
            );
            view! {
                <ClassMark of=pattern.class />
                <div class="what">
                    <h2 class="cut">{pattern.error_type.clone()}" "<span><Template text=pattern.template.clone() /></span></h2>
                    <p class="t2 sm cut"><span class="advice">{pattern.advice.clone()}</span>" "{facts}</p>
                </div>
            }
            .into_any()
        }
        None => {
            view! { <h2>{if question.pattern().is_some() { "One pattern" } else { "All patterns" }}</h2> }.into_any()
        }
    };
    let label = if question.pattern().is_some() { "Replay pattern" } else { "Replay all" };
    let is_empty = answer.is_some_and(|answer| answer.summary.total == 0);
    view! {
        <section class="pattern row">
            {title}
            <Action command=Command::Advice class="btn end">"Playbook"</Action>
            <Action command=Command::ReplayAll class="btn primary" attr:disabled=is_empty>{label}</Action>
        </section>
    }
}
