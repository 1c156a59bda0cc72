//! The frozen plan, the reason, and the one place from which the page starts a replay.

use std::num::NonZeroU32;

use dlqx_model::{
    BodyKind, ConfirmRequest, DEFAULT_RATE, Plan, PreviewRequest, Replay, Result,
    format::{count, duration, plural},
};
use leptos::prelude::*;

use super::{Modal, scope::Problem};
use crate::{
    app::{App, Delay, Pane, Remote, api, browser},
    history::describe_selection,
    parts::{Action, ClassMark, Empty, EnvironmentBadge, Icon, Scanning},
    state::{commands::Command, view::Screen},
};

#[component]
pub fn ReplayDialog(request: PreviewRequest) -> impl IntoView {
    let app = App::get();
    let environment = request.query.scope.environment().to_owned();
    let (plan, include_replayed) = (Remote::<Plan>::new(), RwSignal::new(false));
    Effect::new(move || {
        let mut request = PreviewRequest { include_replayed: include_replayed.get(), ..request.clone() };
        plan.scan(|id| async move {
            request.query.scan_id = Some(id);
            api::post("plans", &request).await
        });
    });

    let (reason, rate) = (RwSignal::new(String::new()), RwSignal::new(DEFAULT_RATE.to_string()));
    let (problem, is_confirming, confirming) = (RwSignal::new(None), RwSignal::new(false), Delay::new());
    let parsed_rate = move || rate.read().trim().parse::<NonZeroU32>().ok();
    let request = move || {
        let plan = plan.value().filter(|_| !plan.loading.get()).ok_or("There is no plan to confirm yet.")?;
        let rate = parsed_rate().ok_or("The rate must be a whole number above zero.")?;
        let reason = reason.read().parse().map_err(|error: dlqx_model::Error| {
            browser::focus("#reason");
            error.message
        })?;
        Ok::<_, String>(ConfirmRequest { plan_id: plan.plan_id.clone(), reason, rate: Some(rate) })
    };
    app.on(Pane::Dialog, Command::Confirm, move || {
        let request = match request() {
            Ok(request) => request,
            Err(message) => return problem.set(Some(message)),
        };
        is_confirming.set(true);
        // Confirming twice is harmless: the server starts a plan once.
        confirming.start(async move {
            let confirmed: Result<Replay> = api::post("replays", &request).await;
            is_confirming.set(false);
            match confirmed {
                Ok(_) => {
                    app.close_dialog();
                    app.go(|view| view.screen = Screen::History);
                }
                Err(error) => problem.set(Some(error.message)),
            }
        });
    });
    // Closing now would look like taking it back, which it would not.
    let close = move || {
        if !is_confirming.get_untracked() {
            app.close_dialog()
        }
    };

    let tasks = move || plan.value().map_or("tasks".to_owned(), |plan| plural(plan.to_send, "task"));
    let steps = move || {
        match (plan.value(), plan.error(), plan.progress.get()) {
        (Some(plan), ..) => steps(app, &plan).into_any(),
        (_, Some(error), _) => view! { <Empty title="No plan could be made"><p>{error.message}</p></Empty> }.into_any(),
        (_, _, progress) => view! { <Empty title="Freezing the plan…">{progress.map(|progress| view! { <Scanning progress /> })}</Empty> }.into_any(),
    }
    };
    let estimate = move || {
        Some(format!(
            "About {} in all. Cancel it from History.",
            duration(plan.value().filter(|plan| plan.to_send > 0)?.to_send.div_ceil(parsed_rate()?.get().into()) as i64)
        ))
    };
    let offers_replayed = move || include_replayed.get() || plan.value().is_some_and(|plan| plan.already_replayed > 0);
    let cannot_confirm =
        move || plan.loading.get() || is_confirming.get() || plan.value().is_none_or(|plan| plan.to_send == 0);
    let (badge, actor) = (environment.clone(), app.setup.read_value().actor.clone());
    let dialog = view! {
        <Modal label="Replay" class="replay">
            <header class="row"><h2>"Replay "{tasks}</h2><EnvironmentBadge name=badge /></header>
            <div class="scroll">
                <div class:stale=move || plan.loading.get()>{steps}</div>
                <section class="step">
                    <h3>"Rollout"</h3>
                    <div class="pace row">
                        <label class="row">"Rate"<span class="input"><input inputmode="numeric" aria-label="Rate" bind:value=rate />"tasks/s"</span></label>
                        <Show when=offers_replayed>
                            <label class="row"><input type="checkbox" bind:checked=include_replayed />"Send already replayed tasks again"</label>
                        </Show>
                    </div>
                </section>
                <section class="step">
                    <h3><label for="reason">"Reason"</label><small>"Required"</small></h3>
                    <div>
                        <textarea id="reason" autofocus required placeholder="What was fixed, and the incident's reference" bind:value=reason
                            on:input=move |_| problem.set(None)></textarea>
                        <p class="t3 sm">{format!("Saved to History under {actor}{}.", if app.is_history_local() { ", on this machine only" } else { "" })}</p>
                        <Problem problem />
                    </div>
                </section>
            </div>
            <footer class="row">
                <span class="t2 sm cut">{estimate}</span>
                <Action command=Command::Widen pane=Pane::Dialog class="btn end">"Cancel"</Action>
                <Action command=Command::Confirm pane=Pane::Dialog class="btn primary" attr:disabled=cannot_confirm>"Replay "{tasks}" in "{environment}</Action>
            </footer>
        </Modal>
    };
    // After the modal's own handler, so that this one wins.
    app.on(Pane::Dialog, Command::Widen, close);
    dialog
}

fn steps(app: App, plan: &Plan) -> impl IntoView + use<> {
    let term = |sign: &'static str, tasks: u64, label: String| view! { <i>{sign}</i><p><b class="num">{count(tasks)}</b><span>{label}</span></p> };
    let skipped = plan.skipped();
    let sum = (!skipped.is_empty()).then(|| {
        let terms = skipped.iter().map(|(tasks, why)| term("−", *tasks, (*why).to_owned())).collect_view();
        view! { {term("", plan.selected, "selected".to_owned())}{terms} }
    });
    let result = term(
        if skipped.is_empty() { "" } else { "=" },
        plan.to_send,
        if plan.workspaces == 0 {
            "will be sent".to_owned()
        } else {
            format!("will be sent, in {}", plural(plan.workspaces, "workspace"))
        },
    );
    let patterns = plan.patterns.iter().map(|pattern| {
        view! { <li class="row"><ClassMark of=pattern.class /><span class="cut">{pattern.label.clone()}</span><b class="num end">{count(pattern.count)}</b></li> }
    });
    let other = plan.other_patterns;
    let other_patterns = (other.values > 0).then(|| view! { <li class="row t3">{plural(other.values, "more pattern")}<b class="num end">{count(other.count)}</b></li> });
    let routes = plan.routes.iter().map(|route| {
        let body = if route.body == BodyKind::Record { "whole records" } else { "payloads" };
        view! {
            <li class="row">
                <span class="cell t2 cut">{route.cell.clone()}</span><code class="address">{route.destination.clone()}</code>
                <span class="t3 sm end">{body}</span><b class="num">{count(route.tasks)}</b>
            </li>
        }
    });
    let warnings = plan.warnings.iter().map(
        |warning| view! { <li class="warning"><span class="caution"><Icon name="warn" /></span>{warning.clone()}</li> },
    );
    view! {
        <section class="step">
            <h3>"Selection"<small>"Frozen "{app.clock.get().format(plan.frozen_at, "%T")}</small></h3>
            <div>
                <div class="sum">{sum}{result}</div>
                <p class="t2 sm">{describe_selection(app, plan)}</p>
                <p class="row t3 sm"><Icon name="lock" />"The list is fixed: tasks that die from now on are not added."</p>
            </div>
        </section>
        <section class="step" hidden=plan.to_send == 0><h3>"Errors"</h3><ul>{patterns.collect_view()}{other_patterns}</ul></section>
        <section class="step" hidden=plan.to_send == 0><h3>"Destination"</h3><ul>{routes.collect_view()}</ul></section>
        <section class="step" hidden=plan.warnings.is_empty()><h3>"Take care"</h3><ul>{warnings.collect_view()}</ul></section>
    }
}
