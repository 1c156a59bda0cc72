//! Reads a printed stack into a chain of errors with their frames.

mod dotnet;
mod elixir;
mod frames;
mod php;
mod python;

use dlqx_model::{ErrorLink, Frame};

use crate::{ErrorText, regex};

const LAMBDA_GO: &str = "github.com/aws/aws-lambda-go";

/// The error, then its causes down to the root. Never empty.
pub(crate) fn parse(error: ErrorText) -> Vec<ErrorLink> {
    if error.stack.is_empty() && error.message.contains('\n') {
        // Some workers store the whole printed error as its message.
        let chain = parse(ErrorText { message: "", stack: error.message, ..error });
        if chain.len() > 1 || !chain[0].frames.is_empty() {
            return chain;
        }
    }
    let mut chain = match error.stack {
        stack if php::is_trace(stack) => with_own_fields(php::parse(stack), error),
        stack if elixir::is_stacktrace(stack) => with_own_fields(elixir::parse(stack), error),
        _ => parse_as_p1(error),
    };
    // Lambda prints its Go runtime's frames without the module cache's path.
    let frames = chain.iter_mut().flat_map(|link| &mut link.frames);
    for frame in frames.filter(|frame| frame.location.starts_with(LAMBDA_GO)) {
        frame.library = Some(LAMBDA_GO.to_owned());
    }
    chain
}

/// `p1` ids depend on all that this reads.
pub(crate) fn parse_as_p1(error: ErrorText) -> Vec<ErrorLink> {
    let chain = match error.stack {
        stack if python::is_traceback(stack) => python::parse(stack),
        stack if dotnet::has_inner_errors(stack) => dotnet::parse(stack),
        stack => parse_error_first(stack),
    };
    with_own_fields(chain, error)
}

fn with_own_fields(mut chain: Vec<ErrorLink>, error: ErrorText) -> Vec<ErrorLink> {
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

/// Most runtimes print the error, then its frames from the innermost, then its causes.
fn parse_error_first(stack: &str) -> Vec<ErrorLink> {
    let mut chain = Vec::new();
    let mut link = ErrorLink::default();
    let mut lines = stack.lines().peekable();
    let mut at_start = true;
    while let Some(line) = lines.next() {
        let has_frames = !link.frames.is_empty();
        if let Some(cause) = regex!(r"^\s*(?:Caused by:|\[cause\]:|\[errors\]: \[$) ?(.*)").captures(line) {
            let mut texts = vec![cause.get(1).map_or("", |text| text.as_str())];
            // Rust lists its causes on the lines below, and Node an aggregate's errors.
            while texts[0].is_empty()
                && let Some(next) =
                    lines.next_if(|next| next.starts_with("  ") && !next.trim_start().starts_with("at "))
            {
                texts.push(next.trim().trim_start_matches(|c: char| c.is_ascii_digit()).trim_start_matches(": "));
            }
            for text in texts.iter().filter(|text| !text.is_empty()) {
                chain.push(std::mem::replace(&mut link, heading(text)));
            }
        } else if let Some(found) =
            regex!(r"^(\S+:[0-9]+:in [`'][^']+'): (.*?)(?: \(([A-Z][A-Za-z0-9_:]*)\))?$").captures(line)
        {
            // Ruby puts each error's message and type behind its innermost frame.
            let frames = Vec::from_iter(frames::parse(&found[1], &mut lines));
            let next = ErrorLink {
                error_type: found.get(3).map_or("", |name| name.as_str()).into(),
                message: found[2].into(),
                frames,
            };
            let ended = std::mem::replace(&mut link, next);
            if has_frames {
                chain.push(ended);
            }
        } else if line.starts_with("\tSuppressed: ") {
            while lines.next_if(|next| next.starts_with("\t\t") || next.starts_with("\tCaused by")).is_some() {}
        } else if has_frames && line.starts_with("goroutine ") {
            // The others were only running at the time.
            break;
        } else if let Some(frame) = frames::parse(line, &mut lines) {
            // Above a panic are only the handlers that caught it.
            if matches!(frame.function.as_str(), "panic" | "runtime.gopanic") {
                link.frames.clear();
            }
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
        match regex!(r"^([A-Za-z_](?:[A-Za-z0-9_.$`+]|::)*)(?: \[[A-Z_0-9]+\]| \([0-9][x0-9A-F]*\))?(?:: ?(.*))?$")
            .captures(line)
        {
            Some(found) => (found[1].to_owned(), found.get(2).map_or("", |message| message.as_str())),
            None => (String::new(), line),
        };
    ErrorLink { error_type, message: message.to_owned(), frames: Vec::new() }
}
