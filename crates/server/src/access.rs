//! Who may do what, in which cell.

use std::sync::Arc;

use dlqx_cell::Cells;
use dlqx_model::{Environment, Error, Result, Role};
use serde::{Deserialize, Serialize};

/// Stands for every group, so for everyone who has signed in.
const ANY_GROUP: &str = "*";

/// Who is acting, as the history will name them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Actor {
    pub(crate) name: String,
    pub(crate) groups: Vec<String>,
    /// The issuer left the groups out, as Entra does above 200.
    #[serde(default)]
    pub(crate) has_too_many_groups: bool,
    /// The OS user holds the sources' credentials anyway, so roles do not bind them. No token can claim this.
    #[serde(skip)]
    pub(crate) is_local: bool,
}

impl Actor {
    pub fn os_user() -> Self {
        Self {
            name: whoami::username().unwrap_or_else(|_| "unknown user".to_owned()),
            groups: Vec::new(),
            has_too_many_groups: false,
            is_local: true,
        }
    }

    pub(crate) fn signed_in(name: String, groups: Vec<String>) -> Self {
        Self { name, groups, has_too_many_groups: false, is_local: false }
    }

    fn refusal(&self, mut message: String) -> Error {
        if self.has_too_many_groups {
            message += " The issuer left the groups out of the token, as there are too many. \
                Have it send only those that are assigned to this application, or use app roles as `groups_claim`.";
        }
        Error::forbidden(message)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    group: String,
    role: Role,
    /// Left out, it means all of them.
    environments: Option<Vec<String>>,
    cells: Option<Vec<String>>,
}

impl Grant {
    /// A misspelt name would quietly grant nothing, and be found out during an incident.
    pub(crate) fn check(
        &self,
        is_environment: impl Fn(&str) -> bool,
        may_be_cell: impl Fn(&str) -> bool,
    ) -> Result<(), String> {
        let environment = self.environments.iter().flatten().find(|name| !is_environment(name));
        let cell = self.cells.iter().flatten().find(|name| !may_be_cell(name));
        match environment.or(cell) {
            Some(name) => Err(format!("the role of {} names {name:?}, which no cell has.", self.group)),
            None => Ok(()),
        }
    }

    fn covers(&self, environment: &str, cell: &str) -> bool {
        let lists = |names: &Option<Vec<String>>, name: &str| {
            names.as_ref().is_none_or(|names| names.iter().any(|listed| listed == name))
        };
        lists(&self.environments, environment) && lists(&self.cells, cell)
    }
}

pub struct Policy {
    pub cells: Arc<Cells>,
    pub grants: Vec<Grant>,
    /// The environments that find cells by themselves, and so may have none just now.
    pub discovering: Vec<String>,
}

impl Policy {
    pub fn has(&self, actor: &Actor, role: Role, environment: &str, cell: &str) -> bool {
        let is_member = |grant: &Grant| grant.group == ANY_GROUP || actor.groups.contains(&grant.group);
        actor.is_local
            || self.grants.iter().any(|grant| grant.role >= role && is_member(grant) && grant.covers(environment, cell))
    }

    /// Whether the role holds for whatever cells the environment has.
    pub fn has_throughout(&self, actor: &Actor, role: Role, environment: &str) -> bool {
        // No cell has the empty name, so only a role that lists none covers it.
        self.has(actor, role, environment, "")
    }

    /// Fails for someone who may see nothing at all.
    pub fn visible_to(&self, actor: &Actor) -> Result<Vec<Environment>> {
        let mut visible = Vec::<Environment>::new();
        for cell in self.cells.iter() {
            let role = Role::ALL.into_iter().rfind(|role| self.has(actor, *role, &cell.environment, &cell.name));
            let Some(role) = role else { continue };
            let index = visible.iter().position(|known| known.name == *cell.environment).unwrap_or_else(|| {
                visible.push(Environment { name: cell.environment.to_string(), ..Environment::default() });
                visible.len() - 1
            });
            let environment = &mut visible[index];
            environment.cells.push(cell.name.to_string());
            environment.roles.insert(cell.name.to_string(), role);
            environment.finds_errors |= !cell.source.abilities.find_errors.is_empty();
            if cell.source.reports_state() {
                environment.broker_cells.push(cell.name.to_string());
            }
            if cell.policy.allow_edit && role == Role::Admin {
                environment.editable_cells.push(cell.name.to_string());
            }
        }
        for name in &self.discovering {
            match visible.iter_mut().find(|known| known.name == *name) {
                Some(known) => known.discovers = true,
                None if self.has_throughout(actor, Role::Viewer, name) => {
                    visible.push(Environment { name: name.clone(), discovers: true, ..Environment::default() });
                }
                None => {}
            }
        }
        if visible.is_empty() {
            return Err(actor
                .refusal(format!("{} has no role here. Ask the team that runs this server for access.", actor.name)));
        }
        Ok(visible)
    }

    pub fn require(&self, actor: &Actor, role: Role, environment: &str, cells: &[String]) -> Result<()> {
        let visible = self.visible_to(actor)?;
        for cell in cells {
            if !self.has(actor, role, environment, cell) {
                let role = role.key();
                return Err(actor.refusal(format!(
                    "This needs the {role} role for {cell} in {environment}, which {} lacks.",
                    actor.name
                )));
            }
            if self.cells.find(environment, cell).is_none() {
                let choices: Vec<_> =
                    visible.iter().map(|known| format!("{} in {}", known.cells.join(", "), known.name)).collect();
                return Err(Error::invalid(format!(
                    "There is no cell {cell:?} in {environment:?}. Choose from: {}.",
                    choices.join("; ")
                )));
            }
        }
        Ok(())
    }

    pub fn require_everywhere(&self, actor: &Actor, role: Role) -> Result<()> {
        self.visible_to(actor)?;
        match self.cells.iter().find(|cell| !self.has(actor, role, &cell.environment, &cell.name)) {
            Some(cell) => self.require(actor, role, &cell.environment, &[cell.name.to_string()]),
            None if self.discovering.iter().all(|name| self.has_throughout(actor, role, name)) => Ok(()),
            None => Err(actor.refusal(format!(
                "This needs a role for every cell that may be discovered, which {} lacks.",
                actor.name
            ))),
        }
    }

    /// Without the groups that no role names, of which some users have more than fit in a cookie.
    pub fn trimmed(&self, mut actor: Actor) -> Actor {
        actor.groups.retain(|group| self.grants.iter().any(|grant| grant.group == *group));
        actor
    }
}
