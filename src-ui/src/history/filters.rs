use leptos::prelude::*;

use crate::{
    app::{App, Pane, api},
    frame::filters::TextFilter,
    parts::{Action, Icon},
    state::{commands::Command, history::Field, view::TextBox},
};

#[component]
pub fn Filters() -> impl IntoView {
    let app = App::get();
    for (command, ending) in [(Command::ExportCsv, "csv"), (Command::ExportLines, "jsonl")] {
        app.on(Pane::Main, command, move || {
            let filter = app.view.read().entries.filter(app.server_time());
            let file = async move { api::get_file(&api::with_query(&format!("replays.{ending}"), &filter?)).await };
            app.save(format!("history.{ending}"), file);
        });
    }
    view! {
        <section class="filters row entries" aria-label="Filters">
            <TextFilter kind=TextBox::History(Field::Actor) command=Command::FilterWorkspace label="Who" hint="Anyone">"Who"</TextFilter>
            <TextFilter kind=TextBox::History(Field::Cell) command=Command::ChooseCells label=app.say("Cell") hint="Any">{app.say("Cell")}</TextFilter>
            <TextFilter kind=TextBox::History(Field::Event) command=Command::FilterEvent label=app.say("Event prefix") hint="Prefix">{app.say("Event")}</TextFilter>
            <TextFilter kind=TextBox::History(Field::When) command=Command::ChooseTime label="When" hint="24h, or a date">"When"</TextFilter>
            <TextFilter kind=TextBox::History(Field::Text) command=Command::Search label="Search" hint="Reason or id"><Icon name="find" /></TextFilter>
            <div class="tail row">
                <Action command=Command::ExportCsv class="btn quiet">"CSV"</Action>
                <Action command=Command::ExportLines class="btn quiet roomy">"JSON Lines"</Action>
            </div>
        </section>
    }
}
