//! The canary, the rate and the delay.

use dlqx_model::{ConfirmRequest, Plan};
use leptos::{html::Input, prelude::*};

use super::Form;
use crate::{
    app::{App, Pane, browser},
    parts::Key,
    state::{commands::Command, rollout::Field},
};

pub fn rollout(app: App, form: Form) -> impl IntoView {
    let number = move |field: Field| {
        let (label, unit) = field.label_and_unit();
        let shown = move || {
            let suggested = form.plan.value().map(|plan| field.suggested(&plan).to_string());
            form.numbers.read().0[field as usize].clone().or(suggested).unwrap_or_default()
        };
        let input = NodeRef::<Input>::new();
        Effect::new(move |_| input.get().map(|input| browser::suggest(&input, &shown())));
        let change = move |event| form.numbers.write().0[field as usize] = Some(event_target_value(&event));
        view! {
            <label hidden=move || !field.applies_to(form.action.get())>
                {label}<span class="input"><input aria-label=label autocomplete="off" node_ref=input on:input=change />{unit}</span>
            </label>
        }
    };
    let forecast = move || {
        let plan = form.plan.value().filter(|plan| plan.to_send > 0)?;
        let request = form.with_rollout(&plan, ConfirmRequest::new(&plan, "unsaid".parse().ok()?));
        Some(match request.and_then(|request| request.rollout(&plan).map_err(|error| error.message)) {
            Ok(rollout) if rollout.canary > 0 => format!("{} {}", rollout.describe(&plan), plan.watch.basis),
            Ok(rollout) => rollout.describe(&plan),
            Err(fault) => fault,
        })
    };
    let offers_replayed = move || {
        form.include_replayed.get()
            || form.plan.value().is_some_and(|plan| plan.already_replayed + plan.already_dismissed > 0)
    };
    let option = move |command, chosen: RwSignal<bool>, is_offered: fn(&Plan) -> bool, label: &'static str| {
        let is_offered = move || form.plan.value().is_some_and(|plan| is_offered(&plan));
        app.on(Pane::Dialog, command, move || chosen.update(|chosen| *chosen ^= is_offered()));
        view! {
            <Show when=is_offered>
                <label class="row t2 again"><input type="checkbox" bind:checked=chosen />{label}<Key of=command /></label>
            </Show>
        }
    };
    let remove_settled = option(
        Command::RemoveSettled,
        form.remove_settled,
        |plan| !plan.watch.collects.is_empty(),
        "Afterwards take the settled messages out of the queue",
    );
    let reset_retries =
        option(Command::ResetRetries, form.reset_retries, |plan| plan.spent_retries > 0, "Reset spent retries to 0");
    view! {
        <section class="step">
            <h3>"Rollout"</h3>
            <div>
                <div class="pace">{Field::ALL.map(number).collect_view()}</div>
                <p class="t3 sm">{forecast}</p>
                {remove_settled}
                {reset_retries}
                <Show when=offers_replayed>
                    <label class="row t2 again"><input type="checkbox" bind:checked=form.include_replayed />"Also send tasks that were replayed or dismissed"</label>
                </Show>
            </div>
        </section>
    }
}
