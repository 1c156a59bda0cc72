//! Small pieces that several screens use.

use dlqx_model::{
    Class, ScanProgress, Triage, TriageEntry, TriageState, Verdict,
    format::{count, plural},
};
use leptos::prelude::*;

use crate::{
    app::{App, Pane},
    state::{commands::Command, wording},
};

#[component]
pub fn Icon(name: &'static str) -> impl IntoView {
    let path = match name {
        "right" => "m5.5 3.5 3.5 3.5-3.5 3.5",
        "down" => "m3.5 5.5 3.5 3.5 3.5-3.5",
        "x" => "m4.5 4.5 5 5m0-5-5 5",
        "minus" => "M3.5 7h7",
        "find" => "M1.8 6a4.2 4.2 0 1 0 8.4 0 4.2 4.2 0 1 0-8.4 0m7.5 3.3 3.2 3.2",
        "ok" => "m2.5 7.5 3 3 6-7",
        "no" => "M1.7 7a5.3 5.3 0 1 0 10.6 0A5.3 5.3 0 1 0 1.7 7m1.6-3.7 7.4 7.4",
        "again" => "M11.8 7.5a4.8 4.8 0 1 1-1.3-3.8l1.2 1.1M12 1.8V5H8.8",
        "lock" => "M2.8 6h8.4v6H2.8zM4.5 6V4.5a2.5 2.5 0 0 1 5 0V6",
        "pause" => "M5 3v8m4-8v8",
        "box" => "M1.8 2.5h10.4v2.7H1.8zM2.8 5.2v6.3h8.4V5.2M5.6 7.6h2.8",
        "note" => "M2 2.5h10v7H6.5L4 12V9.5H2z",
        "copy" => "M5 5h7v7H5zM9 2.5H2.5V9",
        _ => "M7 1.5 13 12H1zM7 5.8v2.2M7 10v.01",
    };
    view! { <svg class="i" viewBox="0 0 14 14" aria-hidden="true"><path d=path /></svg> }
}

#[component]
pub fn Key(of: Command) -> impl IntoView {
    (!of.key().is_empty()).then(|| view! { <kbd aria-hidden="true">{of.key()}</kbd> })
}

/// A button that runs a command and shows its key. It is hidden from a user who may not run it.
#[component]
pub fn Action(
    command: Command,
    #[prop(default = "btn")] class: &'static str,
    #[prop(default = Pane::Main)] pane: Pane,
    children: Children,
) -> impl IntoView {
    let app = App::get();
    let run = move |event: leptos::ev::MouseEvent| {
        event.stop_propagation();
        // A button that kept the focus after a click would take the next Enter.
        if event.detail() > 0 && pane != Pane::Dialog {
            Pane::Main.focus();
        }
        app.run(pane, command);
    };
    let is_refused = move || pane != Pane::Dialog && app.refusal(command).is_some();
    view! { <button type="button" class=class hidden=is_refused on:click=run>{children()}<Key of=command /></button> }
}

#[component]
pub fn ClassMark(of: Class) -> impl IntoView {
    view! { <span class=format!("class {}", of.key())>{of.key()}</span> }
}

/// `None` for an ongoing pattern without notes, which is the usual one.
#[component]
pub fn StateBadge(of: Option<Triage>) -> impl IntoView {
    let app = App::get();
    let Triage { state, entries, .. } = of?;
    let since =
        app.answer()?.summary.watching_since.map(|since| format!("Watching since {}", app.clock.get().full(since)));
    let decided = entries.iter().find(|entry| entry.action.is_decision());
    let title = decided.map(|entry| entry.describe(|until| app.clock.get().full(until))).or(since);
    let notes = Vec::from_iter(entries.iter().filter_map(|entry| entry.note.as_deref()));
    let note_title = notes.join("\n");
    let note_count = notes.len() as u64;
    Some(view! {
        {(state != TriageState::Ongoing).then(|| view! { <span class="badge" class:quiet={ state > TriageState::Ongoing } title=title>{state.label()}</span> })}
        {(note_count > 0).then(|| view! { <span class="t3 sm" title=note_title>{plural(note_count, "note")}</span> })}
    })
}

/// One decision or note of a triage.
#[component]
pub fn Entry(of: TriageEntry) -> impl IntoView {
    let app = App::get();
    let time = move |at| app.clock.get().near(at, app.server_time(), "%R");
    view! { <li class="entry"><p class="t3 sm">{of.describe(time)}", "{time(of.at)}</p><p>{of.note.clone()}</p></li> }
}

#[component]
pub fn VerdictMark(of: Verdict) -> impl IntoView {
    let (tone, icon, label) = match of {
        Verdict::Ok => ("transient", "ok", "OK"),
        Verdict::Caution => ("caution", "warn", "Caution"),
        Verdict::No => ("no", "no", "No"),
    };
    view! { <span class=format!("verdict sm {tone}")><Icon name=icon />{label}</span> }
}

#[component]
pub fn EnvironmentBadge(name: String) -> impl IntoView {
    view! { <span class="env" class:prod=wording::is_production(&name) title=name.clone()>{name.clone()}</span> }
}

#[component]
pub fn Template(text: String) -> impl IntoView {
    let part = |(text, is_value): (&str, bool)| {
        let text = text.to_owned();
        if is_value { view! { <var>{text}</var> }.into_any() } else { text.into_any() }
    };
    wording::template_parts(&text).into_iter().map(part).collect_view()
}

/// Fills a panel that has nothing else to show.
#[component]
pub fn Empty(#[prop(into)] title: String, #[prop(optional)] children: Option<Children>) -> impl IntoView {
    view! { <div class="state" role="status"><b>{title}</b>{children.map(|children| children())}</div> }
}

#[component]
pub fn Meter(
    #[prop(into)] label: String,
    done: u64,
    of: u64,
    #[prop(default = "live")] tone: &'static str,
) -> impl IntoView {
    let percent = done as f64 / of.max(1) as f64 * 100.0;
    view! {
        <div class="progress" role="progressbar" aria-label=label aria-valuenow=percent.round()>
            <i class=tone style:width=format!("{percent}%")></i>
        </div>
    }
}

#[component]
pub fn Scanning(progress: ScanProgress) -> impl IntoView {
    let ScanProgress { objects, objects_done, cells_answered } = progress;
    let text = match objects {
        _ if !cells_answered.is_empty() => format!("So far only {}", cells_answered.join(", ")),
        0 => "Waiting for the sources…".to_owned(),
        _ => format!("Read {} of {} objects", count(objects_done), count(objects)),
    };
    view! { <span class="scanning row"><Meter label="Scan" done=objects_done of=objects /><span class="num t2">{text}</span></span> }
}

/// The id of the row under a pane's cursor, which a screen reader follows.
pub fn active_row(pane: Pane, cursor: Signal<usize>, length: Signal<usize>) -> impl Fn() -> Option<String> + Copy {
    move || (cursor.get() < length.get()).then(|| pane.row_id(cursor.get()))
}

pub fn percent(share: f64) -> String {
    format!("{:.3}%", share * 100.0)
}
