//! .NET prints the headings from the outermost error in, and then the frames from the innermost error out.

use dlqx_model::ErrorLink;

use super::{frames, heading};
use crate::regex;

pub fn has_inner_errors(stack: &str) -> bool {
    stack.contains(" ---> ")
}

pub fn parse(stack: &str) -> Vec<ErrorLink> {
    // An aggregate's first error stands for all of them.
    let stack = regex!(r"---> \(Inner Exception #[1-9]").split(stack).next().unwrap_or(stack);
    let first_line = |text: &str| heading(text.lines().next().unwrap_or_default());
    let mut chain: Vec<_> = stack.split(" ---> ").map(first_line).collect();
    for (link, part) in chain.iter_mut().rev().zip(stack.split("--- End of inner exception stack trace ---")) {
        let mut lines = part.lines().peekable();
        while let Some(line) = lines.next() {
            link.frames.extend(frames::parse(line, &mut lines));
        }
    }
    chain
}
