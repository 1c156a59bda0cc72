//! A pasted list of task ids as a filter.

use dlqx_model::{Narrowing, format::count, ids};
use leptos::prelude::*;

use super::modal::{Modal, Problem};
use crate::{
    app::{App, Pane},
    parts::Action,
    state::{commands::Command, view::Screen},
};

/// They are kept in the link, and more would be too long for the server to take.
const MOST_IDS: usize = 1000;

#[component]
pub fn Ids(text: String) -> impl IntoView {
    let app = App::get();
    let text = RwSignal::new(text);
    let problem = RwSignal::new(None);
    app.on(Pane::Dialog, Command::Confirm, move || match ids::parse(&text.get()) {
        Err(error) => problem.set(Some(error.message)),
        Ok(ids) if ids.len() > MOST_IDS => {
            let most = count(MOST_IDS as u64);
            problem.set(Some(format!("The page takes {most} ids at most. For more, use `dlqx replay --ids FILE`.")));
        }
        Ok(ids) => {
            app.close_dialog();
            app.go(|view| {
                view.screen = Screen::Tasks;
                view.question.narrow(Narrowing::Ids { ids });
            });
        }
    });
    view! {
        <Modal label="Task ids" class="edit ids">
            <header class="row"><h2>"Only the tasks with these ids"</h2></header>
            <textarea class="mono" aria-label="Task ids" placeholder="One a line" autofocus spellcheck="false"
                bind:value=text on:input=move |_| problem.set(None)></textarea>
            <Problem problem />
            <footer class="row">
                <span class="t2 sm cut">"Those that are not found will be listed."</span>
                <Action command=Command::Widen pane=Pane::Dialog class="btn end">"Cancel"</Action>
                <Action command=Command::Confirm pane=Pane::Dialog class="btn primary">"Show the tasks"</Action>
            </footer>
        </Modal>
    }
}
