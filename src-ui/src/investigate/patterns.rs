//! The pattern table.

use dlqx_model::{
    Action as Recovery, ExportRequest, Facet, Narrowing, Pattern, PreviewRequest, Query, SPARK_BARS,
    format::{count, plural},
};
use leptos::prelude::*;

use super::why_empty;
use crate::{
    app::{App, Dialog, Occasion, Pane, browser},
    parts::{Action, ClassMark, StateBadge, Template, active_row},
    state::{
        chart::{self, Brush},
        commands::Command,
        in_order_of,
        view::Screen,
        wording,
    },
    tasks::handle_exports,
    triage,
};

#[component]
pub fn Patterns() -> impl IntoView {
    let app = App::get();
    let ordered = Memo::new(move |shown: Option<&(Option<Occasion>, Vec<Pattern>)>| {
        let Some(answer) = app.answer() else { return (None, Vec::new()) };
        let occasion = Some(answer.occasion.clone());
        let fresh = answer.summary.patterns.clone();
        let unmoved = shown
            .filter(|(shown_for, _)| *shown_for == occasion && !answer.summary.is_partial)
            .map_or(&[][..], |(_, rows)| rows);
        (occasion, in_order_of(unmoved, fresh))
    });
    let length = Signal::derive(move || ordered.read().1.len());
    let cursor = Signal::from(Memo::new(move |_| {
        let id = app.pattern_cursor.get();
        ordered.read().1.iter().position(|pattern| Some(&pattern.id) == id.as_ref()).unwrap_or(0)
    }));
    let id_at = move |index: usize| ordered.read_untracked().1.get(index).map(|pattern| pattern.id.clone());
    app.on_moves(Pane::Main, cursor, length, move |index| app.pattern_cursor.set(id_at(index)));
    handle_commands(app, move || id_at(cursor.get()));
    Effect::new(move || {
        let rows = &ordered.read().1;
        app.current_pattern.set(rows.get(cursor.get()).cloned());
        app.next_pattern.set_value(rows.get(cursor.get() + 1).map(|next| next.id.clone()));
    });
    triage::handle_commands(app, move || ordered.read().1.get(cursor.get()).cloned());
    handle_exports(app, move || Some(ExportRequest { query: app.query.get().ok()?, tasks: None, except: Vec::new() }));
    Effect::new(move || Pane::Main.focus());
    Effect::new(move || {
        let id = Pane::Main.row_id(cursor.get());
        request_animation_frame(move || browser::reveal(&id));
    });

    let rows = move || {
        ordered.read().1.iter().enumerate().map(|(index, pattern)| row(app, index, pattern, cursor)).collect_view()
    };
    let remainder = move || {
        let other = app.answer().map(|answer| answer.summary.other_patterns).filter(|other| other.values > 0)?;
        let text = format!(
            "And {} in {}. Narrow to see them.",
            plural(other.count, "task"),
            plural(other.values, "smaller pattern")
        );
        Some(view! { <p class="remainder t3 sm">{text}</p> })
    };
    view! {
        <div class="scroll">
            <table class="patterns" id=Pane::Main.id() tabindex="0" role="grid" aria-label="Patterns" aria-activedescendant=active_row(Pane::Main, cursor, length)>
                <thead>
                    <tr>
                        <th class="kind">"Class"</th>
                        <th>{app.say("Pattern · event · application frame")}</th>
                        <th class="trend">"Trend"</th>
                        <th class="r tally" aria-sort="descending">"Tasks ↓"</th>
                        <th class="r reach roomy" hidden=move || !app.has_workspaces()>{app.say("Workspaces")}</th>
                        <th class="r seen wide-only" title="Since watching began, whatever the range">"First seen"</th>
                        <th class="r seen roomy" title="Within the range and the filters">"Last match"</th>
                    </tr>
                </thead>
                <tbody>{rows}</tbody>
            </table>
            {remainder}
            {move || why_empty(app).filter(|_| length.get() == 0)}
        </div>
    }
}

fn handle_commands(app: App, current: impl Fn() -> Option<String> + Copy + 'static) {
    app.on(Pane::Main, Command::Open, move || {
        let Some(id) = current() else { return };
        app.pattern_cursor.set(Some(id.clone()));
        app.go(|view| {
            view.question.narrow(Narrowing::is(Facet::Pattern, id));
            view.screen = Screen::Tasks;
        });
    });
    app.on(Pane::Main, Command::Exclude, move || {
        if let Some(value) = current() {
            app.narrow(Narrowing::Facet { facet: Facet::Pattern, value, exclude: true });
        }
    });
    let open = move |pattern: Option<String>, dialog: fn(Query) -> Dialog| {
        let Ok(mut query) = app.query.get() else { return };
        let step = pattern.map(|id| Narrowing::is(Facet::Pattern, id)).filter(|step| !query.filter.0.contains(step));
        query.filter.0.extend(step);
        app.dialog.set(Some(dialog(query)));
    };
    let on_pattern = move |command, dialog| {
        app.on(Pane::Main, command, move || {
            if let Some(id) = current() {
                open(Some(id), dialog);
            }
        })
    };
    on_pattern(Command::Replay, |query| Dialog::Replay(query.into()));
    on_pattern(Command::Dismiss, |query| Dialog::Replay(PreviewRequest { action: Recovery::Dismiss, ..query.into() }));
    on_pattern(Command::Advice, Dialog::Advice);
    app.on(Pane::Main, Command::ReplayAll, move || open(None, |query| Dialog::Replay(query.into())));
}

fn row(app: App, index: usize, pattern: &Pattern, cursor: Signal<usize>) -> impl IntoView + use<> {
    let is_current = move || cursor.get() == index;
    let id = pattern.id.clone();
    // In a triage a click only chooses the row, since the decisions are about the one that is chosen.
    let open = move |event: leptos::ev::MouseEvent| {
        app.pattern_cursor.set(Some(id.clone()));
        if app.screen.get_untracked() != Screen::Triage || event.detail() > 1 {
            app.run(Pane::Main, Command::Open);
        }
    };
    let events = match pattern.events {
        0 | 1 => wording::or_none(&pattern.top_event).to_owned(),
        events => format!("{} +{}", wording::or_none(&pattern.top_event), events - 1),
    };
    let frame = pattern.frame.as_ref().map(|frame| format!("{} · {}", frame.function, frame.short_location()));
    let heading = if pattern.template.is_empty() { pattern.label() } else { pattern.short_type() }.to_owned();
    let has_lookalikes = pattern.lookalike.is_some();
    let likeness = pattern.lookalike.as_ref().map(|lookalike| {
        let text = format!("Like {} · differs in", plural(lookalike.patterns - 1, "other"));
        let title = format!("Probably one pattern: {}", lookalike.template);
        view! { <span class="alike t3 sm cut" title=title>{text}" "<code>{lookalike.differs.clone()}</code></span> }
    });
    let seen = |time: dlqx_model::Time| {
        let clock = app.clock.get();
        view! { <time title=clock.full(time)>{clock.near(time, app.now.get_untracked(), "%R")}</time> }
    };
    let tallest = pattern.spark.iter().copied().max().unwrap_or(1).max(1) as f64;
    let selected = app.answer().and_then(|answer| {
        let buckets = &answer.summary.histogram;
        let bars = Brush::over(answer.occasion.0.selected_time()?, buckets)?.bars();
        let per_bar = buckets.len().div_ceil(SPARK_BARS);
        Some(bars.start() / per_bar..=bars.end() / per_bar)
    });
    let spark = |inside: bool| {
        let shows = |bar| selected.as_ref().is_some_and(|selected| selected.contains(&bar)) == inside;
        chart::bars_path(
            pattern.spark.iter().enumerate().map(|(bar, tasks)| (0, if shows(bar) { *tasks } else { 0 })),
            tallest,
            6.0,
        )
    };
    let outside = spark(false);
    let inside = spark(true);
    view! {
        <tr id=Pane::Main.row_id(index) class:cursor=is_current aria-selected=move || is_current().to_string() on:click=open>
            <td title=pattern.advice.clone()><ClassMark of=pattern.class /></td>
            <td>
                <div class="row">
                    <div class="what">
                        <div class="row">
                            <p class="cut" title=format!("{} {}", pattern.error_type, pattern.template)>
                                <b>{heading}</b>" "<span class="t2"><Template text=pattern.template.clone() /></span>
                            </p>
                            <StateBadge of=pattern.triage.clone() />
                            {pattern.merged.then(|| view! { <span class="badge quiet">"Merged"</span> })}
                            {likeness}
                        </div>
                        <p class="where"><span class="cut">{events}</span><span class="cut t2">{frame}</span></p>
                    </div>
                    <Show when=move || is_current() && has_lookalikes><Action command=Command::Merge class="btn small roomy" attr:tabindex="-1">"Merge"</Action></Show>
                    <Show when=is_current><Action command=Command::Replay class="btn small roomy" attr:tabindex="-1">"Replay"</Action></Show>
                </div>
            </td>
            <td>
                <svg class="spark" viewBox=format!("0 0 {} 100", pattern.spark.len().max(1)) preserveAspectRatio="none" aria-hidden="true">
                    <path d=outside /><path class="in" d=inside />
                </svg>
            </td>
            <td class="r"><b>{count(pattern.count)}</b></td>
            <td class="r t2 roomy" hidden=!app.has_workspaces()>{count(pattern.workspaces)}</td>
            <td class="r t2 wide-only">{seen(pattern.triage.as_ref().and_then(|triage| triage.first_seen).unwrap_or(pattern.first_seen))}</td>
            <td class="r t2 roomy">{seen(pattern.last_seen)}</td>
        </tr>
    }
}
