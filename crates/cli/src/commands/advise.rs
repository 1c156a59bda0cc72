use anyhow::Result;
use dlqx_model::format::plural;

use crate::{
    arguments::Look,
    terminal::{self, line},
};

pub async fn run(look: Look) -> Result<()> {
    let backend = look.open(None).await?;
    let query = look.query(&backend).await?;
    let (all, gaps) = terminal::while_scanning(&backend, backend.advice(&query)).await?;
    if let Some(gaps) = gaps {
        terminal::note(format!("warning: {gaps}, so the counts are not exact."));
    }
    if look.json {
        return all.iter().try_for_each(terminal::json_line);
    }
    if all.is_empty() {
        line("No dead task matches. `dlqx summary` tells where the nearest ones are.")?;
    }
    for advice in all {
        let tasks = plural(advice.count, "task");
        let class = advice.class.key();
        line(format!("{} ({}, {class}): {tasks} on {}", advice.label, advice.pattern, advice.lane.describe()))?;
        line(&advice.summary)?;
        let rows = advice
            .strategies
            .into_iter()
            .map(|judged| [judged.strategy.label().into(), judged.verdict.key().into(), judged.why]);
        terminal::table(["Strategy", "Verdict", "Why"], rows)?;
        advice.rewind.iter().map(|place| place.describe()).chain(advice.findings).try_for_each(line)?;
        line("")?;
    }
    Ok(())
}
