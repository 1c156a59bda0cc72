//! PHP prints the root cause first. Each line of a trace has a function, and the place that it was called from.

use dlqx_model::{ErrorLink, Frame};

use crate::regex;

pub fn is_trace(stack: &str) -> bool {
    regex!(r"(?m)^#0 (?:\S.*\([0-9]+\): |\[internal function\]: |\{main\})").is_match(stack)
}

pub fn parse(stack: &str) -> Vec<ErrorLink> {
    let mut chain = Vec::from_iter(regex!(r"\r?\n\r?\nNext ").split(stack).map(parse_one));
    chain.reverse();
    chain
}

fn parse_one(printed: &str) -> ErrorLink {
    let heading =
        regex!(r"(?s)\A(?:.*?Uncaught )?([A-Za-z_][A-Za-z0-9_\\]*)(?:: (.*))? in (\S+:[0-9]+)\r?\nStack trace:");
    let call = regex!(r"(?m)^#[0-9]+ (?:(.+?)\(([0-9]+)\)|\[internal function\]): ((?:\{closure[^}]*\}|[^(\n])+)\(");
    let heading = heading.captures(printed);
    let part = |index| heading.as_ref().and_then(|found| found.get(index)).map(|part| part.as_str().to_owned());
    let mut frames = Vec::new();
    let mut location = part(3);
    for found in call.captures_iter(printed) {
        let called_from = found.get(1).map(|file| format!("{}:{}", file.as_str(), &found[2])).unwrap_or_default();
        // A function of PHP itself has no file, so what it throws is placed where it was called.
        let is_built_in =
            location.as_ref().is_some_and(|own| own.is_empty() || (frames.is_empty() && *own == called_from));
        let own = location.replace(called_from.clone()).unwrap_or(called_from);
        let package = regex!(r"/vendor/([^/]+/[^/]+)/|/usr/share/php/([^/]+)/").captures(&own);
        let package = package.and_then(|found| Some(found.get(1).or(found.get(2))?.as_str().to_owned()));
        let function = regex!(r"\{closure[^}]*\}").replace(&found[3], "{closure}").into_owned();
        frames.push(Frame { function, library: is_built_in.then(|| "php".to_owned()).or(package), location: own });
    }
    ErrorLink { error_type: part(1).unwrap_or_default(), message: part(2).unwrap_or_default(), frames }
}
