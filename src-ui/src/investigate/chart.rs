//! The histogram, stacked by pattern or by any field.

use chrono::TimeDelta;
use dlqx_model::{
    Bucket, ReplayMark, Spike, TimeRange,
    format::{count, plural},
};
use leptos::{ev::PointerEvent, html::Div, prelude::*};

use super::{brushing::Brushing, series};
use crate::{
    app::{App, Pane},
    parts::{Action, Key, percent},
    state::{
        chart::{self, Brush},
        commands::Command,
        wording,
    },
};

/// In pixels, on either side of a selection's edge.
const HANDLE_REACH: f64 = 7.0;

#[component]
pub fn Chart(compact: bool) -> impl IntoView {
    let app = App::get();
    let stack = series::stack(app);
    let buckets = Memo::new(move |_| stack.read().buckets.clone());
    let series = Memo::new(move |_| stack.read().layers.clone());
    let brushing = Brushing { app, buckets, has_focus: RwSignal::new(false), moved: RwSignal::new(None) };
    brushing.handle_commands();

    let plot = NodeRef::<Div>::new();
    let hovered = RwSignal::new(None);
    // In bars from the left edge, with the bars in a pixel.
    let place_of = move |event: &PointerEvent| {
        let frame = plot.get_untracked()?.get_bounding_client_rect();
        let scale = buckets.read_untracked().len() as f64 / frame.width();
        Some(((f64::from(event.client_x()) - frame.left()) * scale, scale))
    };
    let bar_under = move |event: &PointerEvent| {
        Some((place_of(event)?.0 as usize).min(buckets.read_untracked().len().checked_sub(1)?))
    };
    let handle_under = move |event: &PointerEvent| {
        let selected = Brush::over(app.question.read_untracked().selected_time()?, &buckets.read_untracked())?;
        let (place, scale) = place_of(event)?;
        selected.gripped_at(place, HANDLE_REACH * scale)
    };
    let press = move |event: PointerEvent| {
        if let Some((bar, plot)) = bar_under(&event).filter(|_| event.button() == 0).zip(plot.get_untracked()) {
            _ = plot.set_pointer_capture(event.pointer_id());
            brushing.moved.set(Some(handle_under(&event).unwrap_or(Brush { anchor: bar, head: bar })));
        }
    };
    let drag = move |event: PointerEvent| {
        hovered.set(bar_under(&event));
        if let Some((brush, head)) =
            brushing.moved.get_untracked().zip(bar_under(&event)).filter(|_| event.buttons() == 1)
        {
            brushing.moved.set(Some(Brush { head, ..brush }));
        }
    };
    let release = move |event: PointerEvent| {
        if event.button() == 0 && brushing.moved.read_untracked().is_some() {
            app.run(Pane::Chart, Command::Open);
        }
    };
    let caption = move || {
        let pointed = || Brush { anchor: hovered.get()?, head: hovered.get()? }.selection(&buckets.read());
        match brushing.selection().or_else(pointed) {
            Some((range, tasks)) => Some(format!("{} · {}", app.clock.get().span(range, None), plural(tasks, "task"))),
            None => Some(format!(
                "per {}",
                wording::length(TimeDelta::seconds(app.answer()?.summary.bucket_seconds)).trim_start_matches("1 ")
            )),
        }
    };
    let aside = move || match (brushing.has_focus.get(), compact) {
        (true, _) => view! {
            <span class="row t3"><Key of=Command::Left /><Key of=Command::Right />"Move"</span>
            <span class="row t3 roomy"><kbd>"Shift"</kbd>"Resize"</span>
            <span class="row t3"><Key of=Command::Open />"Select"</span>
        }
        .into_any(),
        (false, true) => zoom_out().into_any(),
        (false, false) => legend(app, &series.read(), &buckets.read()).into_any(),
    };
    view! {
        <section class="chart" class:compact=compact aria-label="Histogram">
            <div class="row">
                <h2>"Dead tasks"</h2>
                {move || stack.read().heading.clone().map(|heading| view! { <code class="t2 sm cut">{heading}</code> })}
                <span class="t3 sm num" aria-live="polite">{caption}</span>
                <div class="legend row end">{aside}</div>
            </div>
            <div
                class="plot"
                id=Pane::Chart.id()
                node_ref=plot
                tabindex="0"
                role="application"
                aria-label="Time brush. Arrows move it, Shift and arrows resize it, Enter selects."
                on:focus=move |_| brushing.has_focus.set(true)
                on:blur=move |_| {
                    brushing.has_focus.try_set(false);
                    brushing.moved.try_set(None);
                }
                on:pointerdown=press
                on:pointermove=drag
                on:pointerup=release
                on:pointerleave=move |_| _ = hovered.try_set(None)
            >
                {move || selection(brushing)}
                {move || (!brushing.has_focus.get()).then(|| spike_marks(app, &buckets.read()))}
                {move || bars(&series.read(), &buckets.read(), if compact { 1 } else { 3 })}
                {move || replay_marks(app, &buckets.read())}
            </div>
            <div class="axis">{move || axis(app, &buckets.read(), if compact { 4 } else { 7 })}</div>
        </section>
    }
}

fn tone(series: &[String], index: usize) -> String {
    if index < series.len() { format!("tone series{index}") } else { "tone other".to_owned() }
}

fn zoom_out() -> impl IntoView {
    view! { <Action command=Command::ZoomOut class="row t3">"Zoom out"</Action> }
}

fn legend(app: App, series: &[String], buckets: &[Bucket]) -> impl IntoView + use<> {
    let has_other = buckets.iter().any(|bucket| bucket.count > bucket.by_series.iter().sum());
    let labels = series.iter().map(String::as_str);
    let entry = |(index, label): (usize, &str)| view! { <span class="cut"><i class=tone(series, index)></i>{label.to_owned()}</span> };
    let (command, label) = match app.question.read().selected_time() {
        Some(_) => (Command::Zoom, "Zoom to selection"),
        None if app.answer().is_some_and(|answer| !answer.summary.spikes.is_empty()) => {
            (Command::Spike, "Select the spike")
        }
        None => (Command::Brush, "Select a time"),
    };
    view! {
        {labels.chain(has_other.then_some("Other")).enumerate().map(entry).collect_view()}
        <Action command class="row t3 roomy">{label}</Action>
        {zoom_out()}
    }
}

fn selection(brushing: Brushing) -> impl IntoView {
    let app = brushing.app;
    let draft = brushing.selection();
    let range = draft.map(|(range, _)| range).or(app.question.read().selected_time())?;
    let [left, right] = [range.from(), range.to()].map(|time| chart::position(time, &brushing.buckets.read()));
    (right > left).then(|| view! {
        <div class="brush" class:draft=draft.is_some() class:late={ left > 0.9 } style:left=percent(left) style:width=percent(right - left)>
            <b class="num">{app.clock.get().span(range, Some(range.from()))}</b>
        </div>
    })
}

/// Only while no time is selected. The largest has a label.
fn spike_marks(app: App, buckets: &[Bucket]) -> impl IntoView + use<> {
    let spikes = app.answer().filter(|_| app.question.read().selected_time().is_none())?.summary.spikes.clone();
    let mark = |(rank, spike): (usize, Spike)| {
        let [left, right] = [spike.from, spike.to].map(|time| chart::position(time, buckets));
        let title = format!("A spike of {}, where {} would be usual", plural(spike.count, "task"), count(spike.usual));
        let label = (rank == 0).then(|| view! { <span>"Spike · "{count(spike.count)}</span> });
        view! { <div class="spike" class:late={ left > 0.9 } style:left=percent(left) style:width=percent(right - left) title=title>{label}</div> }
    };
    Some(spikes.into_iter().enumerate().map(mark).collect_view())
}

/// Labelled from the newest back, as far as there is room.
fn replay_marks(app: App, buckets: &[Bucket]) -> impl IntoView + use<> {
    let replays = app.answer()?.summary.replays.clone();
    let mut free_below = f64::MAX;
    let mark = |replay: ReplayMark| {
        let at = chart::position(replay.at, buckets);
        let label = (at < free_below).then(|| {
            free_below = at - 0.08;
            replay.id.to_string()
        });
        let title =
            format!("Replay {}: {} sent from {}", replay.id, count(replay.sent), app.clock.get().full(replay.at));
        view! { <div class="mark" style:left=percent(at) title=title><span>{label}</span></div> }
    };
    Some(replays.into_iter().rev().map(mark).collect_view())
}

fn bars(series: &[String], buckets: &[Bucket], lines: u64) -> impl IntoView + use<> {
    let (top, lines) = chart::scale(buckets.iter().map(|bucket| bucket.count).max().unwrap_or_default(), lines);
    let line = |tasks: u64| view! { <div class="grid" style:bottom=percent(tasks as f64 / top)><span>{count(tasks)}</span></div> };
    // One layer more than there are series, for all other patterns.
    let layer = |index: usize| {
        let bar = |bucket: &Bucket| {
            let foot = bucket.by_series.iter().take(index).sum();
            (foot, bucket.by_series.get(index).copied().unwrap_or(bucket.count.saturating_sub(foot)))
        };
        view! { <path class=tone(series, index) d=chart::bars_path(buckets.iter().map(bar), top, 1.0) /> }
    };
    view! {
        {lines.into_iter().map(line).collect_view()}
        <svg class="bars" viewBox=format!("0 0 {} 100", buckets.len().max(1)) preserveAspectRatio="none" aria-hidden="true">
            {(0..=series.len()).map(layer).collect_view()}
        </svg>
    }
}

fn axis(app: App, buckets: &[Bucket], most_ticks: i64) -> impl IntoView + use<> {
    let clock = app.clock.get();
    let range = TimeRange::new(buckets.first()?.start, buckets.last()?.end).ok()?;
    let ticks =
        chart::ticks(range, clock, most_ticks).into_iter().map(|(time, label)| (chart::position(time, buckets), label));
    // The right end is kept clear for the zone's name.
    let last_free = 1.0 - (clock.label().len() + 7) as f64 * 0.06 / most_ticks as f64;
    let ticks = ticks
        .filter(|(at, _)| *at < last_free)
        .map(|(at, label)| view! { <span style:left=percent(at)>{label}</span> });
    Some(view! { {ticks.collect_view()}<span class="last">{clock.label()}</span> })
}
