//! The frozen plan, the reason, and the one place from which the page starts a replay or dismisses tasks.

mod checks;
mod confirming;
mod outside;
mod rollout;
mod selection;
mod transform;

use dlqx_model::{
    Action as Recovery, CheckName, ConfirmRequest, Error, Plan, PreviewRequest, Result, Verdict, format::plural,
};
use leptos::prelude::*;

use super::modal::{Modal, Problem};
use crate::{
    app::{App, Delay, Dialog, Pane, Remote, api, browser},
    parts::{Action, Empty, EnvironmentBadge, Scanning},
    state::{commands::Command, rollout::Typed},
};

#[derive(Clone, Copy)]
struct Form {
    plan: Remote<Plan>,
    action: RwSignal<Recovery>,
    /// Until it is, the action is the one that the playbook recommends.
    is_action_chosen: StoredValue<bool>,
    include_replayed: RwSignal<bool>,
    reset_retries: RwSignal<bool>,
    remove_settled: RwSignal<bool>,
    whole_range: RwSignal<bool>,
    /// The one that the plan is of.
    transform: RwSignal<Option<String>>,
    typed_transform: RwSignal<String>,
    accepted: RwSignal<Vec<CheckName>>,
    numbers: RwSignal<Typed>,
    reason: RwSignal<String>,
    override_reason: RwSignal<String>,
    problem: RwSignal<Option<String>>,
    is_confirming: RwSignal<bool>,
}

impl Form {
    /// Otherwise says what is missing, with the focus on it.
    fn request(self) -> Result<ConfirmRequest, String> {
        if self.apply_transform() {
            return Err("The transform has changed. Look at its preview first.".to_owned());
        }
        let plan = self.plan.value().filter(|_| !self.plan.loading.get()).ok_or("There is no plan to confirm yet.")?;
        plan.check_has_tasks().map_err(|error| error.message)?;
        let missing = |selector, message: String| {
            browser::focus(selector);
            message
        };
        let reason = self.reason.read().parse().map_err(|error: Error| missing("#reason", error.message))?;
        let accept = self.accepted.get();
        let override_reason = self.override_reason.read().parse().ok();
        match plan.obstacles(&accept, override_reason.is_some()).first().map(|check| check.verdict) {
            Some(Verdict::No) => {
                Err(missing("#override", "The playbook says no. Choose another way, or say why to override it.".into()))
            }
            Some(_) => Err(missing(
                ".check input:not(:checked)",
                format!("Each caution needs your word: tick it, or press {}.", Command::Accept.key()),
            )),
            None => self
                .with_rollout(&plan, ConfirmRequest { accept, override_reason, ..ConfirmRequest::new(&plan, reason) }),
        }
    }

    fn choose(self, action: Recovery) {
        self.is_action_chosen.set_value(true);
        if self.action.get_untracked() != action {
            self.action.set(action);
        }
    }

    fn with_rollout(self, plan: &Plan, request: ConfirmRequest) -> Result<ConfirmRequest, String> {
        let remove_settled = self.remove_settled.get() && !plan.watch.collects.is_empty();
        self.numbers.read().fill(plan, ConfirmRequest { remove_settled, ..request })
    }
}

#[component]
pub fn ReplayDialog(request: PreviewRequest, #[prop(optional)] reason: String) -> impl IntoView {
    let app = App::get();
    let environment = request.query.scope.environment().to_owned();
    let is_dismissal = request.action == Recovery::Dismiss;
    let form = Form {
        plan: Remote::new(),
        action: RwSignal::new(request.action),
        is_action_chosen: StoredValue::new(false),
        include_replayed: RwSignal::new(false),
        reset_retries: RwSignal::new(false),
        remove_settled: RwSignal::new(false),
        whole_range: RwSignal::new(false),
        transform: RwSignal::new(None),
        typed_transform: RwSignal::default(),
        accepted: RwSignal::default(),
        numbers: RwSignal::default(),
        reason: RwSignal::new(reason),
        override_reason: RwSignal::default(),
        problem: RwSignal::new(None),
        is_confirming: RwSignal::new(false),
    };
    let Form { plan, problem, reason, is_confirming, .. } = form;
    let is_edited = request.payload.is_some();
    let outside = outside::offer(app, form, &request);
    let program = (!is_dismissal).then(|| transform::program(app, form, &request));
    let request = StoredValue::new(request);
    Effect::new(move || {
        let mut request = PreviewRequest {
            action: form.action.get(),
            include_replayed: form.include_replayed.get(),
            reset_retries: form.reset_retries.get(),
            transform: form.transform.get(),
            ..request.get_value()
        };
        if form.whole_range.get() {
            request.query.filter = request.query.filter.over_whole_range();
        }
        // A caution of one plan says nothing about the next.
        form.accepted.set(Vec::new());
        problem.set(None);
        plan.scan(|id| async move {
            request.query.scan_id = Some(id);
            let plan: Plan = api::post("plans", &request).await?;
            let recommended = plan.choices.iter().find(|choice| choice.recommended && choice.action != plan.action);
            if let Some(choice) = recommended.filter(|_| !form.is_action_chosen.get_value()) {
                // This plan is never shown: the change of action replaces it.
                form.choose(choice.action);
                std::future::pending::<()>().await;
            }
            Ok(plan)
        });
    });

    let confirmation = Delay::new();
    app.on(Pane::Dialog, Command::Confirm, move || match form.request() {
        Ok(request) => confirmation.start(confirming::confirm(app, form, request)),
        Err(message) => problem.set(Some(message)),
    });
    // Closing now would look like taking it back, which it would not.
    let close = move || match (is_confirming.get_untracked(), is_edited) {
        (true, _) => {}
        (false, true) => app.dialog.set(Some(Dialog::Edit(request.get_value(), reason.get_untracked()))),
        (false, false) => app.close_dialog(),
    };

    let verb = if is_dismissal { "Dismiss" } else { "Replay" };
    let tasks = move || plan.value().map_or("tasks".to_owned(), |plan| plural(plan.to_send, "task"));
    let selection = move || match (plan.value(), plan.error(), plan.progress.get()) {
        (Some(plan), ..) => selection::steps(app, &plan).into_any(),
        (_, Some(error), _) => view! { <Empty title="No plan could be made"><p>{error.message}</p></Empty> }.into_any(),
        (_, _, progress) => {
            let scanning = progress.map(|progress| view! { <Scanning progress /> });
            view! { <Empty title="Freezing the plan…">{scanning}</Empty> }.into_any()
        }
    };
    let afterwards = if is_dismissal {
        "Nothing is deleted. Restore them from History."
    } else {
        "Pause or cancel it from History."
    };
    let cannot_confirm =
        move || plan.loading.get() || is_confirming.get() || plan.value().is_none_or(|plan| plan.to_send == 0);
    let badge = environment.clone();
    let actor = app.setup.read_value().actor.clone();
    let saved = format!(
        "Saved to History under {actor}{}.",
        if app.is_history_local() { ", on this machine only" } else { "" }
    );
    let hint =
        if is_dismissal { "Why these tasks need not run" } else { "What was fixed, and the incident's reference" };
    let dialog = view! {
        <Modal label=verb class="replay">
            <header class="row"><h2>{verb}" "{tasks}</h2><EnvironmentBadge name=badge /></header>
            <div class="scroll" class:stale=move || plan.loading.get()>
                {selection}
                {outside}
                {program}
                {move || plan.value().map(|plan| transform::changes(&plan))}
                {(!is_dismissal).then(|| checks::strategy(app, form))}
                {checks::preflight(app, form)}
                {(!is_dismissal).then(|| rollout::rollout(app, form))}
            </div>
            <section class="step reason">
                <h3><label for="reason">"Reason"</label><small>"Required"</small></h3>
                <div>
                    <textarea id="reason" autofocus required placeholder=hint bind:value=reason on:input=move |_| problem.set(None)></textarea>
                    <p class="t3 sm" hidden=move || problem.read().is_some()>{saved}</p>
                    <Problem problem />
                </div>
            </section>
            <footer class="row">
                <span class="t2 sm cut">{afterwards}</span>
                <Action command=Command::Widen pane=Pane::Dialog class="btn end">{if is_edited { "Back to the edit" } else { "Cancel" }}</Action>
                <Action command=Command::Confirm pane=Pane::Dialog class="btn primary" attr:disabled=cannot_confirm>
                    <span class="cut">{verb}" "{tasks}" in "{environment}</span>
                </Action>
            </footer>
        </Modal>
    };
    // After the modal's own handler, so that this one wins.
    app.on(Pane::Dialog, Command::Widen, close);
    dialog
}
