//! The triage and the investigation share their cells, but each has its own range and filters.

use dlqx_model::Narrowing;

use super::view::{Period, Screen, View};

#[derive(Default)]
pub struct Parked {
    /// Its range and filters, while the triage has its own in the view.
    investigation: (Period, Vec<Narrowing>),
    /// The triage's range, once one of its patterns has been opened with it.
    lent_period: Option<Period>,
}

impl Parked {
    pub fn follow(&mut self, before: &View, after: &mut View) {
        let question = &mut after.question;
        let is_lent = self.lent_period == Some(question.period);
        match (before.screen, after.screen) {
            (Screen::Triage, Screen::Triage) => {}
            (_, Screen::Triage) => {
                let left = (std::mem::take(&mut question.period), std::mem::take(&mut question.steps));
                if !is_lent {
                    self.investigation = left;
                }
                self.lent_period = None;
            }
            (Screen::Triage, _) if *question != before.question => self.lent_period = Some(question.period),
            (from, to) if from == Screen::Triage || (to == Screen::Patterns && is_lent) => {
                (question.period, question.steps) = std::mem::take(self).investigation;
            }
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
        go(Screen::Triage, None);
        go(Screen::Tasks, Some(Narrowing::is(Facet::Pattern, "p2-2")));
        go(Screen::History, None);
        assert_eq!(go(Screen::Patterns, None), investigation);
    }
}
