//! One task: its fields, payload, stack and timeline.

use dlqx_model::{
    Attempt, BrokerMessage, ErrorOrigin, Facet, Link, Narrowing, Return, Role, TaskDetail, TaskRecord, TaskRequest,
    TaskState,
    format::{count, duration},
    json,
};
use leptos::{prelude::*, task::spawn_local};

use super::{Loaded, list::status, payload::Payload, stack::Stack};
use crate::{
    app::{App, Delay, Pane, Remote, api, browser},
    failure::Failure,
    parts::{Action, Empty, Icon, Key},
    shell::desktop,
    state::{clock::Clock, commands::Command},
};

#[component]
pub fn Detail(loaded: Loaded) -> impl IntoView {
    let app = App::get();
    let detail = Remote::<TaskDetail>::new();
    let as_stored = RwSignal::new(false);
    let current = Memo::new(move |_| loaded.current());
    let request = move |reveal: bool| {
        Some(TaskRequest {
            environment: app.question.read_untracked().environment.clone(),
            locator: current.get()?,
            reveal,
        })
    };
    let revealing = Delay::new();
    // Unlike a refresh, this keeps the tasks that are ticked.
    let attempts = RwSignal::new(());
    let reload = Callback::new(move |()| attempts.notify());
    Effect::new(move || {
        app.refreshes.track();
        attempts.track();
        revealing.stop();
        let Some(request) = request(false) else { return detail.clear() };
        detail.load(async move { api::post("task", &request).await });
    });
    let is_masked = move || detail.value().is_some_and(|task| task.record.masked);
    app.on(Pane::Main, Command::Reveal, move || {
        let Some(request) = request(true).filter(|_| is_masked()) else { return };
        // A refusal leaves the masked task on screen.
        revealing.start(async move {
            match api::post("task", &request).await {
                Ok(revealed) => detail.load(std::future::ready(Ok(revealed))),
                Err(error) => app.notice.set(Some(error.message)),
            }
        });
    });
    // The task on screen may still be the one before.
    let on_current = move |command, act: fn(App, &TaskDetail)| {
        app.on(Pane::Main, command, move || {
            let Some(request) = request(false) else { return };
            match detail.value().filter(|task| task.row.locator == request.locator) {
                Some(task) => act(app, &task),
                None => spawn_local(async move {
                    match api::post("task", &request).await {
                        Ok(task) => act(app, &task),
                        Err(error) => app.notice.set(Some(error.message)),
                    }
                }),
            }
        });
    };
    on_current(Command::CopyId, |app, task| app.copy(task.row.shown_id().to_owned(), "the id"));
    on_current(Command::Copy, |app, task| app.copy(task.record.text.clone(), "the record"));
    on_current(Command::OpenLink, |app, task| match task.links.first() {
        Some(link) if desktop::is_desktop() => desktop::open(app, link.url.clone()),
        Some(link) => browser::open_tab(&link.url),
        None => app.notice.set(Some("No link is configured for this task".to_owned())),
    });
    let may_reveal = move || {
        let role = current.get().and_then(|task| app.role_in(&app.question.read().environment, &[task.cell]));
        is_masked() && role.is_none_or(|role| role == Role::Admin)
    };
    app.on(Pane::Main, Command::Raw, move || as_stored.update(|raw| *raw ^= true));
    app.on(Pane::Main, Command::Open, || Pane::Payload.focus());

    let place =
        move || Some(format!("{} of {}", count(loaded.position()? as u64 + 1), count(app.answer()?.summary.total)));
    let has_task = Memo::new(move |_| detail.value().is_some());
    let without_task = move || match detail.error() {
        Some(error) => view! { <Failure error reload /> }.into_any(),
        None if detail.loading.get() || loaded.page.loading.get() => view! { <Empty title="Loading…" /> }.into_any(),
        None => view! { <Empty title="No task to show" /> }.into_any(),
    };
    view! {
        <article class="detail" class:stale=move || detail.loading.get() aria-label="Task">
            <Show when=move || has_task.get() fallback=move || without_task>
                <header class="row">
                    <h2 class="cut">{move || detail.value().map(|task| task.row.shown_id().to_owned())}</h2>
                    <span class="t3 sm">{place}</span>
                    <Show when=may_reveal>
                        <Action command=Command::Reveal class="btn small"><Icon name="lock" />"Reveal masked values"</Action>
                    </Show>
                    <span class="end"></span>
                    <Show when=move || current.get().is_some_and(|task| app.may_edit(&task.cell))>
                        <Action command=Command::Edit class="btn small quiet roomy">"Edit"</Action>
                    </Show>
                    <Action command=Command::CopyId class="btn small quiet">"Copy ID"</Action>
                    <Action command=Command::Copy class="btn small quiet">"Copy record"</Action>
                </header>
                <dl class="fields">{move || detail.value().map(|task| (fields(app, &task), links(app, &task.links)))}</dl>
                {move || Some(error_origin(app.clock.get(), detail.value()?.record.error_origin()?))}
                {move || Some(payload_notice(detail.value()?.record.payload_notice()?))}
                <div class="panes"><Payload detail as_stored /><Stack detail as_stored /></div>
                {move || detail.value().map(|task| timeline(app.clock.get(), &task))}
            </Show>
        </article>
    }
}

fn payload_notice(notice: String) -> impl IntoView {
    view! { <p class="warning payload-notice"><span class="caution"><Icon name="warn" /></span>{notice}"."</p> }
}

fn fields(app: App, TaskDetail { row, record, .. }: &TaskDetail) -> impl IntoView + use<> {
    let field = |name: &str, value: AnyView| view! { <div><dt class="cut">{name.to_owned()}</dt><dd class="cut">{value}</dd></div> };
    let text = |value: &str| view! { <code title=value.to_owned()>{value.to_owned()}</code> }.into_any();
    let facet = |facet: Facet, value: &str| {
        let step = Narrowing::is(facet, value);
        let narrow = move |_| {
            Pane::Main.focus();
            app.narrow(step.clone());
        };
        view! { <button class="mono cut value" title=format!("Narrow to {value}") on:click=narrow>{value.to_owned()}</button> }.into_any()
    };
    let facets = [
        ("Event", Facet::Event, &row.event),
        ("Workspace", Facet::Workspace, &row.workspace_id),
        ("Task group", Facet::TaskGroup, &record.task_group),
        ("Cell", Facet::Cell, &row.locator.cell),
    ];
    let attempts = record.attempts.map(|attempts| attempts.to_string()).unwrap_or_default();
    let plain = [("Actor", &record.actor), ("Message group", &record.message_group_id), ("Attempts", &attempts)];
    let mut fields: Vec<_> = facets
        .into_iter()
        .filter(|entry| !entry.2.is_empty())
        .map(|(name, kind, value)| field(&app.say(name), facet(kind, value)))
        .collect();
    fields.push(field("Status", status(app, row)));
    fields.extend(plain.into_iter().filter(|entry| !entry.1.is_empty()).map(|(name, value)| field(name, text(value))));
    fields.extend(row.framework_id.as_ref().map(|_| field("ID in the history", text(&row.id))));
    let error_origin = record.error_origin();
    let others = record.other_fields.iter().map(|(key, value)| (key, json::text(value)));
    let message = record.message();
    for (key, value) in others {
        let name = match key.as_str() {
            "cell" if value == row.locator.cell => continue,
            "message" | "dead_at_basis" | "expires_at" if message.is_some() => continue,
            ErrorOrigin::KEY if error_origin.is_some() => continue,
            TaskRecord::PAYLOAD_NOTICE if record.payload_notice().is_some() => continue,
            "dlqx_table_row" => continue,
            "dlqx_envelope" => "Envelope",
            Attempt::KEY if record.earlier_attempts().is_some() => continue,
            "cell" => &app.say("Cell in the record"),
            "stream_partition" => "Stream partition",
            "stream_offset" => "Stream offset",
            "partition" if message.is_some() => "Original partition",
            "offset" if message.is_some() => "Original offset",
            _ => key,
        };
        fields.push(field(name, text(&value)));
    }
    if let Some(BrokerMessage { origin, possible_duplicate, .. }) = message {
        let route = [("Exchange", origin.exchange), ("Routing key", origin.routing_key)];
        fields.extend(
            route
                .into_iter()
                .filter_map(|(name, value)| Some(field(name, text(&value.filter(|value| !value.is_empty())?)))),
        );
        let mark = view! { <span class="caution" title="A move was interrupted, and may have archived this message before.">"Possible duplicate"</span> };
        fields.extend(possible_duplicate.then(|| field("Collected", mark.into_any())));
    }
    fields
}

fn error_origin(clock: Clock, ErrorOrigin { place, at, is_ambiguous }: ErrorOrigin) -> impl IntoView {
    let doubt = "Ambiguous: that record names several dead tasks";
    view! {
        <p class="error-origin row t2 sm">
            "The error comes from"<code class="cut" title=place.clone()>{place.clone()}</code>
            {at.map(|at| view! { <time class="t3">{clock.format(at, "%-d %b %T")}</time> })}
            {is_ambiguous.then(|| view! { <span class="caution row"><Icon name="warn" />{doubt}</span> })}
        </p>
    }
}

fn links(app: App, links: &[Link]) -> impl IntoView + use<> {
    let link = move |Link { label, url }: Link| {
        let address = url.clone();
        // The desktop window goes nowhere else, so the shell opens the browser.
        let open = move |event: leptos::ev::MouseEvent| {
            if desktop::is_desktop() {
                event.prevent_default();
                desktop::open(app, address.clone());
            }
        };
        view! { <a class="link" href=url target="_blank" rel="noreferrer" on:click=open>{label}</a> }
    };
    let all = links.iter().cloned().map(link).collect_view();
    (!links.is_empty()).then(
        || view! { <div class="links"><dt>"Links"</dt><dd class="row">{all}<Key of=Command::OpenLink /></dd></div> },
    )
}

fn timeline(clock: Clock, TaskDetail { row, record, .. }: &TaskDetail) -> impl IntoView + use<> {
    let other = |name| record.other_fields.iter().rfind(|(key, _)| key == name).map(|(_, value)| json::text(value));
    let death = match other("dead_at_basis") {
        Some(basis) => ("Time of death unknown".to_owned(), format!("This is {basis}")),
        None => ("Dead-lettered".to_owned(), row.locator.object.clone()),
    };
    let mut events = vec![(Some(row.dead_at), death.0, death.1)];
    let expiry = other("expires_at").filter(|_| record.message().is_some_and(|message| !message.moved));
    let expiry = expiry.and_then(|time| time.parse().ok());
    events.extend(
        expiry.map(|at| (Some(at), "Expires in its queue".to_owned(), "The archive keeps its copy".to_owned())),
    );
    events.extend(record.enqueued_at.map(|at| (Some(at), "Enqueued".to_owned(), String::new())));
    for replay in &row.replays {
        events.extend(replay.succeeded_at.map(|at| (Some(at), "Succeeded".to_owned(), String::new())));
        let label = if replay.state == TaskState::Sent { "Replayed" } else { replay.label() };
        events.push((
            replay.at,
            format!("{label} in {}", replay.replay),
            replay.trouble().unwrap_or_default().to_owned(),
        ));
        let error = match replay.died_again {
            _ if replay.died_again_unexplained => "Nothing tells whether the cause is the same",
            Some(Return::Same) => "With the same error",
            _ => "With another error",
        };
        let later = replay.died_again_at.filter(|at| *at != row.dead_at);
        events.extend(later.map(|at| (Some(at), "Died again".to_owned(), error.to_owned())));
    }
    events.sort_by_key(|(at, ..)| (at.is_none(), *at));
    // An attempt may have no time, but it came before the death.
    let death = events.iter().position(|(at, ..)| *at == Some(row.dead_at)).unwrap_or(0);
    let attempts = record.earlier_attempts().into_iter().flatten();
    events.splice(death..death, attempts.map(|attempt| (attempt.at, "Failed".to_owned(), attempt.error)));
    let waited = record
        .enqueued_at
        .map(|at| format!("{} from enqueue to dead letter · ", duration((row.dead_at - at).num_seconds())));
    let event = |(at, label, note): (Option<_>, String, String)| {
        view! {
            <li><b>{label}</b>" "<time class="t2">{at.map(|at| clock.format(at, "%-d %b %T"))}</time><p class="cut" title=note.clone()>{note.clone()}</p></li>
        }
    };
    view! {
        <section class="life" aria-label="Timeline">
            <header class="row"><h3>"Timeline"</h3><span class="t3 sm cut">{waited}{clock.label()}</span></header>
            <ol>{events.into_iter().map(event).collect_view()}</ol>
        </section>
    }
}
