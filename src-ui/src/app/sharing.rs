//! What leaves the page: links, files and copied text.

use dlqx_model::{Error, Result, desktop::Connection};
use leptos::prelude::*;

use super::{App, browser};
use crate::{shell::desktop, state::link};

impl App {
    /// To this view as it is now, for anyone on the team.
    pub fn link(self) -> String {
        // "The last 6 hours" would mean something else by the time that the link is opened.
        let mut view = self.view.get();
        if let Ok(range) = view.question.period.range(self.now.get()) {
            view.question.period = range.into();
        }
        view.embedded = false;
        let base = match self.shell.get_value().and_then(|shell| shell.current) {
            None => browser::base_url(),
            // That opens with or without the app.
            Some(Connection::Server { url }) => url,
            Some(_) => "dlqx://open/".to_owned(),
        };
        base + &link::write(&view)
    }

    /// Hands the user a file.
    pub fn save(self, name: String, text: impl Future<Output = Result<String>> + 'static) {
        leptos::task::spawn_local(async move {
            let saved = match text.await {
                Ok(text) if desktop::is_desktop() => desktop::save(name, text).await,
                Ok(text) => browser::download(&name, &text)
                    .ok_or_else(|| Error::unavailable("The browser did not allow the download")),
                Err(error) => Err(error),
            };
            self.notice.set(saved.err().map(|error| error.message));
        });
    }

    pub fn copy(self, text: String, what: &'static str) {
        leptos::task::spawn_local(async move {
            let outcome = if browser::copy(&text).await { "Copied" } else { "The browser did not allow copying" };
            self.notice.set(Some(format!("{outcome} {what}")));
        });
    }
}
