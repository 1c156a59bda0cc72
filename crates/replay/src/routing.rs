//! Where each task goes, and what its event allows.

use std::{collections::HashMap, sync::Arc};

use chrono::TimeDelta;
use dlqx_connectors::{Destination, DestinationConfig};
use dlqx_model::{Action, Error, Lane, Plan, Result, Route, Time, time::optional_duration};
use dlqx_query::Death;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteConfig {
    event_prefix: String,
    destination: DestinationConfig,
}

/// Each key is taken from the longest prefix that sets it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventRule {
    prefix: String,
    idempotent: Option<bool>,
    #[serde(default, deserialize_with = "optional_duration")]
    max_age: Option<TimeDelta>,
}

pub struct Routing {
    /// By environment, then by name.
    cells: HashMap<String, HashMap<String, CellRoutes>>,
    /// Longest prefix first.
    events: Vec<EventRule>,
}

pub struct CellRoutes {
    /// Longest prefix first. The cell's own destination has the empty one.
    routes: Vec<(String, Target)>,
    error_channel: Option<Target>,
    /// False for a source that was opened without a configuration, whose name no record can know.
    pub(crate) is_named: bool,
    /// Whether its deaths show only once its queue is collected.
    pub is_collected: bool,
}

pub(crate) struct Target {
    pub config: DestinationConfig,
    pub destination: Arc<dyn Destination>,
}

static NO_ROUTES: CellRoutes =
    CellRoutes { routes: Vec::new(), error_channel: None, is_named: true, is_collected: false };

impl CellRoutes {
    pub fn new(
        destination: Option<DestinationConfig>,
        routes: Vec<RouteConfig>,
        error_channel: Option<DestinationConfig>,
        is_named: bool,
    ) -> Result<Self> {
        let open = |config: DestinationConfig| Ok(Target { destination: config.open()?, config });
        let own = destination.map(|destination| RouteConfig { event_prefix: String::new(), destination });
        let routes = routes.into_iter().chain(own).map(|route| Ok((route.event_prefix, open(route.destination)?)));
        let mut routes: Vec<_> = routes.collect::<Result<_>>()?;
        routes.sort_by(|a, b| b.0.cmp(&a.0));
        if let Some(pair) = routes.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Error::invalid(format!("Two routes take the event prefix {:?}. Remove one.", pair[0].0)));
        }
        Ok(Self { routes, error_channel: error_channel.map(open).transpose()?, is_named, is_collected: false })
    }

    pub fn destinations(&self) -> impl Iterator<Item = (&DestinationConfig, &Arc<dyn Destination>)> {
        self.routes
            .iter()
            .map(|(_, target)| target)
            .chain(&self.error_channel)
            .map(|target| (&target.config, &target.destination))
    }

    fn usual(&self, event: &str) -> Option<&(String, Target)> {
        self.routes.iter().find(|(prefix, _)| event.starts_with(prefix))
    }

    /// The prefix of the event's route, and the kind of channel that its tasks belong to.
    pub fn lane(&self, event: &str) -> (&str, Lane) {
        self.usual(event).map_or(("", Lane::default()), |(prefix, target)| (prefix, target.config.lane()))
    }

    /// `event` may also be a route's prefix.
    pub(crate) fn target(&self, event: &str, action: Action) -> Option<&Target> {
        match action {
            Action::Resend | Action::DelayedResend => self.usual(event).map(|(_, target)| target),
            Action::ErrorChannel => self.error_channel.as_ref(),
            Action::Dismiss => None,
        }
    }

    pub(crate) fn route(&self, cell: &str, event: &str, action: Action) -> Result<Route> {
        let ((prefix, lane), target) = (self.lane(event), self.target(event, action));
        let missing = match action {
            _ if target.is_some() => None,
            Action::Dismiss => None,
            Action::ErrorChannel => Some("no error channel. Add `error_channel` to the cell".to_owned()),
            _ if self.routes.is_empty() => {
                Some("no destination to replay to. Add `destination` to the cell, or pass --destination URL".to_owned())
            }
            _ => Some(format!("no route for the event {event:?}. Add one, or a `destination` for all other events")),
        };
        missing.map_or(Ok(()), |what| Err(Error::invalid(format!("{cell} has {what}."))))?;
        Ok(Route {
            cell: cell.to_owned(),
            event_prefix: prefix.to_owned(),
            destination: target.map(|target| target.config.label()).unwrap_or_default(),
            body: target.map(|target| target.config.body).unwrap_or_default(),
            lane,
            tasks: 0,
        })
    }
}

impl Routing {
    pub fn new(mut events: Vec<EventRule>) -> Self {
        events.sort_by_key(|rule| std::cmp::Reverse(rule.prefix.len()));
        Self { cells: HashMap::new(), events }
    }

    pub fn add(&mut self, environment: &str, cell: &str, routes: CellRoutes) {
        self.cells.entry(environment.to_owned()).or_default().insert(cell.to_owned(), routes);
    }

    pub fn cell(&self, environment: &str, cell: &str) -> &CellRoutes {
        self.cells.get(environment).and_then(|cells| cells.get(cell)).unwrap_or(&NO_ROUTES)
    }

    /// A plan is only ever sent where its preview said.
    pub fn check_unchanged(&self, plan: &Plan) -> Result<()> {
        self.targets(plan).map(drop)
    }

    /// One for each of the plan's routes, or none for a dismissal.
    pub(crate) fn targets(&self, plan: &Plan) -> Result<Vec<&Target>> {
        let mut targets = Vec::new();
        for frozen in &plan.routes {
            let cell = self.cell(plan.query.scope.environment(), &frozen.cell);
            let route = cell.route(&frozen.cell, &frozen.event_prefix, plan.action);
            if route.map(|route| Route { tasks: frozen.tasks, ..route }).as_ref() != Ok(frozen) {
                return Err(Error::conflict(format!(
                    "The destination of {} has changed since the plan was frozen for {}. Restore it, or plan again.",
                    frozen.cell, frozen.destination
                )));
            }
            targets.extend(cell.target(&frozen.event_prefix, plan.action));
        }
        Ok(targets)
    }

    pub(crate) fn is_idempotent(&self, event: &str) -> bool {
        self.rule(event, |rule| rule.idempotent).unwrap_or(true)
    }

    /// Age counts from when the task was enqueued, or else from its death.
    pub(crate) fn is_too_old(&self, death: &Death, now: Time) -> bool {
        self.rule(&death.event, |rule| rule.max_age)
            .is_some_and(|most| now - death.enqueued_at.unwrap_or(death.dead_at) > most)
    }

    fn rule<T>(&self, event: &str, key: impl Fn(&EventRule) -> Option<T>) -> Option<T> {
        self.events.iter().filter(|rule| event.starts_with(&rule.prefix)).find_map(key)
    }
}
