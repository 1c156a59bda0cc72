//! Elixir prints `** (Type) message`, and then each frame with its application.

use dlqx_model::{ErrorLink, Frame};
use regex::Regex;

use crate::regex;

fn frame_line() -> &'static Regex {
    regex!(r"(?m)^\s*(?:\((\w+)(?: [^)]*)?\) )?(\S+\.(?:exs?|erl)(?::[0-9]+)?): (?:anonymous fn\S* in )?([^\s(]+)")
}

pub fn is_stacktrace(stack: &str) -> bool {
    stack.starts_with("** (") || (stack.contains(".ex") && frame_line().is_match(stack))
}

/// An exit's reason is its cause.
pub fn parse(stack: &str) -> Vec<ErrorLink> {
    let starts =
        Vec::from_iter(regex!(r"(?m)^ *\*\* \(").find_iter(stack).map(|found| found.start()).filter(|at| *at > 0));
    let ends = starts.iter().copied().chain([stack.len()]);
    [0].into_iter().chain(starts.iter().copied()).zip(ends).map(|(start, end)| parse_one(&stack[start..end])).collect()
}

fn parse_one(stack: &str) -> ErrorLink {
    let libraries = regex!(
        r"^(?:elixir|stdlib|kernel|erts|logger|ssl|oban|broadway|gen_stage|ecto|db_connection|postgrex|myxql|redix|jason|decimal|req|finch|mint|tesla|httpoison|hackney|nimble|ex_aws|phoenix|plug|telemetry)(?:_|$)"
    );
    let frame = |found: regex::Captures| {
        let application = found.get(1).map(|name| name.as_str()).filter(|name| libraries.is_match(name));
        Frame { function: found[3].to_owned(), location: found[2].to_owned(), library: application.map(Into::into) }
    };
    let heading = regex!(r"\A *\*\* \(([^)\n]+)\) ?(.*)").captures(stack);
    let part = |index: usize| heading.as_ref().map(|found| found[index].trim_end().to_owned()).unwrap_or_default();
    ErrorLink { error_type: part(1), message: part(2), frames: frame_line().captures_iter(stack).map(frame).collect() }
}
