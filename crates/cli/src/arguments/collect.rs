use clap::Args;
use dlqx_model::CollectAction;

use super::{CellChoice, Errors, Place};

#[derive(Args)]
pub struct Collect {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub place: Place,
    #[command(flatten)]
    pub cells: CellChoice,
    #[command(flatten)]
    pub instead: Instead,
    #[command(flatten)]
    pub errors: Errors,
}

#[derive(Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Instead of copying")]
pub struct Instead {
    /// Take each message out of the named queues once it is in the archive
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
