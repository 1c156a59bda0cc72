//! Choosing the environment, the cells and the time range.

use chrono::TimeDelta;
use dlqx_model::Environment;
use leptos::{ev::SubmitEvent, prelude::*};

use super::modal::{Close, Modal, Problem};
use crate::{
    app::{App, Pane},
    parts::{Action, EnvironmentBadge, Key},
    state::{commands::Command, view::Period, wording},
};

const PRESET_MINUTES: [i64; 7] = [15, 60, 6 * 60, 24 * 60, 3 * 1440, 7 * 1440, 30 * 1440];

#[component]
pub fn Cells() -> impl IntoView {
    let app = App::get();
    let question = app.question.get_untracked();
    let chosen =
        RwSignal::new(Environment { name: question.environment, cells: question.cells, ..Environment::default() });
    let problem = RwSignal::new(None);
    let apply = move || {
        let Environment { name, cells, .. } = chosen.get_untracked();
        if cells.is_empty() {
            return problem.set(Some(app.say("Choose at least one cell.")));
        }
        app.close_dialog();
        app.go(|view| (view.question.environment, view.question.cells) = (name, cells));
    };
    app.on(Pane::Dialog, Command::Open, apply);
    app.on(Pane::Dialog, Command::Select, || {
        crate::app::browser::find::<web_sys::HtmlElement>("dialog .choice:focus").inspect(|choice| choice.click());
    });

    let environment = move |environment: Environment| {
        let all = StoredValue::new(environment.clone());
        let is_current = move || chosen.read().name == all.read_value().name;
        let cell = move |cell: String| {
            let name = StoredValue::new(cell.clone());
            let is_chosen = move || is_current() && chosen.read().cells.contains(&name.read_value());
            let toggle = move |_| {
                let mut next = all.get_value();
                let before = if is_current() { chosen.get().cells } else { Vec::new() };
                next.cells.retain(|cell| before.contains(cell) != (*cell == *name.read_value()));
                chosen.set(next);
            };
            view! { <label class="option indented"><input type="checkbox" class="choice" prop:checked=is_chosen on:change=toggle /><code>{cell}</code></label> }
        };
        view! {
            <label class="option">
                <input type="radio" name="environment" class="choice" prop:checked=is_current on:click=move |_| chosen.set(all.get_value()) />
                <EnvironmentBadge name=environment.name />
            </label>
            {environment.cells.into_iter().map(cell).collect_view()}
        }
    };
    view! {
        <Modal label="Environment and cells" class="narrow-dialog choices">
            <header class="row"><h2>{app.say("Environment and cells")}</h2></header>
            <div class="scroll options">{app.setup.get_value().environments.into_iter().map(environment).collect_view()}</div>
            <Problem problem />
            <footer class="row">
                <span class="row t3 sm"><Key of=Command::Select />"Toggle"</span>
                <Action command=Command::Widen pane=Pane::Dialog class="btn end">"Cancel"</Action>
                <Action command=Command::Open pane=Pane::Dialog class="btn primary">"Apply"</Action>
            </footer>
        </Modal>
    }
}

#[component]
pub fn Time() -> impl IntoView {
    let app = App::get();
    let current = app.question.read_untracked().period;
    let from = RwSignal::new(String::new());
    let to = RwSignal::new(String::new());
    let problem = RwSignal::new(None);
    // Runs again when the zone is switched. What the user has typed stays, and is then read in that zone.
    Effect::new(move |filled: Option<[String; 2]>| {
        let ends = match current {
            Period::Between(from, to) => [from, to],
            Period::Last(length) => {
                [app.now.get_untracked() - length.min(TimeDelta::days(36_500)), app.now.get_untracked()]
            }
        };
        let texts = ends.map(|time| app.clock.get().editable(time));
        for ((end, before), text) in [from, to].into_iter().zip(filled.unwrap_or_default()).zip(&texts) {
            if end.get_untracked() == before {
                end.set(text.clone());
            }
        }
        texts
    });
    let choose = move |period: Period| {
        app.close_dialog();
        app.refresh();
        app.unchosen_period.set(None);
        app.go(|view| view.question.set_period(period));
    };
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        let clock = app.clock.get();
        let typed = || clock.range(clock.parse(&from.get())?, clock.parse(&to.get())?).map_err(|error| error.message);
        match typed() {
            Ok(range) => choose(range.into()),
            Err(message) => problem.set(Some(message)),
        }
    };
    app.on(Pane::Dialog, Command::SwitchZone, move || _ = app.run(Pane::Page, Command::SwitchZone));
    let preset = move |minutes| {
        let period = Period::Last(TimeDelta::minutes(minutes));
        let label = format!("Last {}", wording::length(TimeDelta::minutes(minutes)));
        view! { <button class="option choice" autofocus=period == current on:click=move |_| choose(period)>{label}</button> }
    };
    let show_all = move |_| {
        app.close_dialog();
        app.run(Pane::Page, Command::AllData);
    };
    let end = move |label: &'static str, text: RwSignal<String>| {
        view! {
            <label>{label}
                <span class="input">
                    <input aria-label=label autofocus=label == "From" spellcheck="false" bind:value=text /><span class="cut">{move || app.clock.get().label()}</span>
                </span>
            </label>
        }
    };
    view! {
        <Modal label="Time range" class="time choices" closes_on_backdrop=true>
            <header class="row">
                <h2>"Time range"</h2>
                <Action command=Command::SwitchZone pane=Pane::Dialog class="btn quiet">
                    {move || if app.view.read().local_time { "Use UTC" } else { "Use local time" }}
                </Action>
                <Close />
            </header>
            <div class="halves">
                <div class="options">{PRESET_MINUTES.map(preset)}<button class="option choice" on:click=show_all>"All data"</button></div>
                <form on:submit=submit>
                    {end("From", from)}
                    {end("To", to)}
                    <Problem problem />
                    <button class="btn primary end">"Apply"<Key of=Command::Open /></button>
                </form>
            </div>
        </Modal>
    }
}
