//! Those of a list's ids that select no task.

use dlqx_model::{format::plural, ids};
use leptos::prelude::*;

use crate::{
    app::{App, Remote, api},
    parts::{Action, Icon},
    state::commands::Command,
};

#[component]
pub fn MissingIds() -> impl IntoView {
    let app = App::get();
    let missing = Remote::<ids::MissingIds>::new();
    Effect::new(move || {
        missing.clear();
        if let Some(query) = app.query.get().ok().filter(|query| query.filter.ids().is_some()) {
            missing.load(async move { api::post("missing-ids", &query).await });
        }
    });
    let line = |ids: &[String], why: &str, action: Option<AnyView>| {
        let heading = format!("{} {why}", plural(ids.len() as u64, "id"));
        (!ids.is_empty()).then(|| {
            view! {
                <div class="missing row sm" role="note">
                    <span class="caution row"><Icon name="warn" /></span><b>{heading}</b>
                    <code tabindex="0">{ids.join(", ")}</code>{action}
                </div>
            }
        })
    };
    move || {
        let missing = missing.value()?;
        let further_back =
            view! { <Action command=Command::FurtherBack class="btn small end">"Look further back"</Action> };
        Some(view! {
            {line(&missing.not_in_range, "not found in this range", Some(further_back.into_any()))}
            {line(&missing.filtered_out, "left out by the other filters", None)}
        })
    }
}
