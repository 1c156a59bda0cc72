//! The loading and the commands that belong to no single screen.

use dlqx_model::{Error, HistoryFilter, Query, Replay, Summary, incident};
use leptos::{prelude::*, task::spawn_local};

use crate::{
    app::{Answer, App, Delay, Dialog, Occasion, Pane, api, browser, session},
    state::{
        commands::Command,
        view::{Screen, View},
    },
};

const AUTO_REFRESH_MS: u32 = 10_000;

pub fn load_summaries(app: App) {
    let route = Memo::new(move |_| match app.screen.get() {
        Screen::Patterns | Screen::Tasks => Some("counts"),
        Screen::Triage if app.question.read().set_aside => Some("triage/set-aside"),
        Screen::Triage => Some("triage"),
        Screen::Overview | Screen::History => None,
    });
    Effect::new(move |before: Option<Option<Occasion>>| {
        let occasion = (app.question.get(), app.refreshes.get());
        let route = route.get()?;
        let query = app.query.get().map_err(|error| app.summary.fail(error)).ok()?;
        let is_triage = route.starts_with("triage");
        // An auto-refresh leaves the last ones in place.
        if before.flatten().as_ref() != Some(&occasion) {
            app.outliers.clear();
        }
        let (counted, is_counted) = futures::channel::oneshot::channel::<()>();
        if !is_triage && !query.filter.0.is_empty() {
            let query = query.clone();
            // After the counts, which would otherwise share the server's cores with them.
            app.outliers.load(async move {
                is_counted.await.map_err(|_| Error::unavailable("Nothing was counted."))?;
                api::post("outliers", &query).await
            });
        }
        let asked = occasion.clone();
        app.summary.scan(|id| async move {
            let summary: Summary = api::post(route, &Query { scan_id: Some(id), ..query.clone() }).await?;
            _ = counted.send(());
            let labels = summary.patterns.iter().map(|pattern| (pattern.id.clone(), pattern.label().to_owned()));
            app.pattern_labels.update(|known| known.extend(labels));
            Ok(Answer { query, summary, occasion, is_triage })
        });
        Some(asked)
    });
    Delay::new().every(AUTO_REFRESH_MS, move || {
        let is_busy = app.summary.loading.get_untracked()
            || app.dialog.read_untracked().is_some()
            || app.is_all_selected.get_untracked()
            || Pane::focused() != Pane::Main;
        if app.auto_refresh.get_untracked() && !is_busy {
            app.now.set(app.server_time());
        }
    });
}

pub fn handle_page_commands(app: App) {
    let on = move |command, action: fn(App)| app.on(Pane::Page, command, move || action(app));
    on(Command::GoOverview, |app| show(app, Screen::Overview));
    on(Command::GoPatterns, |app| show(app, Screen::Patterns));
    on(Command::GoTasks, |app| show(app, Screen::Tasks));
    on(Command::GoTriage, |app| show(app, Screen::Triage));
    on(Command::GoHistory, |app| show(app, Screen::History));
    on(Command::Widen, |app| {
        let is_widest = app.screen.get() == Screen::Patterns && app.question.read().steps.is_empty();
        if is_widest && app.undo_zoom() {
            return;
        }
        if is_widest && app.came_from_overview.get_value() {
            show(app, Screen::Overview);
        } else {
            app.go(View::widen);
        }
    });
    on(Command::Refresh, App::refresh);
    on(Command::SwitchZone, |app| app.amend(|view| view.local_time ^= true));
    on(Command::SwitchTheme, |_| browser::switch_theme());
    on(Command::Palette, |app| app.dialog.set(Some(Dialog::Palette(Pane::focused()))));
    on(Command::Help, |app| app.dialog.set(Some(Dialog::Help)));
    on(Command::CopyLink, |app| app.copy(app.link(), "the link"));
    if app.setup.read_value().has_sign_in && session::is_in_own_tab() {
        on(Command::SignOut, |_| session::sign_out());
    }
}

pub fn handle_narrowing_commands(app: App) {
    let on = move |command, action: fn(App)| app.on(Pane::Page, command, move || action(app));
    on(Command::LeftToDo, |app| app.go(|view| view.question.hide_settled()));
    on(Command::CopySummary, copy_summary);
    on(Command::Export, |app| app.dialog.set(Some(Dialog::Export)));
    on(Command::ChooseCells, |app| app.dialog.set(Some(Dialog::Cells)));
    on(Command::ChooseTime, |app| match app.screen.get() {
        Screen::Triage => app.notice.set(Some("A triage reaches back to the configured horizon".to_owned())),
        _ => app.dialog.set(Some(Dialog::Time)),
    });
    on(Command::CountBy, |app| app.dialog.set(Some(Dialog::ChooseField)));
    on(Command::FilterIds, |app| {
        app.dialog.set(Some(Dialog::Ids(app.question.read().ids().unwrap_or_default().join("\n"))))
    });
    on(Command::FurtherBack, |app| app.go(|view| view.question.reach_further_back(app.now.get())));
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
}

fn show(app: App, screen: Screen) {
    // Back from the history, what a replay caused should be in view.
    if app.screen.get() == Screen::History || screen == Screen::Triage {
        app.refresh();
    }
    if screen == Screen::Triage {
        app.pattern_cursor.set(None);
    }
    app.go(|view| view.screen = screen);
}

fn copy_summary(app: App) {
    let Some((answer, link)) = app.answer().map(|answer| (answer, app.link())) else { return };
    spawn_local(async move {
        let query = &answer.query;
        let mut summary = answer.summary.clone();
        let text = async {
            let environment = Some(query.scope.environment().to_owned());
            let from = Some(query.scope.range().from());
            let filter = HistoryFilter { environment, from, ..HistoryFilter::default() };
            let history: Vec<Replay> = api::get(&api::with_query("replays", &filter)).await?;
            if !query.filter.0.is_empty() && !answer.is_triage {
                summary.outliers = api::post("outliers", query).await?;
            }
            Ok::<_, Error>(incident::markdown(query, &summary, &history, Some(&link)))
        };
        match text.await {
            Ok(text) => app.copy(text, "the incident summary"),
            Err(error) => app.notice.set(Some(error.message)),
        }
    });
}
