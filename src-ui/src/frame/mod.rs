//! What surrounds every screen.

mod chips;
pub mod filters;
mod scope_bar;
mod sources;
mod status_bar;
mod wiring;

use dlqx_model::{ErrorKind, Result, Setup, desktop::ShellState};
use leptos::prelude::*;
use leptos_router::components::Router;

use crate::{
    app::{App, Delay, Remote, api},
    dialogs::Dialogs,
    failure::{RETRY_MS, SignIn},
    history::History,
    investigate::Investigate,
    parts::Empty,
    shell::{connections::Welcome, desktop, portal},
    state::view::Screen,
    tasks::Tasks,
    triage::Triage,
};

/// How far starting up has come.
enum Start {
    Ready(Setup, Option<ShellState>),
    /// The desktop app has no connection that works.
    Unconnected(ShellState),
}

/// Its clock errs forward, so that "until now" never ends before a death that the server has.
async fn setup() -> Result<Setup> {
    let asked_at = chrono::Utc::now();
    let setup: Setup = api::get("setup").await?;
    Ok(Setup { now: setup.now + (chrono::Utc::now() - asked_at), ..setup })
}

async fn start() -> Result<Start> {
    match desktop::state().await? {
        None => Ok(Start::Ready(setup().await?, None)),
        Some(shell) if shell.current.is_none() => Ok(Start::Unconnected(shell)),
        Some(shell) => Ok(match setup().await {
            Ok(setup) => Start::Ready(setup, Some(shell)),
            Err(error) => Start::Unconnected(ShellState { problem: Some(error.message), ..shell }),
        }),
    }
}

#[component]
pub fn Page() -> impl IntoView {
    portal::greet_host();
    let (started, retry) = (Remote::<Start>::new(), Delay::new());
    let load = move || started.load(start());
    load();
    let content = move || match (started.value().as_deref(), started.error()) {
        (Some(Start::Ready(setup, shell)), _) => view! { <Ready setup=setup.clone() shell=shell.clone() /> }.into_any(),
        (Some(Start::Unconnected(shell)), _) => view! { <Welcome shell=shell.clone() /> }.into_any(),
        (None, Some(error)) => {
            // The server may be starting, or the user signing in elsewhere.
            if error.kind != ErrorKind::Forbidden {
                retry.after(RETRY_MS, load);
            }
            view! { <main><Empty title=error.message><SignIn kind=error.kind /></Empty></main> }.into_any()
        }
        (None, None) => view! { <main><Empty title="Loading…" /></main> }.into_any(),
    };
    view! { <Router>{content}</Router> }
}

#[component]
fn Ready(setup: Setup, shell: Option<ShellState>) -> impl IntoView {
    let app = App::provide(setup, shell);
    portal::share_location(app);
    desktop::follow_shell(app);
    Effect::new(move || {
        document()
            .body()
            .into_iter()
            .for_each(|body| body.set_class_name(if app.view.read().embedded { "embedded" } else { "" }))
    });
    app.listen_to_keys();
    wiring::load_summaries(app);
    wiring::handle_page_commands(app);
    let screen = move || match app.screen.get() {
        Screen::Patterns => view! { <Investigate /> }.into_any(),
        Screen::Tasks => view! { <Tasks /> }.into_any(),
        Screen::Triage => view! { <Triage /> }.into_any(),
        Screen::History => view! { <History /> }.into_any(),
    };
    view! {
        <scope_bar::ScopeBar />
        <Show when=move || app.screen.get() != Screen::History>
            {wiring::handle_narrowing_commands(app)}
            <sources::Sources />
            <section class="narrowing" aria-label="Filters"><filters::Filters /><chips::Chips /></section>
        </Show>
        {screen}
        <status_bar::StatusBar />
        <Dialogs />
    }
}
