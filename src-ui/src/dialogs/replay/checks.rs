//! The playbook's verdict on each way of sending, and the pre-flight.

use dlqx_model::{Action, Check, Verdict};
use leptos::prelude::*;

use super::Form;
use crate::{
    app::{App, Pane, browser},
    parts::{Icon, Key, VerdictMark},
    state::commands::Command,
};

pub fn strategy(app: App, form: Form) -> impl IntoView {
    let commands = [Command::ChooseResend, Command::ChooseDelayed, Command::ChooseErrorChannel];
    let option = move |(action, command): (Action, Command)| {
        let choice =
            Memo::new(move |_| form.plan.value()?.choices.iter().find(|choice| choice.action == action).cloned());
        let is_missing = move || choice.read().as_ref().is_some_and(|choice| choice.verdict.is_none());
        let choose = move || {
            if !untrack(is_missing) {
                form.choose(action);
            }
        };
        app.on(Pane::Dialog, command, choose);
        let verdict = move || {
            let unset = || view! { <span class="t3 sm">"Not set up"</span> }.into_any();
            Some(choice.get()?.verdict.map_or_else(unset, |of| view! { <VerdictMark of /> }.into_any()))
        };
        let why = move || {
            choice
                .get()
                .map(|choice| format!("{}{}", if choice.recommended { "Recommended. " } else { "" }, choice.why))
        };
        view! {
            <label class="way">
                <input type="radio" name="strategy" disabled=is_missing prop:checked=move || form.action.get() == action on:change=move |_| choose() />
                <b>{action.label()}</b><span>{verdict}</span><span class="t2">{why}</span><Key of=command />
            </label>
        }
    };
    let has_nothing_to_send = move || form.plan.value().is_some_and(|plan| plan.to_send == 0);
    view! {
        <section class="step" hidden=has_nothing_to_send>
            <h3>"Strategy"</h3>
            <div class="ways" role="radiogroup" aria-label="Strategy">{Action::SENDING.into_iter().zip(commands).map(option).collect_view()}</div>
        </section>
    }
}

pub fn preflight(app: App, form: Form) -> impl IntoView {
    let next_caution = move || {
        let plan = form.plan.value().filter(|_| !form.plan.loading.get())?;
        plan.obstacles(&form.accepted.read(), true).first().map(|check| check.name)
    };
    app.on(Pane::Dialog, Command::Accept, move || {
        let next = next_caution();
        // In a low window it may lie out of view, and nothing should be accepted unseen.
        next.inspect(|name| browser::reveal(&format!("check-{}", name.key())));
        form.accepted.write().extend(next);
        form.problem.set(None);
    });
    let row = move |Check { name, verdict, detail }: Check| {
        let toggle = move |_| {
            form.problem.set(None);
            form.accepted.update(|names| {
                if names.extract_if(.., |other| *other == name).count() == 0 {
                    names.push(name)
                }
            });
        };
        let accept = view! {
            <label class="row sm">
                <Show when=move || next_caution() == Some(name)><Key of=Command::Accept /></Show>
                <input type="checkbox" aria-label=format!("Accept: {}", name.names().1) prop:checked=move || form.accepted.read().contains(&name) on:change=toggle />"Accept"
            </label>
        };
        view! { <li class="check" id=format!("check-{}", name.key())><b>{name.names().1}</b><VerdictMark of=verdict /><span class="t2">{detail}</span>{(verdict == Verdict::Caution).then_some(accept)}</li> }
    };
    let rows = move || {
        let plan = form.plan.value()?;
        // The strategy has its own step above, unless it needs something.
        let checks = plan
            .checks
            .iter()
            .filter(|check| check.name != dlqx_model::CheckName::Strategy || check.verdict != Verdict::Ok);
        let warnings = plan.warnings.iter().map(|warning| view! { <li class="warning"><span class="caution"><Icon name="warn" /></span>{warning.clone()}</li> });
        Some(view! { {checks.cloned().map(row).collect_view()}{warnings.collect_view()} })
    };
    let is_refused = move || form.plan.value().is_some_and(|plan| plan.checks_with(Verdict::No).next().is_some());
    view! {
        <section class="step" hidden=move || form.plan.value().is_none_or(|plan| plan.checks.len() + plan.warnings.len() == 0)>
            <h3>"Pre-flight"</h3>
            <div>
                <ul class="checks">{rows}</ul>
                <label class="input override" hidden=move || !is_refused()>
                    "Override"<input id="override" placeholder="Why the playbook is wrong here. It takes an admin, and is audited" bind:value=form.override_reason />
                </label>
            </div>
        </section>
    }
}
