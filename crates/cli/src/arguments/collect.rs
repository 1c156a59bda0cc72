use clap::Args;
use dlqx_model::CollectAction;

use super::selection::Place;

#[derive(Args)]
pub struct Collect {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub place: Place,
    /// The environment in the configuration
    #[arg(long, value_name = "NAME", conflicts_with = "source")]
    pub env: Option<String>,
    /// A cell in the configuration; repeat it, or separate names with commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', conflicts_with = "source")]
    pub cell: Vec<String>,
    #[command(flatten)]
    pub instead: Instead,
}

#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Instead of copying")]
pub struct Instead {
    /// Take each message out of the queue once it is in the archive
    #[arg(long = "move")]
    move_them: bool,
    /// Take out the messages whose tasks were replayed or dismissed
    #[arg(long)]
    remove_settled: bool,
    /// Put back the moved messages whose tasks are still open
    #[arg(long)]
    restore: bool,
    /// Only show the depth or the offsets, and what expires when
    #[arg(long)]
    pub status: bool,
}

impl Instead {
    pub fn action(&self) -> CollectAction {
        let given = [
            (self.move_them, CollectAction::Move),
            (self.remove_settled, CollectAction::RemoveSettled),
            (self.restore, CollectAction::Restore),
        ];
        given.into_iter().find_map(|(is_given, action)| is_given.then_some(action)).unwrap_or(CollectAction::Copy)
    }
}
