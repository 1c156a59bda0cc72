//! The playbook applied to a plan, whose tasks may lie on several kinds of channel.

use dlqx_cell::Cells;
use dlqx_model::{Action, Choice, Judgement, Plan, Purpose, Route, Strategy, Verdict};

/// The strictest verdict on any of the plan's routes, or why the action is not possible.
pub fn judge(cells: &Cells, plan: &Plan, action: Action) -> Result<Judgement, String> {
    let on_route = |route: &Route| {
        let cell = cells.find(plan.query.scope.environment(), &route.cell);
        let mut lane = route.lane;
        let mut strategy = action.strategy();
        match (action, cell.and_then(|cell| cell.routes.target(&route.event_prefix, action))) {
            (Action::Dismiss, _) => {}
            (Action::ErrorChannel, None) => return Err(format!("{} names no error channel.", route.cell)),
            (_, None) => return Err(format!("{} names no destination.", route.cell)),
            // An error channel that is not private is just another shared topic.
            (Action::ErrorChannel, Some(target)) if target.lane.purpose == Purpose::Shared => {
                lane = target.lane;
                strategy = Strategy::Resend;
            }
            _ => {}
        }
        Ok((lane.judge(strategy), route.clone()))
    };
    let all: Vec<_> = plan.routes.iter().map(on_route).collect::<Result<_, _>>()?;
    let (mut strictest, route) =
        all.iter().max_by_key(|(judgement, route)| (judgement.verdict, route.tasks)).cloned().ok_or("")?;
    if all.iter().any(|(other, _)| other.verdict != strictest.verdict) {
        strictest.why = format!(
            "{} in {}: {}",
            if route.event_prefix.is_empty() { "Tasks" } else { &route.event_prefix },
            route.cell,
            strictest.why
        );
    }
    Ok(strictest)
}

pub fn choices(cells: &Cells, plan: &Plan) -> Vec<Choice> {
    let largest = plan.routes.iter().max_by_key(|route| route.tasks).zip(plan.patterns.first());
    let advised = largest.map(|(route, pattern)| route.lane.recommend(pattern.class).0);
    let choice = |action| match judge(cells, plan, action) {
        Ok(Judgement { verdict, why, .. }) => {
            let recommended = verdict == Verdict::Ok && advised == Some(action.strategy());
            Choice { action, verdict: Some(verdict), why, recommended }
        }
        Err(why) => Choice { action, verdict: None, why, recommended: false },
    };
    Action::SENDING.map(choice).to_vec()
}
