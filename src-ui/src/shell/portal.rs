//! The postMessage protocol with the page that frames this one. See docs/deployment.md.

use std::cell::RefCell;

use futures::{channel::oneshot, future::select};
use gloo_timers::future::TimeoutFuture;
use leptos::{ev, prelude::*};
use wasm_bindgen::JsValue;
use web_sys::{Element, Window};

use crate::{
    app::{App, browser, session},
    state::link,
};

const TOKEN_PATIENCE_MS: u32 = 10_000;

thread_local! {
    /// In memory only, so that embedding needs neither cookies nor storage.
    static TOKEN: RefCell<Option<String>> = const { RefCell::new(None) };
    static WAITING_FOR_TOKEN: RefCell<Vec<oneshot::Sender<()>>> = const { RefCell::new(Vec::new()) };
}

pub fn is_framed() -> bool {
    host().is_some()
}

fn host() -> Option<Window> {
    window().parent().ok()?.filter(|parent| *parent != window())
}

/// The server's `frame_ancestors`.
fn allowed_origins() -> Vec<String> {
    let listed = browser::find::<Element>("meta[name=dlqx-hosts]").and_then(|meta| meta.get_attribute("content"));
    listed.unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

fn tell_host(kind: &str, fields: &[(&str, &str)]) {
    let Some(host) = host() else { return };
    let message = js_sys::Object::new();
    for (key, value) in fields.iter().chain(&[("type", kind)]) {
        _ = js_sys::Reflect::set(&message, &(*key).into(), &(*value).into());
    }
    // The browser delivers it only to the one of these that is the host's.
    for origin in allowed_origins().iter() {
        _ = host.post_message(&message, origin);
    }
}

/// Calls `action` with one text field of each such message from the host.
fn on_message(kind: &'static str, field: &'static str, action: impl Fn(String) + 'static) {
    let listener = window_event_listener(ev::message, move |event| {
        let is_from_host =
            host().zip(event.source()).is_some_and(|(host, source)| JsValue::from(host) == JsValue::from(source));
        let text = |key: &str| js_sys::Reflect::get(&event.data(), &key.into()).ok()?.as_string();
        if is_from_host
            && allowed_origins().contains(&event.origin())
            && text("type").as_deref() == Some(kind)
            && let Some(value) = text(field)
        {
            action(value);
        }
    });
    on_cleanup(move || listener.remove());
}

pub fn greet_host() {
    on_message("dlqx:theme", "theme", |theme| browser::apply_theme(&theme));
    on_message("dlqx:token", "token", |token| {
        TOKEN.set(Some(token));
        session::check_user();
        for waiting in WAITING_FOR_TOKEN.take() {
            _ = waiting.send(());
        }
    });
    tell_host("dlqx:hello", &[]);
}

pub fn follow_host(app: App) {
    // A token may come after the requests that asked for it have given up.
    on_message("dlqx:token", "token", move |_| {
        if untrack(session::is_expired) {
            app.refresh();
        }
    });
    on_message("dlqx:location", "location", move |location| app.follow_link(&location));
    Effect::new(move || tell_host("dlqx:location", &[("location", &link::write(&app.view.read()))]));
}

pub fn token() -> Option<String> {
    TOKEN.with_borrow(Clone::clone)
}

/// Whether the host has given a token other than the one that was refused, asking it if need be.
pub async fn renew_token(refused: Option<String>) -> bool {
    if is_framed() && token() == refused {
        let (sender, receiver) = oneshot::channel();
        WAITING_FOR_TOKEN.with_borrow_mut(|waiting| waiting.push(sender));
        tell_host("dlqx:token-needed", &[]);
        select(receiver, TimeoutFuture::new(TOKEN_PATIENCE_MS)).await;
    }
    token() != refused
}
