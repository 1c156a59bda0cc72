use dlqx_model::{GoOnRequest, Replay, ReplayId, Wait, format::plural};
use leptos::prelude::*;

use super::modal::{Modal, Problem};
use crate::{
    app::{App, Delay, Pane, api},
    parts::Action,
    state::commands::Command,
};

#[component]
pub fn SkipCanary(id: ReplayId, tasks: u64) -> impl IntoView {
    let app = App::get();
    let problem = RwSignal::new(None);
    let skipping = Delay::new();
    app.on(Pane::Dialog, Command::Confirm, move || {
        skipping.start(async move {
            let request = GoOnRequest { phase: Some(Wait::Canary) };
            match api::post::<Replay>(&format!("replays/{id}/go-on"), &request).await {
                Ok(_) => {
                    app.refresh();
                    app.close_dialog();
                }
                Err(error) => problem.set(Some(error.message)),
            }
        });
    });
    view! {
        <Modal label="Skip the canary" class="decide">
            <header class="row"><h2>"Skip the canary of "{id.to_string()}"?"</h2></header>
            <p class="t2">{plural(tasks, "task")}" will be sent with no evidence that the cause is fixed."</p>
            <Problem problem />
            <footer class="row">
                <Action command=Command::Widen pane=Pane::Dialog class="btn end" attr:autofocus=true>"Keep waiting"</Action>
                <Action command=Command::Confirm pane=Pane::Dialog class="btn primary">"Send them"</Action>
            </footer>
        </Modal>
    }
}
