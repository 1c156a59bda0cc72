//! Gives each row its origin, which it shares with all that have the same.

use std::{borrow::Cow, hash::BuildHasher, sync::Arc};

use dlqx_records::{Field, MASK, Record, conventions};
use foldhash::quality::FixedState;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Builder, Reader, push};
use crate::{Origin, Provenance, death::StandIns};

impl Builder<'_> {
    pub(super) fn origin(&mut self, stored: &Record, masked: Option<&Record>) -> u32 {
        let message = stored.message_head().map(|head| Provenance {
            identity: head.identity.into(),
            moved: head.moved,
            stream_position: stored.text(Field::StreamOffset).parse().ok(),
            framework_id: conventions::framework_id(masked.unwrap_or(stored)).filter(|id| !id.contains(MASK)),
        });
        self.counting.has_framework_ids |= message.as_ref().is_some_and(|message| message.framework_id.is_some());
        let is_own = message.is_some();
        let stand_ins = masked.map(|masked| self.reader.stand_ins(stored, masked)).unwrap_or_default();
        let mut hash = hash_of_fields(stored);
        if let Some(masked) = masked {
            hash = FixedState::default().hash_one((hash, hash_of_fields(masked), &stand_ins));
        }
        let add = || {
            let ids = message.iter().flat_map(|message| message.framework_id.iter().chain([&message.identity]));
            let size = size_of::<Origin>() + ids.map(String::len).sum::<usize>() + 32;
            let origin = Origin::of(stored, masked.unwrap_or(stored), message, stand_ins);
            self.segment.text_weight += (size + origin.cell.len() + origin.partition.len()) as u64;
            push(&mut self.segment.origins, Arc::new(origin))
        };
        if is_own {
            return add();
        }
        *self.indices.origins.entry(hash).or_insert_with(add)
    }
}

impl Reader {
    fn stand_ins(&self, stored: &Record, masked: &Record) -> StandIns {
        let event = stored.text(Field::Event);
        let routed_as = || {
            let prefixes = self.event_prefixes.iter().filter(|prefix| event.starts_with(*prefix));
            format!("{}{MASK}", prefixes.max_by_key(|prefix| prefix.len()).map_or("", String::as_str))
        };
        let group = order_group(stored);
        StandIns {
            event: (masked.text(Field::Event) != event).then(routed_as),
            order_group: (order_group(masked) != group).then(|| xxh3_64(group.as_bytes())),
            is_own_cell: stored.text(Field::Cell) == *self.cell,
            hides_enqueued_at: masked.enqueued_at() != stored.enqueued_at(),
        }
    }
}

fn order_group<'a>(record: &Record<'a>) -> Cow<'a, str> {
    let group = record.text(Field::MessageGroupId);
    if group.is_empty() { record.text(Field::WorkspaceId) } else { group }
}

fn hash_of_fields(record: &Record) -> u64 {
    Origin::FIELDS.iter().fold(0, |hash, field| xxh3_64_with_seed(record.json(*field).as_bytes(), hash))
}
