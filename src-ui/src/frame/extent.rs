//! The ways to data outside the range: the nearest day of it, and all of it.

use chrono::TimeDelta;
use dlqx_model::{Error, Filter, Query, Result, Summary, Time, TimeRange};
use leptos::prelude::*;

use crate::{
    app::{App, Delay, Pane, Remote, api},
    parts::Action,
    state::{
        commands::Command,
        view::{Period, Screen},
        wording,
    },
};

const DAY: TimeDelta = TimeDelta::days(1);
const SECOND: TimeDelta = TimeDelta::seconds(1);

/// After a jump to the nearest day, it says how much more there is.
#[component]
pub fn Extent() -> impl IntoView {
    let app = App::get();
    let jump = Remote::<(Period, TimeRange)>::new();
    app.on(Pane::Page, Command::Nearest, move || {
        let Some((answer, nearest)) = app.answer().and_then(|answer| Some((answer.clone(), answer.summary.nearest?)))
        else {
            return;
        };
        // A whole day, since the time may be only the edge of a day's partition.
        let to = nearest + if nearest < answer.query.scope.range().from() { SECOND } else { DAY };
        let day = Period::Between(to - DAY, to);
        app.go(|view| view.question.set_period(day));
        jump.load(async move { Ok((day, extent(&answer.query).await?)) });
    });

    let widening = Delay::new();
    app.on(Pane::Page, Command::AllData, move || {
        let Ok(query) = app.query.get() else { return };
        if app.screen.get() == Screen::Triage {
            app.run(Pane::Page, Command::ChooseTime);
            return;
        }
        app.notice.set(Some("Finding the first and the last task…".to_owned()));
        widening.start(async move {
            match extent(&query).await {
                Ok(extent) => show_all(app, extent),
                Err(error) => app.notice.set(Some(error.message)),
            }
        });
    });

    move || {
        let (day, extent) = *jump.value()?;
        let shown = day.range(app.now.get()).ok().filter(|_| app.question.read().period == day)?;
        let clock = app.clock.get();
        let text = format!("This is one day. There are dead tasks in {} {}.", clock.span(extent, None), clock.label());
        (!shown.covers(&extent)).then(|| {
            view! { <p class="missing row t2 sm" role="note"><span class="cut">{text}</span><Action command=Command::AllData class="btn small">"Show all"</Action></p> }
        })
    }
}

/// From the cells' first task to their last: the data that is nearest to a time before all, and to one after all.
async fn extent(query: &Query) -> Result<TimeRange> {
    let nearest_to = async |time: Time| {
        let probe = Query::new(query.scope.over(TimeRange::new(time, time + SECOND)?), Filter::default());
        let summary: Summary = api::post("counts", &probe).await?;
        summary
            .nearest
            .or((summary.total > 0).then_some(time))
            .ok_or_else(|| Error::not_found("No dead task was found at any time"))
    };
    let first = nearest_to(TimeRange::EVER.from()).await?;
    TimeRange::new(first, nearest_to(TimeRange::EVER.to() - DAY).await? + SECOND)
}

fn show_all(app: App, extent: TimeRange) {
    // Its ends may be those of partitions, and a task may be filed an hour away from its time.
    let extent = extent.widened(TimeDelta::hours(1));
    let limit =
        app.setup.read_value().max_range_seconds.map(TimeDelta::seconds).filter(|limit| *limit < extent.length());
    app.notice.set(
        limit.map(|limit| format!("There is older data, but this server shows {} at most", wording::length(limit))),
    );
    app.unchosen_period.set(None);
    app.refresh();
    app.zoom(limit.and_then(|limit| TimeRange::ending_at(extent.to(), limit).ok()).unwrap_or(extent));
}
