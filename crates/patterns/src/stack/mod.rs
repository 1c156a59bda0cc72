//! Reads a printed stack into a chain of errors with their frames.

mod frames;
mod python;

use dlqx_model::{ErrorLink, Frame};

use crate::{ErrorText, regex};

/// The error, then its causes down to the root. Never empty.
pub fn parse_errors(error: ErrorText) -> Vec<ErrorLink> {
    let mut chain =
        if python::is_traceback(error.stack) { python::parse(error.stack) } else { parse_error_first(error.stack) };
    // The record's own fields say more reliably than the printed heading what the outer error is.
    let outer = &mut chain[0];
    if !error.error_type.is_empty() {
        outer.error_type = error.error_type.to_owned();
    }
    if !error.message.is_empty() {
        outer.message = error.message.to_owned();
    }
    chain
}

/// The innermost application frame of the deepest cause that has one.
pub fn application_frame(chain: &[ErrorLink]) -> Option<&Frame> {
    application_frames(chain).next()
}

pub(crate) fn application_frames(chain: &[ErrorLink]) -> impl Iterator<Item = &Frame> {
    chain.iter().rev().flat_map(|link| &link.frames).filter(|frame| frame.library.is_none())
}

/// Every runtime but Python prints the error, then its frames from the innermost, then its causes.
fn parse_error_first(stack: &str) -> Vec<ErrorLink> {
    let mut chain = Vec::new();
    let mut link = ErrorLink::default();
    let mut lines = stack.lines().peekable();
    let mut at_start = true;
    while let Some(line) = lines.next() {
        if let Some(cause) = regex!(r"^\s*(?:Caused by:|\[cause\]:) (.*)").captures(line) {
            chain.push(std::mem::replace(&mut link, heading(&cause[1])));
        } else if let Some(frame) = frames::parse(line, &mut lines) {
            link.frames.push(frame);
        } else if at_start {
            link = heading(line);
        }
        at_start &= line.trim().is_empty();
    }
    chain.push(link);
    chain
}

/// Splits `Type: message`. A line that starts with no type is all message.
fn heading(line: &str) -> ErrorLink {
    let line = line.trim();
    let (error_type, message) =
        match regex!(r"^([A-Za-z_][A-Za-z0-9_.$]*)(?: \[[A-Z_0-9]+\])?(?:: ?(.*))?$").captures(line) {
            Some(found) => (found[1].to_owned(), found.get(2).map_or("", |message| message.as_str())),
            None => (String::new(), line),
        };
    ErrorLink { error_type, message: message.to_owned(), frames: Vec::new() }
}
