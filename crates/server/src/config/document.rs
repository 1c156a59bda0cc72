//! What is filled into a file's values before they are read: cells' names, variables, and paths that start at the file.

use std::path::{Path, PathBuf};

use directories::BaseDirs;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::Regex;
use toml::{
    Spanned,
    de::{DeArray, DeTable, DeValue},
};

/// Without `%`, so that a password that is already encoded stays as it is.
const ENDS_A_LOGIN: &AsciiSet = &CONTROLS.add(b'/').add(b'?').add(b'#').add(b'@').add(b'\\');

pub fn resolve(folder: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), BaseDirs::new()) {
        (Ok(inside), Some(user)) => user.home_dir().join(inside),
        _ => folder.join(path),
    }
}

/// Every source and destination may have a `tls` table, whose values are all paths.
pub fn resolve_tls_files(table: &mut DeTable, folder: &Path, is_tls: bool) {
    for (key, value) in table.iter_mut() {
        match value.get_mut() {
            DeValue::String(path) if is_tls => *path = resolve(folder, Path::new(&**path)).display().to_string().into(),
            DeValue::Table(inner) => resolve_tls_files(inner, folder, key.get_ref() == "tls"),
            DeValue::Array(items) => {
                for item in items.iter_mut() {
                    if let DeValue::Table(inner) = item.get_mut() {
                        resolve_tls_files(inner, folder, false);
                    }
                }
            }
            _ => {}
        }
    }
}

/// A section with `names` stands for a cell of each name. In any cell's values, `{cell}` stands for its name.
pub fn repeat_cells(document: &mut DeTable) -> Result<(), String> {
    let Some(DeValue::Array(cells)) = document.get_mut("cells").map(Spanned::get_mut) else { return Ok(()) };
    for mut cell in std::mem::replace(cells, DeArray::new()) {
        let DeValue::Table(keys) = cell.get_mut() else {
            cells.push(cell);
            continue;
        };
        let names = match (keys.remove("names").map(Spanned::into_inner), keys.get("name")) {
            (None, name) => vec![name.cloned()],
            (Some(DeValue::Array(names)), None) if !names.is_empty() => names.into_iter().map(Some).collect(),
            _ => return Err("`names` is a list of cell names, and stands in place of `name`.".to_owned()),
        };
        for name in names {
            let mut one = cell.clone();
            if let Some(name) = name {
                let text = name.get_ref().as_str().unwrap_or_default().to_owned();
                fill_in_name(one.get_mut(), &text);
                if let DeValue::Table(keys) = one.get_mut() {
                    keys.insert(Spanned::new(name.span(), "name".into()), name);
                }
            }
            cells.push(one);
        }
    }
    Ok(())
}

fn fill_in_name(value: &mut DeValue, name: &str) {
    match value {
        DeValue::Table(table) => {
            for (_, item) in table.iter_mut() {
                fill_in_name(item.get_mut(), name);
            }
        }
        DeValue::Array(items) => {
            for item in items.iter_mut() {
                fill_in_name(item.get_mut(), name);
            }
        }
        DeValue::String(text) => {
            let around_variables = text.split("${cell}").map(|part| part.replace("{cell}", name));
            *text = Vec::from_iter(around_variables).join("${cell}").into();
        }
        _ => {}
    }
}

pub fn expand(
    value: &mut DeValue,
    reference: &Regex,
    variable: &impl Fn(&str) -> Option<String>,
) -> Result<(), String> {
    match value {
        DeValue::Table(table) => table.iter_mut().try_for_each(|(_, item)| expand(item.get_mut(), reference, variable)),
        DeValue::Array(items) => items.iter_mut().try_for_each(|item| expand(item.get_mut(), reference, variable)),
        DeValue::String(text) => {
            if let Some(unset) = reference.captures_iter(text).find(|found| variable(&found[1]).is_none()) {
                return Err(format!("it uses {}, but that environment variable is not set.", &unset[0]));
            }
            let expanded = reference.replace_all(text, |found: &regex::Captures| {
                let value = variable(&found[1]).unwrap_or_default();
                let place = found.get_match();
                let is_password = text[..place.start()].contains("://") && text[place.end()..].starts_with('@');
                if is_password { utf8_percent_encode(&value, ENDS_A_LOGIN).to_string() } else { value }
            });
            *text = expanded.into_owned().into();
            Ok(())
        }
        _ => Ok(()),
    }
}
