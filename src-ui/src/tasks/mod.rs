//! The tasks that match, and the one under the cursor.

mod detail;
mod list;
mod loaded;
mod message;
mod payload;
mod stack;

use dlqx_model::{ExportRequest, Pattern, format::plural};
use leptos::prelude::*;

use crate::{
    app::{App, Pane, api},
    investigate::Chart,
    parts::{Action, ClassMark, StateBadge, Template},
    state::commands::Command,
    triage,
};
use loaded::Loaded;

#[component]
pub fn Tasks() -> impl IntoView {
    let app = App::get();
    let loaded = Loaded::start(app);
    triage::handle_commands(app, move || pattern(app));
    handle_exports(app, move || loaded.to_export());
    view! {
        <main class="task" style=("--columns", move || loaded.columns.read().len().to_string())>
            {move || heading(app)}
            <div class="list"><Chart compact=true /><list::List loaded /></div>
            <detail::Detail loaded />
        </main>
    }
}

pub fn handle_exports(app: App, request: impl Fn() -> Option<ExportRequest> + Copy + 'static) {
    for (command, name) in [(Command::ExportCsv, "tasks.csv"), (Command::ExportLines, "tasks.jsonl")] {
        app.on(Pane::Main, command, move || {
            let Some(request) = request() else { return app.notice.set(Some("There is nothing to export".to_owned())) };
            app.save(name.to_owned(), async move { api::post_for_file(name, &request).await });
        });
    }
}

/// The one that the tasks are narrowed to.
fn pattern(app: App) -> Option<Pattern> {
    app.answer()?.summary.patterns.iter().find(|row| Some(&*row.id) == app.question.read().pattern()).cloned()
}

fn heading(app: App) -> impl IntoView {
    let answer = app.answer();
    let question = app.question.get();
    let pattern = pattern(app);
    let about = pattern.as_ref().map(|pattern| {
        view! { <StateBadge of=pattern.triage.clone() /><Action command=Command::About class="btn roomy">"Why"</Action> }
    });
    let title = match pattern {
        Some(pattern) => {
            let clock = app.clock.get();
            let now = app.now.get_untracked();
            let seen = |time| clock.near(time, now, "%T");
            let reach =
                (pattern.workspaces > 0).then(|| app.say(&format!("{} · ", plural(pattern.workspaces, "workspace"))));
            let reach = reach.unwrap_or_default();
            let facts = format!(
                "{reach}these died from {} to {} {}",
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
            <span class="end row">{about}</span>
            <Action command=Command::Advice class="btn">"Playbook"</Action>
            <Action command=Command::ReplayAll class="btn primary" attr:disabled=is_empty>{label}</Action>
        </section>
    }
}
