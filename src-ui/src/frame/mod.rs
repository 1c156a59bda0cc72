//! What surrounds every screen.

mod chips;
mod extent;
pub mod filters;
mod first_range;
mod missing_ids;
mod partial;
mod scope_bar;
mod search;
mod sources;
mod status_bar;
mod wiring;

use chrono::{TimeDelta, Utc};
use dlqx_model::{ErrorKind, Result, Setup, desktop::ShellState};
use leptos::prelude::*;
use leptos_router::components::Router;

use crate::{
    app::{App, Delay, Remote, api, session},
    dialogs::Dialogs,
    failure::{RETRY_MS, SignIn},
    history::History,
    investigate::Investigate,
    overview::Overview,
    parts::Empty,
    shell::{connections::Welcome, desktop, portal},
    state::view::Screen,
    tasks::Tasks,
    triage::Triage,
};

/// How far starting up has come.
enum Start {
    Ready(Setup, TimeDelta, Option<ShellState>),
    /// The desktop app has no connection that works.
    Unconnected(ShellState),
}

async fn connect(shell: Option<ShellState>) -> Result<Start> {
    let asked_at = Utc::now();
    let setup: Setup = api::get("setup").await?;
    session::begin(&setup);
    // This errs forward, so that "until now" never ends before a death that the server has.
    let server_ahead_by = setup.now - asked_at;
    Ok(Start::Ready(setup, server_ahead_by, shell))
}

async fn start() -> Result<Start> {
    match desktop::state().await? {
        None => connect(None).await,
        Some(shell) if shell.current.is_none() => Ok(Start::Unconnected(shell)),
        Some(shell) => connect(Some(shell.clone()))
            .await
            .or_else(|error| Ok(Start::Unconnected(ShellState { problem: Some(error.message), ..shell }))),
    }
}

#[component]
pub fn Page() -> impl IntoView {
    portal::greet_host();
    let started = Remote::<Start>::new();
    let retry = Delay::new();
    let load = move || started.load(start());
    Effect::new(move || {
        session::track_user();
        // All that is on screen was the earlier user's.
        started.clear();
        load();
    });
    let content = move || match (started.value().as_deref(), started.error()) {
        (Some(Start::Ready(setup, server_ahead_by, shell)), _) => {
            view! { <Ready setup=setup.clone() server_ahead_by=*server_ahead_by shell=shell.clone() /> }.into_any()
        }
        (Some(Start::Unconnected(shell)), _) => view! { <Welcome shell=shell.clone() /> }.into_any(),
        (None, Some(error)) => {
            // The server may be starting, or the user signing in elsewhere.
            if error.kind != ErrorKind::Forbidden {
                retry.after(RETRY_MS, load);
            }
            let sign_out = (error.kind == ErrorKind::Forbidden && session::is_in_own_tab())
                .then(|| view! { <button class="btn" on:click=|_| session::sign_out()>"Sign out"</button> });
            view! { <main><Empty title=error.message><SignIn kind=error.kind />{sign_out}</Empty></main> }.into_any()
        }
        (None, None) => view! { <main><Empty title="Loading…" /></main> }.into_any(),
    };
    view! { <Router>{content}</Router> }
}

#[component]
fn Ready(setup: Setup, server_ahead_by: TimeDelta, shell: Option<ShellState>) -> impl IntoView {
    let app = App::provide(setup, server_ahead_by, shell);
    portal::follow_host(app);
    desktop::follow_shell(app);
    Effect::new(move || {
        if let Some(body) = document().body() {
            body.set_class_name(if app.view.read().embedded { "embedded" } else { "" });
        }
    });
    app.listen_to_keys();
    wiring::load_summaries(app);
    partial::show_partial_answers(app);
    wiring::handle_page_commands(app);
    first_range::cover_queues(app);
    let screen = move || match app.screen.get() {
        Screen::Overview => view! { <Overview /> }.into_any(),
        Screen::Patterns => view! { <Investigate /> }.into_any(),
        Screen::Tasks => view! { <Tasks /> }.into_any(),
        Screen::Triage => view! { <Triage /> }.into_any(),
        Screen::History => view! { <History /> }.into_any(),
    };
    view! {
        <scope_bar::ScopeBar />
        <Show when=move || app.screen.get().has_filters()>
            {wiring::handle_narrowing_commands(app)}
            <sources::Sources />
            <section class="narrowing" aria-label="Filters"><filters::Filters /><chips::Chips /><missing_ids::MissingIds /><extent::Extent /></section>
        </Show>
        {screen}
        <status_bar::StatusBar />
        <Dialogs />
    }
}
