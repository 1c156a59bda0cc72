//! The fields of a record, and their names.

macro_rules! fields {
    ($($field:ident $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field {
            $($field,)*
        }

        impl Field {
            pub const ALL: &[Self] = &[$(Self::$field,)*];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$field => $name,)*
                }
            }

            #[inline]
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$field),)*
                    _ => None,
                }
            }
        }
    };
}

fields! {
    Id "id",
    Event "event",
    TaskGroup "task_group",
    WorkspaceId "workspace_id",
    Actor "actor",
    Payload "payload",
    ErrorType "error_type",
    ErrorMessage "error_message",
    Stack "stack",
    EnqueuedAt "enqueued_at",
    Attempts "attempts",
    DeadAt "dead_at",
    MessageGroupId "message_group_id",
    // A task's detail shows those from here on among the record's other keys.
    Cell "cell",
    ReplayId "replay_id",
    Partition "partition",
    Offset "offset",
    StreamOffset "stream_offset",
    Message "message",
    DeadAtBasis "dead_at_basis",
}

/// Each field's JSON text, indexed by `Field`.
pub(crate) type Values<'a> = [Option<&'a str>; Field::ALL.len()];

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct FieldSet(u32);

impl FieldSet {
    pub fn insert(&mut self, field: Field) {
        self.0 |= 1 << field as u32;
    }

    pub fn extend(&mut self, others: Self) {
        self.0 |= others.0;
    }

    pub fn contains(self, field: Field) -> bool {
        self.0 & 1 << field as u32 != 0
    }
}

impl Field {
    pub(crate) const OF_THE_ERROR: [Self; 3] = [Self::ErrorType, Self::ErrorMessage, Self::Stack];

    pub(crate) fn spelt(key: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|field| is_spelling_of(field.name(), key))
    }
}

/// `deadAt`, `DeadAt` and `dead-at` all mean `dead_at`.
pub(crate) fn is_spelling_of(name: &str, key: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !matches!(byte, b'_' | b'-' | b' ')).map(|byte| byte.to_ascii_lowercase())
    }
    letters(name).eq(letters(key))
}
