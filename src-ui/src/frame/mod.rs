//! What surrounds every screen.

mod chips;
mod filters;
mod scope_bar;
mod status_bar;
mod wiring;

use dlqx_model::Setup;
use leptos::prelude::*;
use leptos_router::components::Router;

use crate::{
    app::{App, Delay, Remote, api},
    dialogs::Dialogs,
    history::History,
    investigate::Investigate,
    parts::Empty,
    state::view::Screen,
    tasks::Tasks,
};

const RETRY_MS: u32 = 2000;

#[component]
pub fn Page() -> impl IntoView {
    let (setup, retry) = (Remote::<Setup>::new(), Delay::new());
    let load = move || setup.load(api::get("setup"));
    load();
    let content = move || match (setup.value(), setup.error()) {
        (Some(setup), _) => view! { <Ready setup=Setup::clone(&setup) /> }.into_any(),
        (None, Some(error)) => {
            retry.after(RETRY_MS, load);
            view! { <main><Empty title=error.message /></main> }.into_any()
        }
        (None, None) => view! { <main><Empty title="Loading…" /></main> }.into_any(),
    };
    view! { <Router>{content}</Router> }
}

#[component]
fn Ready(setup: Setup) -> impl IntoView {
    let app = App::provide(setup);
    app.listen_to_keys();
    wiring::load_summaries(app);
    wiring::handle_page_commands(app);
    let screen = move || match app.screen.get() {
        Screen::Patterns => view! { <Investigate /> }.into_any(),
        Screen::Tasks => view! { <Tasks /> }.into_any(),
        Screen::History => view! { <History /> }.into_any(),
    };
    view! {
        <scope_bar::ScopeBar />
        <Show when=move || app.screen.get() != Screen::History>
            {wiring::handle_narrowing_commands(app)}
            <section class="narrowing" aria-label="Filters"><filters::Filters /><chips::Chips /></section>
        </Show>
        {screen}
        <status_bar::StatusBar />
        <Dialogs />
    }
}
