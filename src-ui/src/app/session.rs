//! Who the page takes its user for, and whether the server still agrees.

use std::cell::RefCell;

use dlqx_model::{ErrorKind, Setup};
use leptos::{prelude::*, task::spawn_local};

use super::{api, browser};
use crate::shell::{desktop, portal};

thread_local! {
    static ACTOR: RefCell<Option<String>> = const { RefCell::new(None) };
    static USER_CHANGED: ArcTrigger = ArcTrigger::new();
    static IS_EXPIRED: ArcRwSignal<bool> = ArcRwSignal::new(false);
}

pub fn begin(setup: &Setup) {
    ACTOR.set(Some(setup.actor.clone()));
}

pub fn actor() -> Option<String> {
    ACTOR.with_borrow(Clone::clone)
}

/// Whether the last request was refused for want of a sign-in.
pub fn is_expired() -> bool {
    IS_EXPIRED.with(|expired| expired.get())
}

pub fn set_expired(is_expired: bool) {
    if IS_EXPIRED.with(|expired| expired.get_untracked()) != is_expired {
        IS_EXPIRED.with(|expired| expired.set(is_expired));
    }
}

/// Reruns the calling effect whenever the user is found to be another.
pub fn track_user() {
    USER_CHANGED.with(Track::track);
}

pub fn check_user() {
    let Some(shown) = actor() else { return };
    spawn_local(async move {
        let is_another = match api::setup_without_renewal().await {
            Ok(setup) => setup.actor != shown,
            Err(error) => error.kind == ErrorKind::Forbidden,
        };
        if is_another {
            // Nobody, until the page has started anew.
            ACTOR.set(Some(String::new()));
            USER_CHANGED.with(Notify::notify);
        }
    });
}

/// A portal and the desktop app keep the sign-in themselves.
pub fn is_in_own_tab() -> bool {
    !portal::is_framed() && !desktop::is_desktop()
}

pub fn sign_out() {
    spawn_local(async { _ = api::sign_out().await.map(|()| window().location().replace("?signed_out")) })
}

/// Leaves for the server's sign-in page, which leads back to this view.
pub fn sign_in() {
    if desktop::is_desktop() {
        desktop::tell("desktop/sign-in")
    } else {
        _ = window().location().assign(&sign_in_url())
    }
}

/// This page stays as it is, and shares the new cookie.
pub fn sign_in_elsewhere() {
    if desktop::is_desktop() { sign_in() } else { browser::open_tab(&sign_in_url()) }
}

fn sign_in_url() -> String {
    let here = window().location().href().unwrap_or_default().replacen(&browser::base_url(), "", 1);
    let here = here.trim_end_matches("?signed_out");
    format!("{}auth/login?next={}", browser::base_url(), js_sys::encode_uri_component(here))
}
