//! Rows that are made up from what a SQL engine has summed.

use dlqx_model::time::from_micros;
use serde_json::json;

use super::{Builder, Place, Reader, push};
use crate::{
    Crowd, Masks,
    crowd::StandIn,
    decode::{Field, Record},
    masks::MASK,
};

impl Builder<'_> {
    /// `workspaces` are the crowd's, as stored.
    pub fn add_crowd(&mut self, line: &str, keys: [i64; 2], mut crowd: Crowd, workspaces: Vec<(String, u64)>) {
        self.with_example(line, crowd.count, |builder, stored, shown, workspace| {
            crowd.workspaces = workspaces
                .iter()
                .map(|(name, count)| (builder.indices.workspaces.index(&workspace(name)), *count))
                .collect();
            builder.add_stand_in(StandIn { keys, crowd: Some(crowd) }, stored, shown);
        });
    }

    /// Tasks that are like the line's but for their time, id, workspace and replay.
    pub fn add_likenesses(&mut self, line: &str, keys: [i64; 2], tasks: &[(i64, String, String, String)]) {
        self.with_example(line, tasks.len() as u64, |builder, stored, shown, workspace| {
            for (dead_at, id, own_workspace, replay) in tasks {
                let [id, own_workspace, replay] =
                    [id, &workspace(own_workspace), replay].map(|text| json!(text).to_string());
                let changes = [(Field::Id, &*id), (Field::WorkspaceId, &own_workspace), (Field::ReplayId, &replay)];
                let [stored, shown] =
                    [Some(stored), shown].map(|record| Some(record?.with(from_micros(*dead_at), changes)));
                builder.add_stand_in(
                    StandIn { keys, crowd: None },
                    stored.as_ref().expect("it was given"),
                    shown.as_ref(),
                );
            }
        });
    }

    /// Also hands over how the workspace of a task like this one is shown.
    fn with_example(
        &mut self,
        line: &str,
        tasks: u64,
        add: impl FnOnce(&mut Self, &Record, Option<&Record>, &dyn Fn(&str) -> String),
    ) {
        let Reader { mapping, masks, .. } = self.reader;
        let Some(stored) = Record::parse(line.as_bytes(), mapping) else {
            return self
                .add_unreadable(tasks, "The SQL engine read it otherwise than we do. Run `dlqx doctor`.".into());
        };
        let masked = masks.record(&stored);
        let masked = masked.as_ref().map(|masked| Masks::reread(masked, mapping));
        let by_pattern_alone = masks.text(&stored.text(Field::WorkspaceId)).into_owned();
        let is_hidden = masks.hides_field(Field::WorkspaceId.name())
            || masked.as_ref().is_some_and(|masked| masked.text(Field::WorkspaceId) != by_pattern_alone);
        let workspace = |name: &str| if is_hidden && !name.is_empty() { MASK.into() } else { masks.text(name).into() };
        add(self, &stored, masked.as_ref(), &workspace);
    }

    fn add_stand_in(&mut self, stand_in: StandIn, stored: &Record, masked: Option<&Record>) {
        self.segment.weight += (size_of::<StandIn>() + stand_in.crowd.as_ref().map_or(0, Crowd::bytes)) as u64;
        let index = push(&mut self.segment.stand_ins, stand_in);
        self.add(Place::StandIn(index), stored, masked);
    }
}
