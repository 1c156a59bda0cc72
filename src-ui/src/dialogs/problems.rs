//! What a scan could not read.

use dlqx_model::Problem;
use leptos::prelude::*;

use super::modal::Report;
use crate::app::App;

#[component]
pub fn Problems() -> impl IntoView {
    let gaps = untrack(|| App::get().answer()).map(|answer| answer.summary.gaps.clone()).unwrap_or_default();
    let title = match (gaps.unread(), gaps.describe()) {
        (Some(unread), _) => format!("Could not read {unread}"),
        (None, Some(others)) => format!("Not exact: {others}"),
        (None, None) if !gaps.notices.is_empty() => {
            "The counts are exact, but some tasks may not show what they hold".to_owned()
        }
        (None, None) => "Everything was read".to_owned(),
    };
    let is_partial = (gaps.problems.len() as u64) < gaps.cells + gaps.objects + gaps.records;
    let note = if is_partial { format!("The first {} are listed.", gaps.problems.len()) } else { String::new() };
    let entry = |problem: Problem| {
        view! { <li><code>{problem.place()}</code><p class="t2">{problem.cause}</p>{problem.excerpt.map(|text| view! { <pre>{text}</pre> })}</li> }
    };
    let notices = gaps.notices.into_iter().map(|notice| view! { <li><p>{notice}</p></li> }).collect_view();
    view! { <Report label="Unreadable data" title note><ul>{notices}{gaps.problems.into_iter().map(entry).collect_view()}</ul></Report> }
}
