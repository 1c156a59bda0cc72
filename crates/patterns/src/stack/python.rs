//! Python prints the root cause first, and each error after its frames, outermost first.

use dlqx_model::{ErrorLink, Frame};

use super::heading;
use crate::regex;

pub fn is_traceback(stack: &str) -> bool {
    regex!(r#"(?m)^[\s|]*File "[^"]+", line [0-9]+"#).is_match(stack)
}

pub fn parse(stack: &str) -> Vec<ErrorLink> {
    // An exception group draws a margin, and its first member stands for its cause.
    let stack = regex!(r"(?m)^ *\+-+ [2-9] -+$").split(stack).next().unwrap_or(stack);
    let stack = regex!(r"(?m)^ *[|+] (?:Exception Group )?").replace_all(stack, "");
    let between_errors = regex!(r"(?m)^(?:The above exception was the direct cause|During handling of the above).*$");
    let groups = regex!(r"(?m)^ *\+-\+-+ 1 -+$").split(&stack);
    groups.flat_map(|group| Vec::from_iter(between_errors.split(group).map(parse_one)).into_iter().rev()).collect()
}

fn parse_one(traceback: &str) -> ErrorLink {
    let mut frames = Vec::new();
    let mut link = ErrorLink::default();
    for line in traceback.lines() {
        if let Some(found) = regex!(r#"^\s*File "([^"]+)", line ([0-9]+)(?:, in (.+))?"#).captures(line) {
            let function = found.get(3).map_or("<module>", |name| name.as_str().trim());
            let location = format!("{}:{}", &found[1], &found[2]);
            frames.push(Frame { library: library(&found[1], function), function: function.to_owned(), location });
        } else if !line.is_empty() && !line.starts_with([' ', '\t']) && !line.starts_with("Traceback") {
            link = heading(line);
            // What follows a heading is the rest of its message.
            if !frames.is_empty() {
                break;
            }
        }
    }
    frames.reverse();
    ErrorLink { frames, ..link }
}

fn library(path: &str, function: &str) -> Option<String> {
    if let Some(package) = regex!(r"(?:site|dist)-packages[/\\]([^/\\.]+)").captures(path) {
        return Some(package[1].to_owned());
    }
    if path.starts_with("<frozen") || regex!(r"(?i)[/\\]python[0-9.]+[/\\]").is_match(path) {
        return Some("python".to_owned());
    }
    // Only compiled extensions print a function with its package.
    function.split_once('.').map(|(package, _)| package.to_owned())
}
