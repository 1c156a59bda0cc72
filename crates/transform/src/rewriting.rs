//! Writes a program's result with the payload's own text wherever nothing has changed.
//!
//! jaq would drop the layout, respell escapes and some numbers, and reorder an object from which a key is deleted.

use std::collections::HashMap;

use dlqx_model::json::{self, span_in};
use jaq_json::{Map, Rc, Val};

/// `before` is what `text` parses to.
pub fn rewritten(text: &str, before: &Val, after: &Val) -> String {
    if is_same(before, after) {
        return text.to_owned();
    }
    let kept = match (before, after) {
        (Val::Obj(before), Val::Obj(after)) => Layout::of(text).map(|layout| layout.object(before, after)),
        (Val::Arr(before), Val::Arr(after)) => Layout::of(text).map(|layout| layout.array(before, after)),
        _ => None,
    };
    kept.unwrap_or_else(|| after.to_string())
}

/// Unlike `==`, it tells `5.0` from `5`.
fn is_same(a: &Val, b: &Val) -> bool {
    match (a, b) {
        (Val::Num(a), Val::Num(b)) => a.to_string() == b.to_string(),
        (Val::Arr(a), Val::Arr(b)) => {
            Rc::ptr_eq(a, b) || (a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| is_same(a, b)))
        }
        (Val::Obj(a), Val::Obj(b)) => {
            let is_in_b = |(key, a)| b.get::<Val>(key).is_some_and(|b| is_same(a, b));
            Rc::ptr_eq(a, b) || (a.len() == b.len() && a.iter().all(is_in_b))
        }
        _ => a == b,
    }
}

/// The text of an object or an array, taken apart.
struct Layout<'a> {
    /// Up to and with the bracket.
    opening: &'a str,
    members: Vec<Member<'a>>,
    closing: &'a str,
}

struct Member<'a> {
    key: Val,
    /// The spaces and the key before the value.
    lead: &'a str,
    value: &'a str,
}

impl<'a> Layout<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let mut done = text.find(['{', '['])? + 1;
        let opening = &text[..done];
        let mut members = Vec::new();
        for (key, value) in json::children(text)? {
            let span = span_in(text, value);
            let lead = &text[done..span.start];
            members.push(Member {
                key: key.into_owned().into(),
                lead: lead.trim_start().strip_prefix(',').unwrap_or(lead),
                value,
            });
            done = span.end;
        }
        Some(Self { opening, members, closing: &text[done..] })
    }

    /// New keys go last. Of a key that repeats the program sees the last, and only a change to it drops the others.
    fn object(&self, before: &Map, after: &Map) -> String {
        let last_places: HashMap<_, _> =
            self.members.iter().enumerate().map(|(place, member)| (&member.key, place)).collect();
        let mut members = Vec::new();
        for (place, Member { key, lead, value }) in self.members.iter().enumerate() {
            let Some((old, new)) = before.get(key).zip(after.get(key)) else { continue };
            if last_places[key] == place || is_same(old, new) {
                members.push(format!("{lead}{}", rewritten(value, old, new)));
            }
        }
        let added = after.iter().filter(|(key, _)| !last_places.contains_key(key));
        members.extend(added.map(|(key, value)| format!("{key}:{value}")));
        self.around(&members)
    }

    fn array(&self, before: &[Val], after: &[Val]) -> String {
        let stored = || self.members.iter().zip(before);
        if before.len() == after.len() {
            let item = |((member, old), new): ((&Member, _), _)| {
                format!("{}{}", member.lead, rewritten(member.value, old, new))
            };
            return self.around(&Vec::from_iter(stored().zip(after).map(item)));
        }
        // Items were added or removed, and those that stay are usually in their order.
        let mut passed = 0;
        let item = |new: &Val| match stored().skip(passed).position(|(_, old)| is_same(old, new)) {
            Some(skipped) => {
                passed += skipped + 1;
                self.members[passed - 1].value.to_owned()
            }
            None => new.to_string(),
        };
        self.around(&Vec::from_iter(after.iter().map(item)))
    }

    fn around(&self, members: &[String]) -> String {
        [self.opening, &members.join(","), self.closing].concat()
    }
}
