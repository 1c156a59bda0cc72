//! Shares stacks and pattern keys between objects. A million tasks hold a few hundred of each.

use std::{hash::BuildHasher, sync::Arc};

use dlqx_model::json;
use dlqx_patterns::{ErrorText, PatternId, PatternKey, Rules, Ruling, Shape, scrub, scrub_into};
use dlqx_records::{Field, Record};
use foldhash::quality::FixedState;
use memchr::memmem;
use quick_cache::{Weighter, sync::Cache};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// A stack with the task's message cut out, since the message is what differs between tasks.
#[derive(Default, Serialize)]
pub(crate) struct Stack {
    pub before: String,
    /// `None` when the stack does not quote the message.
    pub after: Option<String>,
    pub hash: u64,
}

/// A `Stack` as it is read from disk. Most are known already, and need no copy.
#[derive(Deserialize)]
pub(crate) struct StoredStack<'a> {
    before: &'a str,
    after: Option<&'a str>,
    hash: u64,
}

impl Stack {
    pub fn with(&self, message: &str) -> String {
        self.after.as_ref().map_or_else(|| self.before.clone(), |after| [&self.before, message, after].concat())
    }

    pub fn bytes(&self) -> u64 {
        (size_of::<Self>() + self.before.len() + self.after.as_ref().map_or(0, String::len)) as u64
    }
}

/// A record's stack, cut and hashed while it is still JSON text, so that only a new one is ever unescaped.
pub(crate) struct StackKey<'a> {
    halves: Option<(&'a str, &'a str)>,
    pub hash: u64,
}

impl<'a> StackKey<'a> {
    pub fn of(record: &Record<'a>) -> Self {
        let stack = record.json(Field::Stack);
        let unquoted = |json: &'a str| json.strip_prefix('"')?.strip_suffix('"').filter(|text| !text.is_empty());
        let halves = unquoted(stack).zip(unquoted(record.json(Field::ErrorMessage))).and_then(|(stack, message)| {
            if record.has_deflated_stack() {
                return None;
            }
            let at = find(message, stack, record.json(Field::ErrorType))?;
            (!ends_inside_escape(&stack[..at])).then(|| (&stack[..at], &stack[at + message.len()..]))
        });
        let hash = match halves {
            Some((before, after)) => xxh3_64_with_seed(after.as_bytes(), xxh3_64(before.as_bytes())),
            None => xxh3_64(stack.as_bytes()),
        };
        Self { halves, hash }
    }
}

/// Most stacks start with `Type: message` or end with the message, and preparing a search costs more than looking there.
fn find(message: &str, stack: &str, quoted_type: &str) -> Option<usize> {
    let end = stack.strip_suffix("\\n").unwrap_or(stack).len();
    let mut likely = [quoted_type.len(), end.saturating_sub(message.len())].into_iter();
    likely.find(|at| stack.get(*at..).is_some_and(|rest| rest.starts_with(message))).or_else(|| {
        let start = &message.as_bytes()[..message.len().min(16)];
        memmem::find_iter(stack.as_bytes(), start).take(8).find(|at| stack[*at..].starts_with(message))
    })
}

/// Errs towards yes, which only means that the stack is kept whole.
fn ends_inside_escape(json: &str) -> bool {
    let tail = &json.as_bytes()[json.len().saturating_sub(5)..];
    tail.ends_with(b"\\") || tail.windows(2).any(|pair| pair == b"\\u")
}

/// Errors with the same hash are judged alike.
pub(crate) struct HashedError<'a> {
    pub hash: u64,
    error_type: &'a str,
    message: &'a str,
    stack: &'a Stack,
    ruling: Ruling<'a>,
}

/// What the rules make of an error.
pub(crate) struct Judged {
    pub key: PatternKey,
    pub p1: PatternId,
    pub shape: Option<Arc<Shape>>,
}

pub(crate) struct SharedErrors {
    stacks: Cache<u64, Arc<Stack>, StackBytes>,
    patterns: Cache<u64, Arc<Judged>>,
    /// Of the records whose error 0.1.0 read otherwise.
    p1_ids: Cache<u64, PatternId>,
    rules: Arc<Rules>,
}

#[derive(Clone)]
struct StackBytes;

impl Weighter<u64, Arc<Stack>> for StackBytes {
    fn weight(&self, _: &u64, stack: &Arc<Stack>) -> u64 {
        stack.bytes()
    }
}

impl SharedErrors {
    pub fn new(rules: Arc<Rules>) -> Self {
        Self {
            stacks: Cache::with_weighter(10_000, 32 << 20, StackBytes),
            patterns: Cache::new(100_000),
            p1_ids: Cache::new(100_000),
            rules,
        }
    }

    /// The stack, and whether this call was the one to allocate it.
    pub fn stack(&self, key: &StackKey, record: &Record) -> (Arc<Stack>, bool) {
        if let Some(stack) = self.stacks.get(&key.hash) {
            return (stack, false);
        }
        let unescaped = |half: &str| json::text(&format!("\"{half}\"")).into_owned();
        let (before, after) = match key.halves {
            Some((before, after)) => (unescaped(before), Some(unescaped(after))),
            None => (record.stack().into_owned(), None),
        };
        let stack = Arc::new(Stack { before, after, hash: key.hash });
        self.stacks.insert(key.hash, stack.clone());
        (stack, true)
    }

    /// As `stack`.
    pub fn stored_stack(&self, StoredStack { before, after, hash }: StoredStack) -> (Arc<Stack>, bool) {
        if let Some(stack) = self.stacks.get(&hash) {
            return (stack, false);
        }
        let stack = Arc::new(Stack { before: before.into(), after: after.map(Into::into), hash });
        self.stacks.insert(hash, stack.clone());
        (stack, true)
    }

    /// `scrubbed` is room to work in.
    #[inline]
    pub fn error<'a>(
        &'a self,
        error_type: &'a str,
        message: &'a str,
        stack: &'a Stack,
        scrubbed: &mut String,
    ) -> HashedError<'a> {
        let ruling = self.rules.ruling(error_type, message, || stack.with(message));
        scrub_into(message, scrubbed);
        let hash = FixedState::default().hash_one((stack.hash, error_type, &*scrubbed, &ruling));
        HashedError { hash, error_type, message, stack, ruling }
    }

    pub fn judge(&self, HashedError { hash, error_type, message, stack, ruling }: &HashedError) -> Arc<Judged> {
        self.patterns.get(hash).unwrap_or_else(|| {
            let error = ErrorText { error_type, message, stack: &stack.with(message) };
            let explained = self.rules.explain_with(error, ruling);
            let shape = explained.outline.map(|outline| Shape::of(&outline).into());
            let judged = Arc::new(Judged { key: explained.key, p1: self.rules.p1_id(error, ruling), shape });
            self.patterns.insert(*hash, judged.clone());
            judged
        })
    }

    /// `p1` goes by a record's stored fields alone, and takes a list of frames as it stands.
    pub fn p1_of_stored(&self, stored: &Record) -> PatternId {
        let error_type = stored.text(Field::ErrorType);
        let message = stored.text(Field::ErrorMessage);
        let ruling = self.rules.ruling(&error_type, &message, || stored.stack_as_stored().into_owned());
        let group = FixedState::default().hash_one((StackKey::of(stored).hash, &error_type, scrub(&message), &ruling));
        self.p1_ids.get(&group).unwrap_or_else(|| {
            let error = ErrorText { error_type: &error_type, message: &message, stack: &stored.stack_as_stored() };
            let id = self.rules.p1_id(error, &ruling);
            self.p1_ids.insert(group, id);
            id
        })
    }
}
