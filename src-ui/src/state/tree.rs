//! A payload as the rows of a tree. Values stay the text that was stored.

use std::collections::HashSet;

use dlqx_model::{Narrowing, json};

/// More would stall the page; the raw view has everything.
pub const MOST_ROWS: usize = 1500;

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// Its position among its siblings at each level. Unlike the pointer, it differs for a repeated key.
    pub path: Vec<usize>,
    pub pointer: String,
    pub key: String,
    pub json: String,
    /// For an object or array: how many children it has, and whether they show.
    pub branch: Option<(usize, bool)>,
}

impl Node {
    pub fn narrowing(&self, exclude: bool) -> Narrowing {
        Narrowing::Payload { pointer: self.pointer.clone(), value: self.json.clone(), exclude }
    }
}

/// Gives the items of a payload that is a list the names that its framework has for them. Their pointers stay.
pub fn name_items(rows: &mut [Node], names: &[String]) {
    for node in rows.iter_mut().filter(|node| node.path.len() == 1) {
        if let Some(name) = node.key.parse().ok().and_then(|index: usize| names.get(index)) {
            node.key.clone_from(name);
        }
    }
}

/// `toggled` holds the paths that the user has opened or closed.
pub fn rows(payload: &str, toggled: &HashSet<Vec<usize>>) -> Vec<Node> {
    let mut rows = Vec::new();
    add_children(payload, &[], "", toggled, &mut rows);
    if rows.is_empty() {
        rows.push(Node {
            path: vec![0],
            pointer: String::new(),
            key: String::new(),
            json: payload.to_owned(),
            branch: None,
        });
    }
    rows
}

fn add_children(parent: &str, path: &[usize], pointer: &str, toggled: &HashSet<Vec<usize>>, rows: &mut Vec<Node>) {
    for (position, (key, json)) in json::children(parent).unwrap_or_default().into_iter().enumerate() {
        if rows.len() >= MOST_ROWS {
            return;
        }
        let path = [path, &[position]].concat();
        let pointer = json::child_pointer(pointer, &key);
        let size = json::children(json).map(|children| children.len()).filter(|size| *size > 0);
        let starts_open =
            path.len() <= 2 && size.is_some_and(|size| size <= if json.starts_with('[') { 3 } else { 20 });
        let branch = size.map(|size| (size, starts_open != toggled.contains(&path)));
        rows.push(Node {
            path: path.clone(),
            pointer: pointer.clone(),
            key: key.into(),
            json: json.to_owned(),
            branch,
        });
        if let Some((_, true)) = branch {
            add_children(json, &path, &pointer, toggled, rows);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_objects_start_open_and_long_arrays_folded() {
        let pointers = |toggled: &[Vec<usize>]| {
            let rows = rows(r#"{"a":{"b":1.10},"a":[1,2,3,4]}"#, &toggled.iter().cloned().collect());
            rows.into_iter().map(|node| node.pointer).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(pointers(&[]), "/a /a/b /a");
        assert_eq!(pointers(&[vec![0], vec![1]]), "/a /a /a/0 /a/1 /a/2 /a/3");
    }
}
