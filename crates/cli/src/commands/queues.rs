//! A broker's dead-letter queues, as a list or as a configuration.

use anyhow::Result;
use dlqx_model::{CellOverview, OverviewRequest, format::count};
use dlqx_server::Config;

use crate::{
    arguments::{Additions, Init, Queues},
    terminal::{self, note},
};

pub async fn list(Queues { json, place, cells }: Queues) -> Result<()> {
    let backend = place.open(Additions::default()).await?;
    let chosen = place.choose(&cells, &backend).await?;
    let request = OverviewRequest { environment: chosen.environment.name, cells: Some(chosen.cells) };
    let queues = backend.queues(request).await?.cells;
    if queues.is_empty() {
        note("No dead-letter queue was found.");
    } else if json {
        queues.iter().try_for_each(terminal::json_line)?;
    } else {
        terminal::table(["Queue", ">Depth", "Oldest (UTC)", "Origins"], queues.iter().map(row))?;
    }
    for queue in &queues {
        let retention = queue.retention.iter().filter(|_| !json);
        for line in queue.problem.iter().chain(&queue.obstacle).chain(retention).flat_map(|text| text.lines()) {
            note(format!("{}: {line}", queue.name));
        }
    }
    Ok(())
}

fn row(queue: &CellOverview) -> [String; 4] {
    let depth = queue.depth.map_or("?".to_owned(), count);
    [queue.name.clone(), depth, queue.oldest.map(terminal::time).unwrap_or_default(), queue.origins.join(", ")]
}

pub async fn print_configuration(Init { broker, env, errors }: Init) -> Result<()> {
    let mut config = Config::for_source(&broker, None, None)?;
    errors.add_to(&mut config)?;
    let generated = config.generate(&env).await?;
    terminal::file(&generated.text)?;
    for unseen in generated.unseen {
        note(format!("warning: {unseen}"));
    }
    if !generated.variables.is_empty() {
        note(format!("Before you use it, set {}.", Vec::from_iter(generated.variables).join(" and ")));
    }
    Ok(())
}
