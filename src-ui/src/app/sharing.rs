//! What leaves the page: links, files and copied text.

use dlqx_model::{Error, Result, desktop::Connection};
use leptos::prelude::*;

use super::{App, api::Scanned, browser};
use crate::{
    shell::desktop,
    state::{link, view::View},
};

impl App {
    /// To this view as it is now, for anyone on the team.
    pub fn link(self) -> String {
        self.link_to(self.view.get())
    }

    pub fn link_to(self, mut view: View) -> String {
        // "The last 6 hours" would mean something else by the time that the link is opened.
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

    /// Hands the user a file. One with gaps says so in its name, which goes wherever the file does.
    pub fn save(self, name: String, file: impl Future<Output = Result<Scanned<Vec<u8>>>> + 'static) {
        let saving = async move {
            let Scanned { answer, gaps } = file.await?;
            let text = String::from_utf8_lossy(&answer).into_owned();
            let heading_lines = usize::from(name.ends_with(".csv"));
            if text.lines().nth(heading_lines).is_none() {
                let gaps = gaps.map(|gaps| format!(", as far as could be read: {gaps}")).unwrap_or_default();
                return Ok(Some(format!("There is nothing to export{gaps}")));
            }
            let name = if gaps.is_some() { name.replacen('.', "-incomplete.", 1) } else { name };
            if desktop::is_desktop() {
                desktop::save(name, text).await?;
            } else {
                browser::download(&name, &text)
                    .ok_or_else(|| Error::unavailable("The browser did not allow the download"))?;
            }
            Ok(gaps.map(|gaps| format!("The file is incomplete: {gaps}")))
        };
        leptos::task::spawn_local(async move {
            self.notice.set(saving.await.unwrap_or_else(|error: Error| Some(error.message)));
        });
    }

    pub fn copy(self, text: String, what: &'static str) {
        leptos::task::spawn_local(async move {
            let outcome = if browser::copy(&text).await { "Copied" } else { "The browser did not allow copying" };
            self.notice.set(Some(format!("{outcome} {what}")));
        });
    }
}
