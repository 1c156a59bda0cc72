//! What differs between two payloads, field by field. Layout and the order of keys are no difference.

use std::collections::{HashMap, HashSet};

use dlqx_model::{FieldChange, TaskDiff, TaskField, format::shortened, json};

const FIELDS_SHOWN: usize = 30;
const CHARACTERS_SHOWN: usize = 200;
const DEEPEST: usize = 32;

pub fn between(task_id: &str, before: &str, after: &str) -> TaskDiff {
    let mut diff = TaskDiff { task_id: task_id.to_owned(), fields: Vec::new(), more_fields: 0 };
    let before = Some(before.trim()).filter(|json| !json.is_empty());
    compare(&TaskField::Payload(Vec::new()), before, Some(after.trim()), &mut diff);
    diff
}

fn compare(field: &TaskField, before: Option<&str>, after: Option<&str>, diff: &mut TaskDiff) {
    if let Some((before, after)) = before.zip(after) {
        if json::same_value(before, after) {
            return;
        }
        let can_descend = before.chars().next() == after.chars().next() && field.keys().len() < DEEPEST;
        if let Some((old, new)) = json::children(before).zip(json::children(after)).filter(|_| can_descend) {
            let [old_values, new_values] = [&old, &new].map(|all| HashMap::<_, _>::from_iter(all.iter().cloned()));
            let mut seen = HashSet::new();
            for (key, _) in old.iter().chain(&new).filter(|(key, _)| seen.insert(key)) {
                compare(&field.child(key), old_values.get(key).copied(), new_values.get(key).copied(), diff);
            }
            return;
        }
    }
    if diff.fields.len() == FIELDS_SHOWN {
        diff.more_fields += 1;
        return;
    }
    let [before, after] = [before, after].map(|json| json.map(|json| shortened(json, CHARACTERS_SHOWN)));
    diff.fields.push(FieldChange { field: field.to_string(), before, after });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reformatted_payload_shows_only_the_values_that_differ() {
        let before = r#"{"a":{"v":"4.3.1","s":"\u00e9"},"gone":[1],"list":[1,2],"p":1.10}"#;
        let after = "{\n  \"p\": 1.1,\n  \"list\": [ 1, 2, 3 ],\n  \"a\": {\"s\": \"é\", \"v\": \"4.3.0\"}\n}";
        let expected = [
            r#"payload.a.v: [-"4.3.1"-]{+"4.3.0"+}"#,
            "payload.gone: [-[1]-]",
            "payload.list[2]: {+3+}",
            "payload.p: [-1.10-]{+1.1+}",
        ];
        assert_eq!(between("t", before, after).lines(), expected);
        assert_eq!(between("t", "[1,2]", "[1, 2]").lines(), ["only its layout differs"]);
    }
}
