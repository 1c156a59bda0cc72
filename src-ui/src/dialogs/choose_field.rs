//! Asks which field to count by.

use dlqx_model::{OwnField, TaskField};
use leptos::prelude::*;

use super::{
    modal::{Modal, Problem},
    picker::Picker,
};
use crate::{
    app::{App, Dialog, Remote, api},
    state::fields::matching,
};

#[component]
pub fn ChooseField() -> impl IntoView {
    let app = App::get();
    let sampled = Remote::<Vec<TaskField>>::new();
    let query = app.query.get_untracked();
    sampled.load(async move { api::post("fields", &query?).await });
    let typed = RwSignal::new(String::new());
    let problem = RwSignal::new(None);
    let found = Memo::new(move |_| {
        let own = || OwnField::all().map(TaskField::Own).collect();
        let known: Vec<_> = sampled.value().map_or_else(own, |fields| fields.to_vec());
        let mut found: Vec<_> = matching(&known, &typed.read()).into_iter().cloned().collect();
        // The sample may have missed it.
        found.extend(typed.read().parse().ok().filter(|field| !known.contains(field)));
        found.retain(|field| field.check_is_listable().is_ok());
        found
    });
    let choose = move |field: Option<TaskField>| {
        let as_typed = || typed.get().parse().and_then(|field: TaskField| field.check_is_listable().map(|()| field));
        match field.map_or_else(as_typed, Ok) {
            Ok(field) => app.dialog.set(Some(Dialog::Values(field))),
            Err(error) => problem.set(Some(error.message)),
        }
    };
    Effect::watch(move || typed.track(), move |_, _, _| problem.set(None), false);
    let row = |field: TaskField| view! { <code class="cut">{field.to_string()}</code> }.into_any();
    view! {
        <Modal label="Count by a field" class="commands" closes_on_backdrop=true>
            <Picker label="Field" placeholder="Count by a field, such as payload.currency" typed found=found.into() row choose />
            <Show when=move || sampled.loading.get()><p class="t3 aside">"Looking for the tasks' fields…"</p></Show>
            <Problem problem />
        </Modal>
    }
}
