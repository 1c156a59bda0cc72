//! A compiled jq program, and what it makes of one payload.

use dlqx_model::{format::shortened, json};
use jaq_core::{
    Compiler, Ctx, Filter, Vars,
    data::JustLut,
    load::{self, Arena, File, Loader},
};
use jaq_json::{Val, read};
use serde_json::value::RawValue;

use crate::{Outcome, rewriting::rewritten};

/// They read the environment, or the time zone's files. jaq reads other files only through a loader, and has none here.
const WITHHELD: [&str; 3] = ["env", "localtime", "strflocaltime"];
const CHARACTERS_QUOTED: usize = 200;

pub struct Program(Filter<JustLut<Val>>);

impl Program {
    pub fn compile(code: &str) -> Result<Self, String> {
        if code.trim().is_empty() {
            return Err("It is empty.".to_owned());
        }
        let definitions = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
        let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
        let arena = Arena::default();
        let modules = Loader::new(definitions).load(&arena, File { code, path: () });
        let modules =
            modules.map_err(|errors| String::from_iter(errors.into_iter().map(|(_, error)| explain(error))))?;
        if load::import(&modules, |_| Err(String::new())).is_err() {
            return Err(NO_FILES.to_owned());
        }
        let compiled =
            Compiler::default().with_funs(functions.filter(|(name, ..)| !WITHHELD.contains(name))).compile(modules);
        compiled.map(Self).map_err(|errors| match errors.first().and_then(|(_, undefined)| undefined.first()) {
            Some((name, _)) if WITHHELD.contains(name) || *name == "$ENV" => {
                format!("It uses `{name}`, and a transform cannot read the environment.")
            }
            Some((name, kind)) => format!("The {} `{name}` is not defined.", kind.as_str()),
            None => "It does not compile.".to_owned(),
        })
    }

    pub fn apply(&self, payload: &str) -> Outcome {
        match self.result_for(payload) {
            Ok(result) if result == payload => Outcome::Unchanged,
            Ok(result) => Outcome::Changed(result),
            Err(why) => Outcome::Failed(shortened(&why, CHARACTERS_QUOTED)),
        }
    }

    fn result_for(&self, payload: &str) -> Result<String, String> {
        let before =
            read::parse_single(payload.as_bytes()).map_err(|error| format!("The payload is not JSON: {error}"))?;
        let mut results = self.0.id.run((Ctx::<JustLut<Val>>::new(&self.0.lut, Vars::new([])), before.clone()));
        let mut next = || {
            let said = |error: jaq_json::Error| json::text(&error.to_string()).into_owned();
            results.next().transpose().map_err(|exception| exception.get_err().map_or("It halted".to_owned(), said))
        };
        let after = next()?.ok_or("The program gave no result")?;
        if next()?.is_some() {
            return Err("The program gave more than one result".to_owned());
        }
        let holds_values = |value: &Val| matches!(value, Val::Obj(_) | Val::Arr(_));
        if holds_values(&before) && !holds_values(&after) {
            return Err(format!("The result should be the whole payload, and is only {after}"));
        }
        let result = rewritten(payload, &before, &after);
        // jaq has values that JSON lacks, such as NaN. A payload that came with one may keep it.
        match serde_json::from_str::<&RawValue>(&result) {
            Err(error) if serde_json::from_str::<&RawValue>(payload).is_ok() => {
                Err(format!("The result is not JSON: {error}"))
            }
            _ => Ok(result),
        }
    }
}

const NO_FILES: &str = "It imports a file, and a transform cannot read files.";

fn explain(error: load::Error<&str>) -> String {
    let first = match error {
        load::Error::Io(_) => return NO_FILES.to_owned(),
        load::Error::Lex(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
        load::Error::Parse(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found)),
    };
    match first.unwrap_or(("jq", "")) {
        (expected, "") => format!("Expected {expected} at its end."),
        (expected, found) => format!("Expected {expected} at `{}`.", shortened(found, 30)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(program: &str, payload: &str) -> Outcome {
        Program::compile(program).unwrap().apply(payload)
    }

    #[test]
    fn what_is_not_touched_keeps_its_text_and_its_order() {
        let payload =
            r#"{ "z": 1.10, "big":18446744073709551617, "e": [1E2, -0, "\u00e9\/"], "n": 1, "n": 2, "a": {"k": 5.0} }"#;
        let cases = [
            (".a.k |= floor", ("5.0", "5")),
            (".z = 1.1", ("1.10", "1.1")),
            (".big += 1", ("617", "618")),
            ("del(.z)", (r#" "z": 1.10,"#, "")),
            (".a.new = [1]", ("5.0", r#"5.0,"new":[1]"#)),
            (".e |= .[1:]", (r#"1E2, -0, "#, "-0,")),
            (".n = 3", (r#" "n": 1, "n": 2"#, r#" "n": 3"#)),
        ];
        for (program, (old, new)) in cases {
            assert_eq!(apply(program, payload), Outcome::Changed(payload.replace(old, new)), "{program}");
        }
        for program in [".", ".n = 2", "walk(.)", "with_entries(.)"] {
            assert_eq!(apply(program, payload), Outcome::Unchanged, "{program}");
        }
    }

    #[test]
    fn a_task_fails_unless_the_program_gives_one_payload_of_json() {
        let cases = [
            ("select(.a == 2)", "no result"),
            ("repeat(.)", "more than one"),
            (".a", "is only 1"),
            (".a = nan", "not JSON"),
            (r#".a + "x""#, "cannot calculate"),
            (r#"error("no good")"#, "no good"),
            ("halt", "halted"),
        ];
        for (program, cause) in cases {
            let outcome = apply(program, r#"{"a":1}"#);
            assert!(matches!(&outcome, Outcome::Failed(why) if why.contains(cause)), "{program}: {outcome:?}");
        }
    }

    #[test]
    fn a_program_reaches_neither_files_nor_the_environment() {
        let cases = [
            (".a = env", "environment"),
            (".a = $ENV", "environment"),
            (r#"include "secrets"; ."#, "files"),
            (r#"import "secrets" as $data; ."#, "files"),
            (".a = input", "`input` is not defined"),
            (".a = ", "at its end"),
        ];
        for (program, cause) in cases {
            let why = Program::compile(program).err().unwrap();
            assert!(why.contains(cause), "{program}: {why}");
        }
    }
}
