use dlqx_model::format::{bytes, plural};
use leptos::prelude::*;

use crate::{
    app::{App, Delay, Pane},
    parts::{Action, Key},
    state::{commands::Command, view::Screen},
};

const NOTICE_MS: u32 = 2500;

#[component]
pub fn StatusBar() -> impl IntoView {
    let app = App::get();
    let fade = Delay::new();
    Effect::new(move || {
        if app.notice.read().is_some() {
            fade.after(NOTICE_MS, move || app.notice.set(None));
        }
    });
    let report = move || {
        if app.screen.get() == Screen::History {
            return Some(
                "“Sent” means that the destination confirmed. “Not seen again” is no proof of success".to_owned(),
            );
        }
        let answer = app.answer().filter(|answer| app.screen.get().has_filters() && !answer.summary.is_partial)?;
        let clock = app.clock.get();
        let scan = &answer.summary.scan;
        let cells = app.question.read().cells.len().max(answer.query.scope.cells().len()) as u64;
        let records = plural(scan.records, "record");
        let read = match scan.sql {
            Some(usage) => format!("{records}, {},", usage.describe()),
            None => format!("Scanned {records} ({})", bytes(scan.bytes)),
        };
        Some(format!(
            "{read} in {:.2} s · {} of {} · as of {} {}",
            scan.seconds,
            answer.query.scope.cells().len() as u64 - answer.summary.gaps.cells,
            app.say(&plural(cells, "cell")),
            clock.format(scan.listed_at, "%T"),
            clock.label(),
        ))
    };
    let hints = move || {
        let hints: &[_] = match app.screen.get() {
            Screen::Overview => &[(Command::Open, "Open"), (Command::Refresh, "Refresh")],
            Screen::Patterns => &[
                (Command::Brush, "Brush"),
                (Command::Open, "Open"),
                (Command::About, "Why"),
                (Command::Advice, "Playbook"),
                (Command::Replay, "Replay"),
                (Command::Dismiss, "Dismiss"),
            ],
            Screen::Tasks => &[
                (Command::Select, "Select"),
                (Command::Replay, "Replay"),
                (Command::Dismiss, "Dismiss"),
                (Command::Widen, "Back"),
            ],
            Screen::Triage => &[(Command::Open, "Open"), (Command::Replay, "Replay"), (Command::Dismiss, "Dismiss")],
            Screen::History => {
                &[(Command::Open, "Its tasks"), (Command::Investigation, "Its investigation"), (Command::Widen, "Back")]
            }
        };
        hints
            .iter()
            .filter(|(command, _)| app.refusal(*command).is_none())
            .map(|&(command, label)| view! { <span class="row"><Key of=command />{label}</span> })
            .collect_view()
    };
    let account = move || {
        let role = app.role().map(|role| format!(" · {}", role.key())).unwrap_or_default();
        app.setup.read_value().actor.clone() + &role
    };
    view! {
        <footer class="status row">
            <span class="cut">{report}</span>
            <Show when=move || app.screen.get() != Screen::History>
                <Action command=Command::AutoRefresh class="row roomy" attr:aria-pressed=move || app.auto_refresh.get().to_string()>
                    {move || if app.auto_refresh.get() { "Auto-refresh on" } else { "Auto-refresh off" }}
                </Action>
            </Show>
            <div class="keys row end">
                <span class="row"><Key of=Command::Next /><Key of=Command::Previous />"Move"</span>
                {hints}
                <Action command=Command::Help class="row key-first">"All keys"</Action>
            </div>
            <span class="actor cut" title=account>{account}</span>
            {app.can_run(Pane::Page, Command::SignOut).then(|| view! { <Action command=Command::SignOut class="link">"Sign out"</Action> })}
            <p class="notice" role="status">{move || app.notice.get().map(|text| view! { <span>{text}</span> })}</p>
        </footer>
    }
}
