//! The jq program that edits every payload of the plan, and what an edit changes.

use dlqx_model::{FieldChange, Plan, PreviewRequest, TaskDiff};
use leptos::{ev::KeyboardEvent, prelude::*};

use super::Form;
use crate::{
    app::{App, Pane, browser},
    parts::Key,
    state::commands::Command,
};

impl Form {
    /// Previews the typed program. False if the plan is of that one already.
    pub(super) fn apply_transform(self) -> bool {
        let typed = self.typed_transform.read_untracked().trim().to_owned();
        let typed = (!typed.is_empty()).then_some(typed);
        let is_new = typed != self.transform.get_untracked();
        if is_new {
            self.transform.set(typed);
        }
        is_new
    }
}

/// `None` where payloads may not be edited.
pub fn program(app: App, form: Form, request: &PreviewRequest) -> impl IntoView + use<> {
    let may_edit = untrack(|| match &request.tasks {
        Some(tasks) => tasks.iter().all(|task| app.may_edit(&task.cell)),
        None => request.query.scope.cells().iter().all(|cell| app.may_edit(cell)),
    });
    if !may_edit || request.payload.is_some() {
        let why = "A transform takes an admin and allow_edit, and a payload that is not edited already.";
        app.on(Pane::Dialog, Command::Transform, move || form.problem.set(Some(why.to_owned())));
        return None;
    }
    app.on(Pane::Dialog, Command::Transform, || browser::focus("#transform"));
    let preview = move |event: KeyboardEvent| {
        if event.key() == "Enter" && !event.ctrl_key() && !event.meta_key() && !event.is_composing() {
            form.apply_transform();
            browser::focus("#reason");
            event.prevent_default();
        }
    };
    Some(view! {
        <section class="step">
            <h3><label for="transform">"Transform"</label><small>"Optional"</small></h3>
            <div>
                <label class="input">
                    <input id="transform" class="mono" placeholder=r#"A jq program, such as .currency = "CHF""# spellcheck="false" autocomplete="off"
                        bind:value=form.typed_transform on:keydown=preview on:change=move |_| _ = form.apply_transform() />
                    <Key of=Command::Transform />
                </label>
            </div>
        </section>
    })
}

pub fn changes(plan: &Plan) -> impl IntoView + use<> {
    let counts = plan.transformed.as_ref().map(|counts| view! { <p><b>{counts.describe()}</b></p> });
    let failures = plan.transformed.iter().flat_map(|counts| counts.failures.clone());
    let failures =
        failures.map(|failure| view! { <p class="no sm"><code>{failure.task_id}</code>" "{failure.cause}</p> });
    plan.edited.then(|| {
        view! {
            <section class="step" id="changes">
                <h3>"Payload"<small>"Edited"</small></h3>
                <div>{counts}{plan.diffs.iter().map(diff).collect_view()}{failures.collect_view()}</div>
            </section>
        }
    })
}

fn diff(diff: &TaskDiff) -> impl IntoView + use<> {
    let line = |FieldChange { field, before, after }| {
        view! { <li>{field}" "{before.map(|json| view! { <del>{json}</del> })}" "{after.map(|json| view! { <ins>{json}</ins> })}</li> }
    };
    view! {
        <div class="diff mono sm">
            <span class="t3 cut" title=diff.task_id.clone()>{diff.task_id.clone()}</span>
            <ul>{diff.fields.iter().cloned().map(line).collect_view()}{diff.remark().map(|remark| view! { <li class="t3">{remark}</li> })}</ul>
        </div>
    }
}
