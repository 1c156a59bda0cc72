//! A queue's first view covers all that it holds, however old that is.

use dlqx_model::{Overview, OverviewRequest};
use leptos::prelude::*;

use crate::{
    app::{App, Delay, api},
    state::view::{Period, Screen},
};

pub fn cover_queues(app: App) {
    let request = Memo::new(move |_| {
        let question = app.question.read();
        let setup = app.setup.read_value();
        let brokers = &question.environment_in(&setup)?.broker_cells;
        // A change of range would close a dialog.
        let is_free = matches!(app.screen.get(), Screen::Patterns | Screen::Tasks) && app.dialog.read().is_none();
        let is_unchosen = app.unchosen_period.get() == Some(question.period);
        (is_free && is_unchosen && question.cells.iter().all(|cell| brokers.contains(cell)))
            .then(|| OverviewRequest { environment: question.environment.clone(), cells: Some(question.cells.clone()) })
    });
    let asking = Delay::new();
    let answered = StoredValue::new(None);
    Effect::new(move || {
        asking.stop();
        let Some(request) = request.get() else { return };
        let occasion = Some((request.clone(), app.refreshes.get()));
        if *answered.read_value() != occasion {
            asking.start(async move {
                if let Ok(overview) = api::post("overview", &request).await {
                    answered.set_value(occasion);
                    reach_back(app, &overview);
                }
            });
        }
    });
}

fn reach_back(app: App, overview: &Overview) {
    let now = app.now.get_untracked();
    let range = app.question.read_untracked().period.range(now);
    let first_death = overview.cells.iter().filter_map(|cell| cell.tasks.as_ref()?.first_death).min();
    if let Some(first_death) = first_death.filter(|first| range.is_ok_and(|range| *first < range.from())) {
        let period = Period::reaching_back_to(first_death, now);
        app.unchosen_period.set(Some(period));
        app.amend(|view| view.question.period = period);
    }
}
