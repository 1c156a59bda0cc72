use dlqx_model::{RateRequest, Replay, ReplayId};
use leptos::{ev::SubmitEvent, prelude::*};

use super::modal::{Modal, Problem};
use crate::{
    app::{App, Delay, Pane, api, browser::select_all},
    parts::Action,
    state::{commands::Command, rollout::Field},
};

#[component]
pub fn Rate(id: ReplayId, rate: u32) -> impl IntoView {
    let app = App::get();
    let text = RwSignal::new(rate.to_string());
    let problem = RwSignal::new(None);
    let changing = Delay::new();
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        changing.start(async move {
            let changed = async {
                let rate = Field::Rate.read(&text.get_untracked())?.try_into().map_err(|_| String::new())?;
                api::post::<Replay>(&format!("replays/{id}/rate"), &RateRequest { rate })
                    .await
                    .map_err(|error| error.message)
            };
            match changed.await {
                Ok(_) => {
                    app.refresh();
                    app.close_dialog();
                }
                Err(message) => problem.set(Some(message)),
            }
        });
    };

    view! {
        <Modal label="Rate" class="narrow-dialog">
            <header class="row"><h2>"The rate of "{id.to_string()}</h2></header>
            <form id="rate" class="options" on:submit=submit>
                <label class="input"><input aria-label="Rate" inputmode="numeric" autofocus bind:value=text on:focus=select_all />"tasks/s"</label>
                <Problem problem />
            </form>
            <footer class="row">
                <Action command=Command::Widen pane=Pane::Dialog class="btn end">"Cancel"</Action>
                <button form="rate" class="btn primary">"Change"<kbd>"Enter"</kbd></button>
            </footer>
        </Modal>
    }
}
