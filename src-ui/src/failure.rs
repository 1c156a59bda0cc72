//! A request that failed, and the ways on from there.

use dlqx_model::{Error, ErrorKind, Setup};
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;

use crate::{
    app::{App, Delay, api, session},
    parts::{Action, Icon},
    shell::portal,
    state::commands::Command,
};

pub const RETRY_MS: u32 = 2000;

/// If the server itself is gone, `reload` runs once it is back. By default that is a refresh.
#[component]
pub fn Failure(error: Error, #[prop(optional)] reload: Option<Callback<()>>) -> impl IntoView {
    let app = App::get();
    let is_away = RwSignal::new(error.message == api::AWAY);
    if error.kind == ErrorKind::Unavailable {
        // Only the server is asked. A source that failed is left alone, since reading it again may cost money.
        Delay::new().start(async move {
            while api::get::<Setup>("setup").await.is_err_and(|error| error.kind == ErrorKind::Unavailable) {
                is_away.set(true);
                TimeoutFuture::new(RETRY_MS).await;
            }
            if is_away.get_untracked() {
                TimeoutFuture::new(RETRY_MS / 2).await;
                reload.map_or_else(|| app.refresh(), |reload| reload.run(()));
            }
        });
    }
    let title = if error.kind == ErrorKind::Cancelled { "Cancelled" } else { "This could not be loaded" };
    view! {
        <div class="state" role="alert">
            <b class="row"><span class="caution row"><Icon name="warn" /></span>{title}</b>
            <p>{error.message}</p>
            <p hidden=move || !is_away.get()>"This loads by itself when the server is back."</p>
            <SignIn kind=error.kind />
            <Action command=Command::Refresh>"Try again"</Action>
        </div>
    }
}

/// The way back in after a refusal for want of a sign-in. A portal's frame has none: its host renews the token.
#[component]
pub fn SignIn(kind: ErrorKind) -> impl IntoView {
    (kind == ErrorKind::Unauthenticated && !portal::is_framed())
        .then(|| view! { <button class="btn primary" on:click=|_| session::sign_in()>"Sign in"</button> })
}
