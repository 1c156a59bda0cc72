//! The loading and the commands that belong to no single screen.

use chrono::TimeDelta;
use dlqx_model::{Query, Status, Summary, desktop::Connection};
use leptos::{prelude::*, task::spawn_local};

use crate::{
    app::{Answer, App, Delay, Dialog, Pane, api, browser},
    shell::{desktop, portal},
    state::{
        commands::Command,
        link,
        view::{Period, Screen, View},
    },
};

const AUTO_REFRESH_MS: u32 = 10_000;

pub fn load_summaries(app: App) {
    let is_wanted = Memo::new(move |_| app.screen.get() != Screen::History);
    Effect::new(move || {
        let occasion = (app.question.get(), app.refreshes.get());
        match app.query.get() {
            _ if !is_wanted.get() => {}
            Err(error) => app.summary.fail(error),
            Ok(query) => app.summary.scan(|id| async move {
                let summary: Summary = api::post("summary", &Query { scan_id: Some(id), ..query.clone() }).await?;
                let labels = summary.patterns.iter().map(|pattern| (pattern.id.clone(), pattern.label().to_owned()));
                app.pattern_labels.update(|known| known.extend(labels));
                Ok(Answer { query, summary, occasion })
            }),
        }
    });
    Delay::new().every(AUTO_REFRESH_MS, move || {
        let is_busy = app.summary.loading.get_untracked()
            || app.dialog.read_untracked().is_some()
            || Pane::focused() != Pane::Main;
        if app.auto_refresh.get_untracked() && !is_busy {
            app.now.set(app.server_time());
        }
    });
}

pub fn handle_page_commands(app: App) {
    let on = move |command, action: fn(App)| app.on(Pane::Page, command, move || action(app));
    on(Command::GoPatterns, |app| show(app, Screen::Patterns));
    on(Command::GoTasks, |app| show(app, Screen::Tasks));
    on(Command::GoHistory, |app| show(app, Screen::History));
    on(Command::Widen, |app| {
        let is_widest = app.screen.get() == Screen::Patterns && app.question.read().steps.is_empty();
        if !(is_widest && app.undo_zoom()) {
            app.go(View::widen);
        }
    });
    on(Command::Refresh, App::refresh);
    on(Command::SwitchZone, |app| app.amend(|view| view.local_time ^= true));
    on(Command::SwitchTheme, |_| browser::switch_theme());
    on(Command::Palette, |app| app.dialog.set(Some(Dialog::Palette(Pane::focused()))));
    on(Command::Help, |app| app.dialog.set(Some(Dialog::Help)));
    on(Command::CopyLink, |app| {
        // "The last 6 hours" would mean something else by the time that the link is opened.
        let mut view = app.view.get();
        if let Ok(range) = view.question.period.range(app.now.get()) {
            view.question.period = range.into();
        }
        view.embedded = false;
        let base = match app.shell.get_value().and_then(|shell| shell.current) {
            None => browser::base_url(),
            // Anyone on the team can open that, with or without the app.
            Some(Connection::Server { url }) => url,
            Some(_) => "dlqx://open/".to_owned(),
        };
        app.copy(base + &link::write(&view), "the link");
    });
    if app.setup.read_value().has_sign_in && !portal::is_framed() && !desktop::is_desktop() {
        on(Command::SignOut, |_| {
            spawn_local(async { _ = api::sign_out().await.map(|()| window().location().replace("?signed_out")) })
        });
    }
}

pub fn handle_narrowing_commands(app: App) {
    let on = move |command, action: fn(App)| app.on(Pane::Page, command, move || action(app));
    on(Command::LeftToDo, |app| {
        app.go(|view| [Status::Dismissed, Status::Replayed].into_iter().for_each(|done| view.question.hide(done)))
    });
    on(Command::ChooseCells, |app| app.dialog.set(Some(Dialog::Cells)));
    on(Command::ChooseTime, |app| app.dialog.set(Some(Dialog::Time)));
    on(Command::Problems, |app| app.dialog.set(Some(Dialog::Problems)));
    on(Command::AutoRefresh, |app| app.auto_refresh.update(|on| *on ^= true));
    on(Command::Cancel, |app| app.summary.cancel());
    on(Command::RemoveFilter, |app| app.go(|view| view.remove_step(view.question.steps.len().saturating_sub(1))));
    on(Command::ZoomOut, |app| {
        if !app.undo_zoom() {
            app.go(|view| view.question.zoom_out(app.now.get()))
        }
    });
    on(Command::Zoom, |app| match app.question.get().selected_time() {
        Some(range) => app.zoom(range),
        None => app.notice.set(Some(format!("Select a time first: press {}", Command::Brush.key()))),
    });
    on(Command::Nearest, |app| {
        let Some(nearest) = app.answer().and_then(|answer| answer.summary.nearest) else { return };
        // A whole day, since the time may be only the edge of a day's partition.
        let is_earlier = app.query.get().is_ok_and(|query| nearest < query.scope.range().from());
        let to = nearest + if is_earlier { TimeDelta::seconds(1) } else { TimeDelta::days(1) };
        app.go(|view| view.question.set_period(Period::Between(to - TimeDelta::days(1), to)));
    });
}

fn show(app: App, screen: Screen) {
    // Back from the history, what a replay caused should be in view.
    if app.screen.get() == Screen::History {
        app.refresh();
    }
    app.go(|view| view.screen = screen);
}
