//! What the user's role allows, so that the page offers nothing that the server would refuse.

use dlqx_model::Role;
use leptos::prelude::*;

use super::App;
use crate::state::{commands::Command, view::Screen};

impl App {
    /// The least in any of the cells. Nothing if the server does not tell.
    pub fn role_in(self, environment: &str, cells: &[String]) -> Option<Role> {
        let setup = self.setup.read_value();
        let roles = &setup.environments.iter().find(|known| known.name == environment)?.roles;
        cells.iter().filter_map(|cell| roles.get(cell).copied()).min()
    }

    /// In the cells of the view. The screens that list all cells go by the highest anywhere.
    pub fn role(self) -> Option<Role> {
        if self.screen.get().has_filters() {
            let question = self.question.read();
            return self.role_in(&question.environment, &question.cells);
        }
        self.setup.read_value().environments.iter().flat_map(|known| known.roles.values().copied()).max()
    }

    /// Whether the user may replay, collect and triage there.
    pub fn may_change(self, environment: &str, cells: &[String]) -> bool {
        !self.setup.read_value().read_only && self.role_in(environment, cells) != Some(Role::Viewer)
    }

    /// Why the user may not run the command on this screen.
    pub fn refusal(self, command: Command) -> Option<String> {
        let exports_tasks =
            matches!(command, Command::ExportCsv | Command::ExportLines) && self.screen.get() != Screen::History;
        let needed = match command.changes_something() {
            true if self.setup.read_value().read_only => return Some("This server is read-only".to_owned()),
            true => Role::Operator,
            false if exports_tasks => Role::Admin,
            false => return None,
        };
        let own = self.role().filter(|own| *own < needed)?;
        Some(format!("This needs the {} role. Yours here is {}", needed.key(), own.key()))
    }
}
