//! Rows that are made up from what a SQL engine has summed.

use dlqx_model::time::from_micros;
use dlqx_records::{Field, MASK, Record};
use serde_json::json;

use super::{Builder, Place, Reader, push};
use crate::{
    Group,
    group::{GroupKeys, Representative},
};

/// A task that may have a status, by all that tells it from the others of its group.
pub(crate) struct Suspect {
    pub dead_at: i64,
    pub id: String,
    pub workspace: String,
    pub replay: String,
}

/// The record that stands for a group, in each form that it has.
#[derive(Clone, Copy)]
struct Example<'a> {
    stored: &'a Record<'a>,
    viewed: Option<&'a Record<'a>>,
    masked: Option<&'a Record<'a>>,
}

impl Builder<'_> {
    /// `workspaces` are the group's, as stored.
    pub fn add_group(&mut self, line: &str, keys: GroupKeys, mut group: Group, workspaces: Vec<(String, u64)>) {
        self.with_example(line, group.count, |builder, example, workspace| {
            group.workspaces = workspaces
                .iter()
                .map(|(name, count)| (builder.indices.workspaces.index(&workspace(name)), *count))
                .collect();
            builder.add_representative(Representative { keys, group: Some(group) }, example);
        });
    }

    /// Tasks that are like the line's but for their time, id, workspace and replay.
    pub fn add_suspects(&mut self, line: &str, keys: GroupKeys, tasks: &[Suspect]) {
        self.with_example(line, tasks.len() as u64, |builder, example, workspace| {
            for task in tasks {
                let id = json!(task.id).to_string();
                let own_workspace = json!(workspace(&task.workspace)).to_string();
                let replay = json!(task.replay).to_string();
                let changes = [(Field::Id, &*id), (Field::WorkspaceId, &own_workspace), (Field::ReplayId, &replay)];
                let dead_at = from_micros(task.dead_at);
                let stored = example.stored.with(dead_at, changes);
                let [viewed, masked] =
                    [example.viewed, example.masked].map(|record| Some(record?.with(dead_at, changes)));
                let task = Example { stored: &stored, viewed: viewed.as_ref(), masked: masked.as_ref() };
                builder.add_representative(Representative { keys, group: None }, task);
            }
        });
    }

    /// Also hands over how the workspace of a task like this one is shown.
    fn with_example(&mut self, line: &str, tasks: u64, add: impl FnOnce(&mut Self, Example, &dyn Fn(&str) -> String)) {
        let Reader { mapping, masks, .. } = self.reader;
        let Some(stored) = Record::parse(line.as_bytes(), mapping) else {
            return self
                .add_unreadable(tasks, "The SQL engine read it otherwise than we do. Run `dlqx doctor`.".into());
        };
        let view = stored.view(mapping, None);
        let viewed = view.as_ref().map(|view| stored.viewed(view, mapping));
        let whole = viewed.as_ref().unwrap_or(&stored);
        let masked = masks.record(whole);
        let masked = masked.as_ref().map(|masked| whole.reread(masked, mapping));
        let by_pattern_alone = masks.text(&stored.text(Field::WorkspaceId)).into_owned();
        let is_hidden = masks.hides_field(Field::WorkspaceId.name())
            || masked.as_ref().is_some_and(|masked| masked.text(Field::WorkspaceId) != by_pattern_alone);
        let workspace = |name: &str| if is_hidden && !name.is_empty() { MASK.into() } else { masks.text(name).into() };
        add(self, Example { stored: &stored, viewed: viewed.as_ref(), masked: masked.as_ref() }, &workspace);
    }

    fn add_representative(&mut self, representative: Representative, Example { stored, viewed, masked }: Example) {
        self.segment.text_weight +=
            (size_of::<Representative>() + representative.group.as_ref().map_or(0, Group::bytes)) as u64;
        let index = push(&mut self.segment.representatives, representative);
        self.add(Place::Representative(index), stored, viewed.unwrap_or(stored), masked);
    }
}
