//! Where each of a cell's tasks goes.

use std::sync::Arc;

use dlqx_model::{Action, BodyKind, Channel, Error, ErrorKind, Lane, Purpose, Result, Route};

use xxhash_rust::xxh3::xxh3_64;

use crate::{Cell, destination::Destination, source::Source};

#[derive(Default)]
pub struct Routes {
    /// Longest event prefix first. The cell's own destination has the empty one.
    by_prefix: Vec<(String, Target)>,
    error_channel: Option<Target>,
}

/// A destination, with what the configuration declares about it.
pub struct Target {
    pub destination: Arc<dyn Destination>,
    pub body: BodyKind,
    pub lane: Lane,
    /// A replay waits while more messages than this do.
    pub max_backlog: Option<u64>,
    /// The names that a replay leaves out. One that ends in `*` is a prefix.
    pub strip_headers: Vec<String>,
}

/// What can be declared about any kind of destination.
#[derive(Clone, Debug, Default)]
pub struct TargetOptions {
    pub body: BodyKind,
    pub channel: Option<Channel>,
    pub purpose: Option<Purpose>,
    pub lossy: bool,
    pub max_backlog: Option<u64>,
    pub strip_headers: Vec<String>,
}

impl Target {
    /// Whatever may have several readers counts as shared until its purpose is declared.
    pub fn new(destination: Arc<dyn Destination>, options: TargetOptions) -> Self {
        let usual = destination.usual_lane();
        let channel = options.channel.unwrap_or(usual.channel);
        let usual_purpose = if channel == Channel::Stream { Purpose::Shared } else { usual.purpose };
        let lane = Lane { channel, purpose: options.purpose.unwrap_or(usual_purpose), lossy: options.lossy };
        Self {
            destination,
            body: options.body,
            lane,
            max_backlog: options.max_backlog,
            strip_headers: options.strip_headers,
        }
    }
}

impl Routes {
    /// Tasks that no prefix takes go back into the source, if that can revive them.
    pub fn new(source: &Source, mut by_prefix: Vec<(String, Target)>, error_channel: Option<Target>) -> Result<Self> {
        if !by_prefix.iter().any(|(prefix, _)| prefix.is_empty()) {
            by_prefix.extend(Self::back_to(source).by_prefix);
        }
        by_prefix.sort_by(|(first, _), (second, _)| second.cmp(first));
        if let Some([(prefix, _), _]) = by_prefix.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Error::invalid(format!("Two routes take the event prefix {prefix:?}. Remove one.")));
        }
        Ok(Self { by_prefix, error_channel })
    }

    pub(crate) fn back_to(source: &Source) -> Self {
        let Some(reviver) = source.abilities.revive.clone() else { return Self::default() };
        Self { by_prefix: vec![(String::new(), Target::new(reviver, TargetOptions::default()))], error_channel: None }
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.by_prefix.iter().map(|(_, target)| target).chain(&self.error_channel)
    }

    /// The prefix of the event's route.
    pub fn prefix(&self, event: &str) -> &str {
        self.usual(event).map_or("", |(prefix, _)| prefix)
    }

    /// The kind of channel that the event's tasks belong to.
    pub fn lane(&self, event: &str) -> Lane {
        self.usual(event).map(|(_, target)| target.lane).unwrap_or_default()
    }

    /// Where an action sends the event's tasks. `event` may also be a route's prefix.
    pub fn target(&self, event: &str, action: Action) -> Option<&Target> {
        match action {
            Action::Resend | Action::DelayedResend => self.usual(event).map(|(_, target)| target),
            Action::ErrorChannel => self.error_channel.as_ref(),
            Action::Dismiss => None,
        }
    }

    fn usual(&self, event: &str) -> Option<&(String, Target)> {
        self.by_prefix.iter().find(|(prefix, _)| event.starts_with(prefix))
    }
}

/// Why an action has nowhere to send a task.
#[derive(Debug, thiserror::Error)]
enum NoRoute {
    #[error("{cell} has no error channel. Add `error_channel` to the cell.")]
    ErrorChannel { cell: Arc<str> },
    #[error("{cell} has no destination to replay to. Add `destination` to the cell, or pass --destination URL.")]
    AtAll { cell: Arc<str> },
    #[error("{cell} has no route for the event {event:?}. Add one, or a `destination` for all other events.")]
    ForEvent { cell: Arc<str>, event: String },
}

impl Cell {
    /// Every event prefix that a route or a rule goes by.
    pub fn event_prefixes(&self) -> impl Iterator<Item = &str> {
        self.routes.by_prefix.iter().map(|(prefix, _)| prefix.as_str()).chain(self.rules.prefixes())
    }

    /// The route of an event's tasks as a plan records it, with no tasks counted yet.
    pub fn route(&self, event: &str, action: Action) -> Result<Route> {
        let target = self.routes.target(event, action);
        if target.is_none() && action != Action::Dismiss {
            let cell = self.name.clone();
            let missing = if action == Action::ErrorChannel {
                NoRoute::ErrorChannel { cell }
            } else if self.routes.by_prefix.is_empty() {
                NoRoute::AtAll { cell }
            } else {
                NoRoute::ForEvent { cell, event: event.to_owned() }
            };
            return Err(Error::from_typed(ErrorKind::Invalid, missing));
        }
        Ok(Route {
            cell: self.name.to_string(),
            event_prefix: self.routes.prefix(event).to_owned(),
            destination: target.map(|target| target.destination.label()).unwrap_or_default(),
            body: target.map(|target| target.body).unwrap_or_default(),
            address_digest: target
                .map(|target| format!("{:08x}", xxh3_64(target.destination.unlabelled_address().as_bytes()) as u32)),
            lane: self.routes.lane(event),
            tasks: 0,
        })
    }
}
