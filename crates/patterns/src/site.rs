//! Which errors of a chain and which of its frames tell one cause from another.

use std::collections::BTreeSet;

use dlqx_model::ErrorLink;

use crate::{regex, stack::application_frames};

/// A timeout cancels its work, and how that then fails depends on the moment.
pub fn down_to_timeout(chain: &[ErrorLink]) -> &[ErrorLink] {
    let cancels = |pair: &[ErrorLink]| pair[0].error_type.contains("Timeout") && pair[1].error_type.contains("Cancel");
    chain.windows(2).position(cancels).map_or(chain, |at| &chain[..=at])
}

/// A wrapper that is added at each level of a recursion, or at each retry, counts once.
pub fn types(chain: &[ErrorLink]) -> String {
    let mut types: Vec<_> = chain.iter().map(|link| link.error_type.as_str()).filter(|name| !name.is_empty()).collect();
    types.dedup();
    types.join(" ← ")
}

/// Whether the runtime itself stopped at a line of the application. That line is then the cause, whoever called it.
pub fn is_own_bug(chain: &[ErrorLink]) -> bool {
    let of_runtime = regex!(
        r"(?x-u) (?:^|[.:]) (?:Type|Attribute|Key|Index|Name|UnboundLocal|ZeroDivision|Reference|NoMethod|DivisionByZero|Arithmetic)Error$
        | (?:NullPointer|NullReference|ClassCast|InvalidCast|Arithmetic|DivideByZero|IndexOutOf(?:Bounds|Range))Exception$"
    );
    let wording = regex!(
        r"runtime error: |nil map|interface conversion|Call to a member function|Undefined (?:array key|index|property|variable)|offset on value of|Attempt to read property"
    );
    let root = &chain[chain.len() - 1];
    // Go's runtime has frames of its own above a panic.
    let innermost =
        root.frames.iter().find(|frame| frame.function != "panic" && !frame.function.starts_with("runtime."));
    (of_runtime.is_match(&root.error_type) || wording.is_match(&root.message))
        && innermost.is_some_and(|frame| frame.library.is_none())
}

/// Where the application failed: its two innermost functions, since the first may be a shared helper.
pub fn functions(chain: &[ErrorLink]) -> Vec<String> {
    let mut functions: Vec<_> = application_frames(chain).map(|frame| stable_name(&frame.function)).collect();
    // Comprehensions and callbacks come and go with the runtime's version, and say nothing.
    if functions.iter().any(|name| !name.starts_with('<') || name.contains("::")) {
        functions.retain(|name| !name.starts_with('<') || name.contains("::"));
    }
    // A stack overflows at any point of its cycle, so the cycle is what identifies it.
    if chain.iter().any(is_overflow) {
        let repeats = |name: &&String| functions.iter().filter(|other| other == name).nth(2).is_some();
        let cycle: BTreeSet<_> = functions.iter().take(64).filter(repeats).cloned().collect();
        if !cycle.is_empty() {
            return cycle.into_iter().collect();
        }
    }
    // Recursion of any depth counts once.
    functions.dedup();
    functions.truncate(2);
    functions
}

fn is_overflow(link: &ErrorLink) -> bool {
    let overflow = regex!(r"StackOverflow|RecursionError|SystemStackError|call stack size|stack overflow");
    overflow.is_match(&link.error_type) || overflow.is_match(&link.message)
}

/// Without the counters and hashes that compilers add to lambdas, proxies and symbols.
fn stable_name(function: &str) -> String {
    regex!(r"[$_]+[0-9]+|::h0000$|\[0000\]|/0x0000|^Object\.|\.(?:func|gowrap)[0-9.]+|^(?:block|rescue|ensure) (?:\([0-9]+ levels\) )?in |::\{\{closure\}\}").replace_all(function, "").into_owned()
}
