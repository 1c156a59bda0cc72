//! One task's payload as text. The replay dialog then shows the diff.

use dlqx_model::{PreviewRequest, TaskDetail, TaskRequest};
use leptos::prelude::*;
use serde_json::value::RawValue;

use super::modal::{Modal, Problem};
use crate::{
    app::{App, Dialog, Pane, Remote, api},
    parts::Action,
    state::{commands::Command, edit::with_line_breaks_of},
};

#[component]
pub fn Edit(request: PreviewRequest, reason: String) -> impl IntoView {
    let app = App::get();
    let stored = Remote::<String>::new();
    let problem = RwSignal::new(None);
    let text = RwSignal::new(request.payload.clone().unwrap_or_default());
    let environment = request.query.scope.environment().to_owned();
    if let Some(locator) = request.tasks.iter().flatten().next().cloned() {
        stored.load(async move {
            let mut wanted = TaskRequest { environment, locator, reveal: false };
            let mut task: TaskDetail = api::post("task", &wanted).await?;
            // Otherwise the masks would be sent in place of the values.
            if task.record.masked {
                wanted.reveal = true;
                task = api::post("task", &wanted).await?;
            }
            let payload = task.record.payload.unwrap_or_default();
            text.update(|text| {
                if text.is_empty() {
                    text.clone_from(&payload)
                }
            });
            Ok(payload)
        });
    }
    Effect::new(move || problem.set(stored.error().map(|error| error.message)));
    app.on(Pane::Dialog, Command::Confirm, move || {
        let Some(stored) = stored.value() else { return };
        let edited = with_line_breaks_of(&stored, &text.read().replace("\r\n", "\n").replace('\r', "\n"));
        match serde_json::from_str::<&RawValue>(&edited) {
            Err(error) => problem.set(Some(format!("This is not JSON: {error}."))),
            Ok(_) if edited.trim() == stored.trim() => problem.set(Some("Nothing is changed yet.".to_owned())),
            Ok(_) => {
                let request = PreviewRequest { payload: Some(edited), ..request.clone() };
                app.dialog.set(Some(Dialog::ReplayEdited(request, reason.clone())));
            }
        }
    });
    view! {
        <Modal label="Edit the payload" class="edit">
            <header class="row"><h2>"Edit the payload"</h2></header>
            <textarea class="mono" aria-label="Payload" autofocus spellcheck="false" readonly=move || stored.value().is_none()
                bind:value=text on:input=move |_| problem.set(None)></textarea>
            <Problem problem />
            <footer class="row">
                <span class="t2 sm cut">"The text is sent as you leave it. The stored task does not change."</span>
                <Action command=Command::Widen pane=Pane::Dialog class="btn end">"Cancel"</Action>
                <Action command=Command::Confirm pane=Pane::Dialog class="btn primary">"Preview the replay"</Action>
            </footer>
        </Modal>
    }
}
