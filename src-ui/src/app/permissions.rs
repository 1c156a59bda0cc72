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

    /// In the cells of the view. The screens that list other cells too go by the highest in any of those.
    pub fn role(self) -> Option<Role> {
        let (screen, question) = (self.screen.get(), self.question.read());
        if screen.has_filters() {
            return self.role_in(&question.environment, &question.cells);
        }
        let setup = self.setup.read_value();
        let listed =
            setup.environments.iter().filter(|known| screen == Screen::History || known.name == question.environment);
        listed.flat_map(|known| known.roles.values().copied()).max()
    }

    /// A correction holds in the whole environment.
    fn least_role_in_environment(self) -> Option<Role> {
        self.question.read().environment_in(&self.setup.read_value())?.roles.values().copied().min()
    }

    /// Whether the user may replay, collect and triage there.
    pub fn may_change(self, environment: &str, cells: &[String]) -> bool {
        !self.setup.read_value().read_only && self.role_in(environment, cells) != Some(Role::Viewer)
    }

    /// Why the user may not run the command on this screen.
    pub fn refusal(self, command: Command) -> Option<String> {
        let exports_tasks =
            matches!(command, Command::ExportCsv | Command::ExportLines) && self.screen.get() != Screen::History;
        let cancels_replay = command == Command::Cancel && self.screen.get() == Screen::History;
        let needed = match command.changes_something() || cancels_replay {
            true if self.setup.read_value().read_only => return Some("This server is read-only".to_owned()),
            true => Role::Operator,
            false if exports_tasks => Role::Admin,
            false => return None,
        };
        let is_correction = matches!(command, Command::Merge | Command::Uncorrect);
        let own = if is_correction { self.least_role_in_environment() } else { self.role() };
        let own = own.filter(|own| *own < needed)?;
        Some(format!("This needs the {} role. Yours here is {}", needed.key(), own.key()))
    }
}
