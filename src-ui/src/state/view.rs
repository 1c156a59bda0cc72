//! What is on screen, and the ways in which it changes. All of it lives in the URL; see `link`.

use chrono::TimeDelta;
use dlqx_model::{
    Environment, Error, Facet, Filter, Locator, Narrowing, Query, Result, Scope, Setup, Status, Time, TimeRange,
};

use super::{
    clock::Clock,
    fields::ShownFields,
    history::{self, Entries},
};

const MOST_NAMED: usize = 6;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub screen: Screen,
    pub question: Question,
    pub entries: Entries,
    pub fields: ShownFields,
    pub local_time: bool,
    /// The compact form for a portal.
    pub embedded: bool,
    /// The task under the cursor.
    pub task: Option<Locator>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Screen {
    Overview,
    #[default]
    Patterns,
    Tasks,
    Triage,
    History,
}

impl Screen {
    /// Whether it is about the tasks of a range and a filter.
    pub fn has_filters(self) -> bool {
        !matches!(self, Self::Overview | Self::History)
    }
}

/// Which tasks the view is about. It becomes a query once "now" is known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Question {
    pub environment: String,
    pub cells: Vec<String>,
    pub period: Period,
    pub steps: Vec<Narrowing>,
    /// Whether the triage lists the muted and resolved patterns, in place of the open ones.
    pub set_aside: bool,
    /// A part of the link that could not be read. Leaving it out quietly would show the wrong tasks.
    pub damaged: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Period {
    Last(TimeDelta),
    Between(Time, Time),
}

impl Default for Period {
    fn default() -> Self {
        Self::Last(TimeDelta::hours(6))
    }
}

impl From<TimeRange> for Period {
    fn from(range: TimeRange) -> Self {
        Self::Between(range.from(), range.to())
    }
}

impl Period {
    /// The last whole hours, or days if it is long ago, that hold the time.
    pub fn reaching_back_to(time: Time, now: Time) -> Self {
        let age = now - time;
        let unit = if age > TimeDelta::days(2) { 86_400 } else { 3600 };
        Self::Last(TimeDelta::seconds(((age.num_seconds() + unit - 1) / unit).max(1) * unit))
    }

    pub fn range(self, now: Time) -> Result<TimeRange> {
        match self {
            Self::Last(length) => TimeRange::ending_at(now, length),
            Self::Between(from, to) => TimeRange::new(from, to),
        }
    }
}

/// The steps that have a text box of their own, and so occur once at most.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Typed {
    Event,
    Workspace,
    Text,
}

impl Typed {
    fn value_in(self, step: &Narrowing) -> Option<&str> {
        match (self, step) {
            (Self::Event, Narrowing::EventPrefix { prefix: value })
            | (Self::Workspace, Narrowing::Facet { facet: Facet::Workspace, value, exclude: false })
            | (Self::Text, Narrowing::Text { text: value } | Narrowing::Where { expression: value }) => Some(value),
            _ => None,
        }
    }

    fn step(self, value: String) -> Narrowing {
        match self {
            Self::Event => Narrowing::EventPrefix { prefix: value },
            Self::Workspace => Narrowing::is(Facet::Workspace, value),
            Self::Text => Narrowing::Text { text: value },
        }
    }
}

impl From<&Query> for Question {
    fn from(query: &Query) -> Self {
        Self {
            environment: query.scope.environment().to_owned(),
            cells: query.scope.cells().to_vec(),
            period: query.scope.range().into(),
            // Replaying has changed the statuses, so those steps would now hide the very tasks.
            steps: query
                .filter
                .0
                .iter()
                .filter(|step| !matches!(step, Narrowing::Facet { facet: Facet::Status, .. }))
                .cloned()
                .collect(),
            set_aside: false,
            damaged: None,
        }
    }
}

impl Question {
    pub fn environment_in<'a>(&self, setup: &'a Setup) -> Option<&'a Environment> {
        setup.environments.iter().find(|known| known.name == self.environment)
    }

    pub fn has_overview(&self, setup: &Setup) -> bool {
        self.environment_in(setup).is_some_and(|environment| environment.discovers || environment.cells.len() > 1)
    }

    /// Such as "billing, mail", or "all 500" where the names would not fit.
    pub fn describe_cells(&self, setup: &Setup) -> String {
        let is_all = self.environment_in(setup).is_some_and(|environment| environment.cells == self.cells);
        if is_all && self.cells.len() > MOST_NAMED {
            format!("all {}", self.cells.len())
        } else {
            self.cells.join(", ")
        }
    }

    /// A link without cells means them all, and a long list would make it too long for some proxies.
    pub fn leave_out_cells_if_many(&mut self, setup: &Setup) {
        if self.cells.len() > MOST_NAMED && self.environment_in(setup).is_some_and(|known| known.cells == self.cells) {
            self.cells.clear();
        }
    }

    /// A link may leave the scope out: it then means every cell of the first environment.
    fn complete(&mut self, environments: &[Environment]) {
        let chosen = environments.iter().find(|known| self.environment.is_empty() || known.name == self.environment);
        if let Some(chosen) = chosen {
            self.environment = chosen.name.clone();
            if self.cells.is_empty() {
                self.cells = chosen.cells.clone();
            }
        }
    }

    /// What is wrong with a link, in the page's own terms.
    pub fn check(&self, setup: &Setup, clock: Clock) -> Result<()> {
        if self.environment_in(setup).is_none() {
            let known = Vec::from_iter(setup.environments.iter().map(|known| known.name.as_str())).join(", ");
            let (name, actor) = (&self.environment, &setup.actor);
            return Err(Error::not_found(format!(
                "There is no environment “{name}” that {actor} may see. Choose from: {known}."
            )));
        }
        if let Period::Between(from, to) = self.period {
            clock.range(from, to)?;
        }
        Ok(())
    }

    pub fn query(&self, now: Time) -> Result<Query> {
        if let Some(part) = &self.damaged {
            return Err(Error::invalid(format!(
                "This link is damaged at “{part}”. Copy it again, or press Esc to go on without that part."
            )));
        }
        let scope = Scope::new(self.environment.clone(), self.cells.clone(), self.period.range(now)?)?;
        Ok(Query { listed_since: Some(now), ..Query::new(scope, Filter(self.steps.clone())) })
    }

    pub fn selected_time(&self) -> Option<TimeRange> {
        self.steps.iter().find_map(|step| if let Narrowing::Died(range) = step { Some(*range) } else { None })
    }

    pub fn pattern(&self) -> Option<&str> {
        self.steps.iter().find_map(pattern_of)
    }

    pub fn typed(&self, kind: Typed) -> &str {
        self.steps.iter().find_map(|step| kind.value_in(step)).unwrap_or_default()
    }

    pub fn set_typed(&mut self, kind: Typed, value: &str) {
        self.replace_typed(kind, (!value.is_empty()).then(|| kind.step(value.to_owned())));
    }

    pub fn replace_typed(&mut self, kind: Typed, step: Option<Narrowing>) {
        match self.steps.iter().position(|step| kind.value_in(step).is_some()) {
            Some(position) => _ = self.steps.splice(position..=position, step),
            None => self.steps.extend(step),
        }
    }

    pub fn ids(&self) -> Option<&[String]> {
        self.steps.iter().find_map(|step| if let Narrowing::Ids { ids } = step { Some(&ids[..]) } else { None })
    }

    /// A new time selection or list of ids replaces the old one.
    pub fn narrow(&mut self, step: Narrowing) {
        let is_replaced = |other: &Narrowing| {
            matches!(
                (other, &step),
                (Narrowing::Died(_), Narrowing::Died(_)) | (Narrowing::Ids { .. }, Narrowing::Ids { .. })
            )
        };
        self.steps.retain(|other| *other != step && !is_replaced(other));
        self.steps.push(step);
    }

    pub fn hide(&mut self, status: Status) {
        let step = Narrowing::hiding(status);
        if !self.steps.contains(&step) {
            // In front, so that Esc retraces the other steps first.
            self.steps.insert(0, step);
        }
    }

    pub fn hide_settled(&mut self) {
        for status in Status::SETTLED {
            self.hide(status);
        }
    }

    pub fn toggle_set_aside(&mut self) {
        self.set_aside ^= true;
        self.steps.retain(|step| !Status::SETTLED.map(Narrowing::hiding).contains(step));
    }

    pub fn set_period(&mut self, period: Period) {
        self.period = period;
        self.steps.retain(|step| !matches!(step, Narrowing::Died(_)));
    }

    /// Ten times as long, and at least a week, with the same end.
    pub fn reach_further_back(&mut self, now: Time) {
        let Ok(range) = self.period.range(now) else { return };
        let length = (range.length() * 10).clamp(TimeDelta::days(7), TimeDelta::days(36_500));
        self.set_period(match self.period {
            Period::Last(_) => Period::Last(length),
            Period::Between(_, to) => Period::Between(to - length, to),
        });
    }

    /// Three times as long, but not into the future.
    pub fn zoom_out(&mut self, now: Time) {
        let Ok(range) = self.period.range(now) else { return };
        let wider = range.widened(range.length());
        self.period = if wider.to() >= now { Period::Last(wider.length()) } else { wider.into() };
    }
}

/// What a filter's text box stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum TextBox {
    Tasks(Typed),
    History(history::Field),
}

impl View {
    pub fn typed(&self, kind: TextBox) -> &str {
        match kind {
            TextBox::Tasks(kind) => self.question.typed(kind),
            TextBox::History(field) => &self.entries.0[field as usize],
        }
    }

    pub fn set_typed(&mut self, kind: TextBox, value: &str) {
        match kind {
            TextBox::Tasks(kind) => self.question.set_typed(kind, value),
            TextBox::History(field) => value.clone_into(&mut self.entries.0[field as usize]),
        }
    }

    /// A link may leave parts out. A triage always reaches back to the horizon.
    pub fn complete(&mut self, setup: &Setup) {
        self.question.complete(&setup.environments);
        if self.screen != Screen::Triage {
            self.question.set_aside = false;
            return;
        }
        self.question.set_period(Period::Last(TimeDelta::seconds(setup.horizon_seconds)));
        // A resolved pattern often has no open task left.
        if !self.question.set_aside {
            self.question.hide_settled();
        }
    }

    /// From the tasks back to the patterns; from there, one step less each time.
    pub fn widen(&mut self) {
        if self.question.damaged.take().is_some() {
            return;
        }
        match self.screen {
            Screen::Patterns => _ = self.question.steps.pop(),
            Screen::History | Screen::Triage => self.screen = Screen::Patterns,
            Screen::Overview => {}
            Screen::Tasks if self.question.pattern().is_none() => self.screen = Screen::Patterns,
            Screen::Tasks => self.remove_step(self.question.steps.len() - 1),
        }
    }

    pub fn remove_step(&mut self, index: usize) {
        if index < self.question.steps.len() && pattern_of(&self.question.steps.remove(index)).is_some() {
            self.screen = Screen::Patterns;
        }
    }
}

fn pattern_of(step: &Narrowing) -> Option<&str> {
    match step {
        Narrowing::Facet { facet: Facet::Pattern, value, exclude: false } => Some(value),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_retraces_the_way_in() {
        let mut view = View { screen: Screen::Tasks, ..View::default() };
        view.question.set_typed(Typed::Event, "search");
        view.question.narrow(Narrowing::is(Facet::Pattern, "p1"));
        view.question.set_typed(Typed::Text, "timeout");
        let mut widen = || {
            view.widen();
            (view.screen, view.question.steps.len())
        };
        assert_eq!([widen(), widen(), widen()], [(Screen::Tasks, 2), (Screen::Patterns, 1), (Screen::Patterns, 0)]);
    }

    #[test]
    fn editing_a_typed_step_keeps_its_place() {
        let mut question = Question::default();
        question.set_typed(Typed::Text, "a");
        question.set_typed(Typed::Workspace, "ws_1");
        question.set_typed(Typed::Text, "ab");
        assert_eq!(question.steps, [Narrowing::Text { text: "ab".into() }, Narrowing::is(Facet::Workspace, "ws_1")]);
    }
}
