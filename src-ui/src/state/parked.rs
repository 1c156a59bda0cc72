//! The triage and the investigation share their cells, but each has its own range and filters.

use dlqx_model::Narrowing;

use super::view::{Period, Screen, View};

/// The investigation's range and filters, while the triage has its own in the view.
#[derive(Default)]
pub struct Parked(Option<(Period, Vec<Narrowing>)>);

impl Parked {
    pub fn follow(&mut self, before: &View, after: &mut View) {
        let question = &mut after.question;
        match (before.screen, after.screen) {
            (Screen::Triage, Screen::Triage) => {}
            (_, Screen::Triage) => {
                self.0.get_or_insert((question.period, std::mem::take(&mut question.steps)));
                question.period = Period::default();
            }
            // Otherwise one of the triage's patterns is being opened.
            (Screen::Triage, _) if *question == before.question => {
                (question.period, question.steps) = self.0.take().unwrap_or_default();
            }
            (_, Screen::Patterns) => self.0 = None,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use dlqx_model::Facet;

    use super::*;

    #[test]
    fn an_investigation_outlasts_a_triage_and_a_look_at_its_tasks() {
        let mut view = View::default();
        view.question.period = Period::Last(TimeDelta::hours(2));
        view.question.narrow(Narrowing::is(Facet::Event, "search"));
        let investigation = view.clone();
        let mut parked = Parked::default();
        let mut go = |screen, step: Option<Narrowing>| {
            let before = view.clone();
            view.screen = screen;
            view.question.steps.extend(step);
            parked.follow(&before, &mut view);
            view.clone()
        };
        let pattern = Narrowing::is(Facet::Pattern, "p2-1");
        assert_eq!(go(Screen::Triage, None).question.steps, []);
        assert_eq!(go(Screen::Tasks, Some(pattern.clone())).question.steps, [pattern]);
        assert_eq!(go(Screen::Triage, None).question.steps, []);
        assert_eq!(go(Screen::Patterns, None), investigation);
    }
}
