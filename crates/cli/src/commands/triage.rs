use anyhow::{Context, Result};
use chrono::{TimeDelta, Utc};
use dlqx_model::{
    Correction, Narrowing, Pattern, Status, Summary, TriageAction, TriageRequest, Triaged, Variable, Wording,
    format::{count, plural},
};

use crate::{
    arguments::Triage,
    backend::Backend,
    terminal::{self, line, time},
};

pub async fn run(triage: Triage) -> Result<()> {
    let look = &triage.look;
    let backend = triage.look.open(None).await?;
    let horizon = TimeDelta::seconds(backend.setup().await?.horizon_seconds);
    let mut query = look.query_or_since(Some(horizon), &backend).await?;
    let Some((action, pattern)) = triage.action().zip(look.selection.pattern.clone()) else {
        query.filter.0.extend(Status::SETTLED.map(Narrowing::hiding));
        let summary = terminal::while_scanning(&backend, backend.open_patterns(&query)).await?;
        terminal::warn_of(&summary.gaps);
        return if look.json { summary.patterns.iter().try_for_each(terminal::json_line) } else { print(&summary) };
    };
    let until =
        triage.decision.mute.map(|length| Utc::now().checked_add_signed(length).context("That mute is too long."));
    let mut request = TriageRequest::new(query, pattern, action);
    request.until = until.transpose()?;
    request.note = triage.note;
    request.class = triage.decision.set_class;
    if let Some(target) = triage.decision.merge_into {
        request.patterns = vec![std::mem::replace(&mut request.pattern, target)];
    } else if triage.decision.merge_lookalikes {
        add_lookalikes(&backend, &mut request).await?;
    } else if let Some(number) = triage.decision.split_by {
        let wording = terminal::while_scanning(&backend, backend.wording(&request.query)).await?;
        let variables = Vec::from_iter(wording.messages.iter().flat_map(|message| &message.variables));
        let Some(index) = number.checked_sub(1) else { return print_variables(&wording, &variables) };
        let variable = variables.get(index).context("Its message has no such part. List them with --split-by 0.")?;
        let unfit = "That part has one value, too many, or no wording around it to find it by.";
        request.split_by = Some(variable.split_by.clone().context(unfit)?);
    }
    let done = terminal::while_scanning(&backend, backend.triage(request)).await?;
    terminal::warn_of(&done.gaps);
    if look.json {
        return terminal::json_line(&done);
    }
    let Triaged { entry, left, .. } = done;
    line(format!("{}: {}", entry.describe(|until| format!("{} UTC", time(until))), entry.title))?;
    if let Some(Correction::Merge { template: Some(template), .. }) = &entry.correction {
        line(format!("{} also takes any pattern that fits: {}", entry.pattern, template.describe()))?;
    }
    if left > 0 && action == TriageAction::Resolve {
        line(format!("Still open: {}. See `dlqx replay` and `dlqx dismiss`.", plural(left, "task")))?;
    }
    Ok(())
}

async fn add_lookalikes(backend: &Backend, request: &mut TriageRequest) -> Result<()> {
    request.query.filter = request.query.filter.over_all_patterns();
    request.query.filter.0.extend(Status::SETTLED.map(Narrowing::hiding));
    let table = terminal::while_scanning(backend, backend.open_patterns(&request.query)).await?.patterns;
    let lookalike = table.iter().find(|row| row.id == request.pattern).and_then(|row| row.lookalike.as_ref());
    let lookalike = lookalike.context("The triage shows no pattern like it. Name the other with --merge-into.")?;
    request.patterns = lookalike.among(&table).into_iter().map(|row| row.id.clone()).collect();
    Ok(())
}

fn print_variables(wording: &Wording, variables: &[&Variable]) -> Result<()> {
    wording.messages.iter().try_for_each(|message| line(&message.template))?;
    let rows = (1..).zip(variables).map(|(number, variable): (u32, _)| {
        let values = Vec::from_iter(variable.values.iter().map(|value| value.value.as_str())).join(", ");
        let splits = if variable.split_by.is_some() { "yes" } else { "no" };
        [number.to_string(), variable.name.clone(), splits.to_owned(), values]
    });
    Ok(terminal::table([">Number", "Part", "Can split", "Commonest values"], rows)?)
}

fn print_lookalikes(table: &[Pattern]) -> Result<()> {
    const NAMED: usize = 5;
    for lookalike in table.iter().filter_map(|row| row.lookalike.as_ref().filter(|own| own.of == row.id)) {
        line("")?;
        line(format!("{} patterns are probably one: {}", lookalike.patterns, lookalike.template))?;
        for row in lookalike.among(table).into_iter().take(NAMED) {
            line(format!("  {}  {}", row.id, row.lookalike.as_ref().map_or("", |own| &own.differs)))?;
        }
        line(format!("  To merge them, add: --pattern {} --merge-lookalikes", lookalike.of))?;
    }
    Ok(())
}

fn print(summary: &Summary) -> Result<()> {
    summary.watching_since.iter().try_for_each(|since| line(format!("Watching since {} UTC.", time(*since))))?;
    if summary.patterns.is_empty() {
        let gaps = summary.gaps.describe().map(|gaps| format!(" in what could be seen ({gaps})")).unwrap_or_default();
        return Ok(line(format!("Nothing is left to triage{gaps}."))?);
    }
    let rows = summary.patterns.iter().map(|pattern| {
        let triage = pattern.triage.as_ref();
        let note = triage.and_then(|triage| triage.entries.iter().find_map(|entry| entry.note.as_ref()));
        let error = pattern.title() + &note.map(|note| format!(" (note: {note})")).unwrap_or_default();
        let state = triage.map_or("", |triage| triage.state.label()).to_owned();
        [state, count(pattern.count), pattern.id.clone(), time(pattern.last_seen), error]
    });
    terminal::table(["State", ">Open", "Pattern", "Last seen (UTC)", "Error"], rows)?;
    let other = summary.other_patterns;
    if other.values > 0 {
        line(format!("and {} in {}", plural(other.count, "task"), plural(other.values, "smaller pattern")))?;
    }
    print_lookalikes(&summary.patterns)
}
