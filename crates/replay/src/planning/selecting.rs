//! The deaths that a preview is asked about, and what to say of those that were not found.

use std::collections::HashSet;

use dlqx_cell::in_place;
use dlqx_model::{Gaps, Locator, PreviewRequest, Result, format::plural};
use dlqx_query::{Progress, Selection};

use crate::Replayer;

impl Replayer {
    /// With the plan's first warnings.
    pub(super) async fn select(
        &self,
        request: &PreviewRequest,
        progress: &Progress,
    ) -> Result<(Selection, Gaps, Vec<String>)> {
        let PreviewRequest { query, tasks: picked, except, .. } = request;
        let environment = query.scope.environment();
        let (mut deaths, gaps) = self.engine.select(query, picked.as_deref(), progress).await?;
        let mut warnings = Vec::from_iter(
            query.filter.ids().filter(|_| picked.is_none()).and_then(|ids| warn_of_missing(ids, &deaths)),
        );
        if let Some(replay) = request.left_of {
            let left = self.journal.leftovers(replay).await?;
            deaths.retain(|death| left.holds(environment, death.cell(), death.id()));
            if self.journal.replay(replay).await?.plan.edited && !request.edits_payloads() {
                warnings.push(format!("{replay} sent edited payloads. This plan sends them as they are stored."));
            }
        }
        warnings.extend(in_place(|| self.pick(environment, &mut deaths, picked.as_deref(), except)));
        if let Some(unread) = gaps.unread() {
            warnings.push(format!("Not everything could be read ({unread}). Tasks there are not in this plan."));
        }
        warnings.extend(gaps.others().iter().map(|gap| format!("This plan may lack tasks: {gap}.")));
        Ok((deaths, gaps, warnings))
    }

    /// Returns a warning if some of the picked tasks are gone.
    fn pick(
        &self,
        environment: &str,
        deaths: &mut Selection,
        picked: Option<&[Locator]>,
        except: &[Locator],
    ) -> Option<String> {
        if picked.is_none() && except.is_empty() {
            return None;
        }
        // A store whose contents change may have regrouped its objects since the task was listed.
        let identity = |locator: Locator| {
            let cell = self.engine.cells.find(environment, &locator.cell);
            let regroups = cell.is_some_and(|cell| cell.source.abilities.report_dead_set.is_some());
            Locator { object: if regroups { String::new() } else { locator.object }, ..locator }
        };
        let picked: Option<HashSet<_>> = picked.map(|picked| picked.iter().cloned().map(identity).collect());
        deaths.retain(|death| picked.as_ref().is_none_or(|picked| picked.contains(&identity(death.locator()))));
        let missing = picked.map_or(0, |picked| picked.len().saturating_sub(deaths.count()));
        let except: HashSet<_> = except.iter().cloned().map(identity).collect();
        deaths.retain(|death| !except.contains(&identity(death.locator())));
        (missing > 0).then(|| {
            format!("{} can no longer be found and will be left out.", plural(missing as u64, "selected task"))
        })
    }
}

fn warn_of_missing(ids: &[String], deaths: &Selection) -> Option<String> {
    let framework_ids = deaths.iter().filter_map(|death| death.origin().message.as_ref()?.framework_id.as_deref());
    let found: HashSet<_> = deaths.iter().map(|death| death.id()).chain(framework_ids).collect();
    let missing = ids.iter().filter(|id| !found.contains(id.as_str())).count() as u64;
    (missing > 0).then(|| format!("No task of this range and filter was found for {}.", plural(missing, "listed id")))
}
