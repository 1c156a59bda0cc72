//! The whole playbook for a pattern.

use dlqx_model::{Advice, Query, format::plural};
use leptos::prelude::*;

use super::modal::Report;
use crate::{
    app::{
        Remote,
        api::{self, Scanned},
    },
    parts::{ClassMark, Empty, Icon, VerdictMark},
};

#[component]
pub fn Playbook(query: Query) -> impl IntoView {
    let all = Remote::<Scanned<Vec<Advice>>>::new();
    all.load(async move { api::post_for_gaps("advice", &query).await });
    let content = move || match (all.value(), all.error()) {
        (_, Some(error)) => view! { <Empty title=error.message /> }.into_any(),
        (None, _) => view! { <Empty title="Reading dead tasks…" /> }.into_any(),
        (Some(all), _) if all.answer.is_empty() => view! { <Empty title="No task passes these filters" /> }.into_any(),
        (Some(all), _) => all.answer.iter().cloned().map(entry).collect_view().into_any(),
    };
    let gaps = move || {
        let gaps = all.value()?.gaps.clone()?;
        Some(view! { <p class="warning"><span class="caution"><Icon name="warn" /></span>"Not exact: "{gaps}"."</p> })
    };
    view! { <Report label="Playbook" title="How to recover".to_owned()>{gaps}{content}</Report> }
}

fn entry(advice: Advice) -> impl IntoView {
    let strategies = advice.strategies.into_iter().map(|judged| {
        let is_advised = judged.strategy == advice.recommended;
        let why = format!("{}{}", if is_advised { "Recommended. " } else { "" }, judged.why);
        view! { <div class="check" class:advised=is_advised><b>{judged.strategy.label()}</b><VerdictMark of=judged.verdict /><span class="t2">{why}</span></div> }
    });
    let rewind = Vec::from_iter(advice.rewind.iter().map(|place| place.describe())).join("\n");
    let findings = advice
        .findings
        .into_iter()
        .map(|finding| view! { <p class="warning"><span class="caution"><Icon name="warn" /></span>{finding}</p> });
    view! {
        <section class="playbook">
            <h3 class="row">
                <ClassMark of=advice.class /><span class="cut">{advice.label}</span>
                <span class="t2 sm end">{format!("{} on {}", plural(advice.count, "task"), advice.lane.describe())}</span>
            </h3>
            <p>{advice.summary}</p>
            <div>{strategies.collect_view()}</div>
            {(!rewind.is_empty()).then(|| view! { <p class="t2">"To release them, stop the reader and move its offsets back:"</p><pre>{rewind}</pre> })}
            {findings.collect_view()}
        </section>
    }
}
