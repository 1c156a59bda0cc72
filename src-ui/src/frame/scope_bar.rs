use leptos::prelude::*;

use crate::{
    app::App,
    parts::{Action, EnvironmentBadge},
    state::{
        commands::Command,
        view::{Period, Screen},
        wording,
    },
};

#[component]
pub fn ScopeBar() -> impl IntoView {
    let app = App::get();
    let period = move || match app.question.read().period {
        Period::Last(length) => format!("Last {}", wording::length(length)),
        Period::Between(..) => "Range".to_owned(),
    };
    let span = move || {
        let range = app.question.read().period.range(app.now.get());
        range.map_or("not valid".to_owned(), |range| app.clock.get().span(range, None))
    };
    let tab = move |screen, command, label: &'static str| {
        let current = move || (app.screen.get() == screen).then_some("page");
        view! { <Action command class="tab" attr:aria-current=current>{label}</Action> }
    };
    view! {
        <header class="top row">
            <h1 class="brand">"DLQ Explorer"</h1>
            <Show when=move || app.screen.get() == Screen::Overview>
                {move || view! { <EnvironmentBadge name=app.question.read().environment.clone() /> }}
                {(app.setup.read_value().environments.len() > 1).then(|| view! { <Action command=Command::ChooseCells class="btn quiet">"Change"</Action> })}
            </Show>
            <Show when=move || app.screen.get().has_filters()>
                {move || view! { <EnvironmentBadge name=app.question.read().environment.clone() /> }}
                <span class="sep"></span>
                <Action command=Command::ChooseCells class="btn quiet cells">
                    <span class="roomy">{app.say("Cells")}</span><b class="cut">{move || app.question.read().describe_cells(&app.setup.read_value())}</b>
                </Action>
                <span class="sep"></span>
                <Action command=Command::ChooseTime class="btn quiet period">
                    <span class="roomy">{period}</span><b class="num">{span}</b><span class="cut">{move || app.clock.get().label()}</span>
                </Action>
            </Show>
            <nav class="tabs" aria-label="Screens">
                <Show when=move || app.question.read().has_overview(&app.setup.read_value())>
                    {tab(Screen::Overview, Command::GoOverview, "Overview")}
                </Show>
                {tab(Screen::Patterns, Command::GoPatterns, "Investigate")}
                {tab(Screen::Tasks, Command::GoTasks, "Tasks")}
                {tab(Screen::Triage, Command::GoTriage, "Triage")}
                {tab(Screen::History, Command::GoHistory, "History")}
            </nav>
            <Action command=Command::Palette class="btn palette">"Run a command"</Action>
            {app.setup.read_value().read_only.then(|| view! { <span class="badge">"Read-only"</span> })}
            {app.shell.get_value().and_then(|shell| shell.current).map(|connection| {
                let name = connection.label().trim_end_matches('/').rsplit(['/', '\\', '=']).next().unwrap_or_default().to_owned();
                view! { <Action command=Command::Connections class="btn quiet connection" attr:title=connection.label()><span class="cut">{name}</span></Action> }
            })}
        </header>
    }
}
