//! A row for all cells together, and one for each.

use dlqx_model::{
    CellOverview, OVERVIEW_HOURS, TaskCounts, Time,
    format::{count, duration},
};
use leptos::prelude::*;

use super::Rows;
use crate::{
    app::{App, Pane},
    parts::{ClassMark, Icon, Template, active_row},
    state::{chart, commands::Command},
};

pub fn table(app: App, rows: Rows) -> impl IntoView {
    let length = Signal::derive(move || 1 + rows.answer.value().map_or(0, |answer| answer.cells.len()));
    let cursor = Signal::from(Memo::new(move |_| {
        let position = |name| rows.answer.value()?.cells.iter().position(|cell| cell.name == name);
        rows.chosen.get().and_then(position).map_or(0, |position| position + 1)
    }));
    let choose = move |index: usize| {
        let answer = untrack(|| rows.answer.value());
        rows.chosen.set(index.checked_sub(1).and_then(|position| Some(answer?.cells.get(position)?.name.clone())));
    };
    app.on_moves(Pane::Main, cursor, length, choose);
    let has_any = move |has: fn(&CellOverview) -> bool| {
        Memo::new(move |_| rows.answer.value().is_some_and(|answer| answer.cells.iter().any(has)))
    };
    let columns =
        Columns { depth: has_any(|cell| cell.depth.is_some()), expiry: has_any(|cell| cell.expires_at.is_some()) };
    let body = move || {
        let cells = rows.answer.value().map(|answer| answer.cells.clone()).unwrap_or_default();
        let all = std::iter::once(summed_up(app.say("All cells"), &cells)).chain(cells);
        let row = |(index, cell)| {
            let is_current = move || cursor.get() == index;
            let open = move |_| {
                choose(index);
                app.run(Pane::Main, Command::Open);
            };
            view! {
                <tr id=Pane::Main.row_id(index) class:cursor=is_current aria-selected=move || is_current().to_string() on:click=open>
                    {figures(app, columns, cell, index == 0)}
                </tr>
            }
        };
        all.enumerate().map(row).collect_view()
    };
    let counted = "Neither replayed nor dismissed. Of an archive, those of the last 24 hours";
    view! {
        <table class="cell-list" id=Pane::Main.id() tabindex="0" role="grid" aria-label=app.say("Cells")
            aria-activedescendant=active_row(Pane::Main, cursor, length)>
            <thead>
                <tr>
                    <th class="name">{app.say("Cell")}</th>
                    <th class="r tally" hidden=move || !columns.depth.get()>"Depth"</th>
                    <th class="r tally" title=counted>"Open"</th>
                    <th class="r age">"Oldest"</th>
                    <th class="trend roomy">"Last 24 h"</th>
                    <th>"Largest pattern"</th>
                    <th class="r age" hidden=move || !columns.expiry.get()>"Expires in"</th>
                    <th class="r read">"Last read"</th>
                </tr>
            </thead>
            <tbody>{body}</tbody>
        </table>
    }
}

/// Those that are shown only if some cell has a value.
#[derive(Clone, Copy)]
struct Columns {
    depth: Memo<bool>,
    expiry: Memo<bool>,
}

fn summed_up(name: String, cells: &[CellOverview]) -> CellOverview {
    let counted: Vec<_> = cells.iter().filter_map(|cell| cell.tasks.as_ref()).collect();
    let deaths_in = |hour| counted.iter().filter_map(|tasks| tasks.trend.get(hour)).sum();
    let tasks = TaskCounts {
        open: counted.iter().map(|tasks| tasks.open).sum(),
        trend: (0..OVERVIEW_HOURS).map(deaths_in).collect(),
        ..TaskCounts::default()
    };
    CellOverview {
        name,
        depth: cells.iter().filter_map(|cell| cell.depth).reduce(|all, more| all + more),
        oldest: cells.iter().filter_map(|cell| cell.oldest).min(),
        expires_at: cells.iter().filter_map(|cell| cell.expires_at).min(),
        uncollected: cells.iter().map(|cell| cell.uncollected).sum(),
        tasks: (!counted.is_empty()).then_some(tasks),
        ..CellOverview::default()
    }
}

fn figures(app: App, columns: Columns, cell: CellOverview, is_sum: bool) -> impl IntoView {
    let now = app.server_time();
    let age = |time: Time| duration((now - time).num_seconds());
    // Messages that nobody has read are open tasks too, so the count is only the least that there are.
    let open = match &cell.tasks {
        Some(tasks) if cell.uncollected == 0 => count(tasks.open),
        Some(TaskCounts { open: open @ 1.., .. }) => format!("{}+", count(*open)),
        _ => "?".to_owned(),
    };
    let read = match cell.read_at {
        Some(at) if cell.is_queue => format!("{} ago", age(at)),
        Some(_) => "now".to_owned(),
        None if is_sum => String::new(),
        None => "never".to_owned(),
    };
    let trend = cell.tasks.as_ref().map(|tasks| tasks.trend.clone()).unwrap_or_default();
    let tallest = trend.iter().copied().max().unwrap_or(1).max(1) as f64;
    let bars = chart::bars_path(trend.iter().map(|deaths| (0, *deaths)), tallest, 6.0);
    view! {
        <td class="cut" title=cell.name.clone()><b>{cell.name.clone()}</b></td>
        <td class="r t2" hidden=move || !columns.depth.get()>{cell.depth.map(count)}</td>
        <td class="r"><b>{open}</b></td>
        <td class="r t2">{cell.oldest.map(age)}</td>
        <td class="roomy">
            <svg class="spark" viewBox=format!("0 0 {OVERVIEW_HOURS} 100") preserveAspectRatio="none" aria-hidden="true"><path d=bars /></svg>
        </td>
        <td>{(!is_sum).then(|| cause(&cell))}</td>
        <td class="r t2" class:no=cell.expires_soon(now) hidden=move || !columns.expiry.get()>
            {cell.expires_at.map(|at| duration((at - now).num_seconds()))}
        </td>
        <td class="r t2">{read}</td>
    }
}

/// The largest pattern, or why there is none to show.
fn cause(cell: &CellOverview) -> AnyView {
    let warning = |text: &str| {
        let text = text.to_owned();
        view! { <span class="row"><span class="caution row"><Icon name="warn" /></span><span class="cut t2">{text}</span></span> }.into_any()
    };
    let remark = |text: &'static str| view! { <span class="t3">{text}</span> }.into_any();
    match (&cell.problem, &cell.tasks) {
        (Some(problem), _) => warning(problem),
        (_, Some(TaskCounts { largest_pattern: Some(pattern), .. })) => view! {
            <span class="row">
                <ClassMark of=pattern.class /><span class="cut"><Template text=pattern.label.clone() /></span>
                <span class="t3 num">{count(pattern.count)}</span>
            </span>
        }
        .into_any(),
        _ if cell.uncollected > 0 && cell.obstacle.is_some() => {
            warning("Not read with the others. Choose it to see why")
        }
        _ if cell.uncollected > 0 => remark("Not read yet"),
        (_, None) => remark("Counted in SQL, when you open it"),
        (_, Some(_)) => remark("Nothing is open"),
    }
}
