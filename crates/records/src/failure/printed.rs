//! The type and the message of an error that is stored as its runtime prints it.

use std::sync::LazyLock;

use regex::Regex;

use super::Failure;
use crate::constant;

/// `** (RuntimeError) message`, which may have several lines, and then the frames.
static ELIXIR: LazyLock<Regex> = LazyLock::new(|| constant(r"(?s)\A\*\* \(([^)\n]+)\) ?(.*?)(?:\n {4}\S|\s*\z)"));
/// The innermost frame, the message, and the type in brackets.
static RUBY: LazyLock<Regex> = LazyLock::new(|| constant(r"\A\S+:\d+:in [`'][^']+': (.*) \(([A-Z][\w:]*)\)\r?\n"));
static UNCAUGHT: LazyLock<Regex> = LazyLock::new(|| {
    constant(r#"\A(?:(?:PHP )?Fatal error: +Uncaught |Exception in thread "[^"]*" |Unhandled exception\. )"#)
});
/// What follows the last frame.
static PYTHON: LazyLock<Regex> = LazyLock::new(|| constant(r"(?s)\A.*\n  File [^\n]*\n(?: [^\n]*\n)*(\S.*)"));
/// Where the message ends: at the frames of PHP, of the JVM, .NET and Node, of Ruby or of Go, or at .NET's cause.
static END_OF_MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    constant(
        r"(?: in \S+:\d+)?\r?\nStack trace:|\r?\n\s+at |\r?\n\s*(?:from )?\S+:\d+:in [`']|\s+goroutine \d+ \[|\s+---> ",
    )
});
/// A type has a capital, which tells it from the first word of `timeout: no answer`.
static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    constant(r"(?s)\A((?:[\w.$\\+`]|::)*[A-Z](?:[\w.$\\+`]|::)*)(?: \[\w+\]| \([0-9][x0-9A-F]*\))?(?::\s(.*)|:?\s*\z)")
});

impl Failure {
    /// Text without frames has no stack, and text that starts with no type is all message.
    pub fn printed(text: &str) -> Self {
        let text = UNCAUGHT.find(text).map_or(text, |words| &text[words.end()..]);
        if let Some(found) = ELIXIR.captures(text) {
            return Self { error_type: found[1].to_owned(), message: found[2].to_owned(), stack: text.to_owned() };
        }
        if let Some(found) = RUBY.captures(text) {
            return Self { error_type: found[2].to_owned(), message: found[1].to_owned(), stack: text.to_owned() };
        }
        let of_python = text.contains("Traceback (most recent call last)").then(|| PYTHON.captures(text)?.get(1));
        let heading = of_python.flatten().map(|found| found.as_str());
        let heading = heading.or_else(|| Some(&text[..END_OF_MESSAGE.find(text)?.start()]));
        let stack = if heading.is_some() { text.to_owned() } else { String::new() };
        let heading = heading.unwrap_or(text).trim();
        let is_type =
            |name: &str| !stack.is_empty() || ["Error", "Exception", "::"].iter().any(|part| name.contains(part));
        match HEADING.captures(heading).filter(|found| is_type(&found[1])) {
            Some(found) => {
                let message = found.get(2).map_or("", |message| message.as_str());
                Self { error_type: found[1].to_owned(), message: message.to_owned(), stack }
            }
            None => Self { error_type: String::new(), message: heading.to_owned(), stack },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runtime_gives_its_type_and_its_message() {
        for (text, error_type, message) in [
            ("** (KeyError) no sku\n    (shop 0.1.0) lib/a.ex:9: A.run/1", "KeyError", "no sku"),
            (
                "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n    f()\nKeyError: 'a'\n",
                "KeyError",
                "'a'",
            ),
            ("App\\NoCard: for 7 in /app/Pay.php:41\nStack trace:\n#0 {main}", "App\\NoCard", "for 7"),
            ("Error [ERR_X]: two\nlines\n    at f (/a.js:1:1)", "Error", "two\nlines"),
            ("System.Exception: outer ---> System.IO.IOException: inner\r\n   at A.B()", "System.Exception", "outer"),
            ("java.lang.NullPointerException\n\tat A.b(A.java:1)", "java.lang.NullPointerException", ""),
            ("a.rb:1:in 'f': no sku (KeyError)\n\tfrom a.rb:2:in 'g'", "KeyError", "no sku"),
            ("PHP Fatal error:  Uncaught TypeError: no in /a.php:1\nStack trace:\n#0 {main}", "TypeError", "no"),
            ("Net::ReadTimeout: slow", "Net::ReadTimeout", "slow"),
            ("Note: nothing was thrown", "", "Note: nothing was thrown"),
        ] {
            let failure = Failure::printed(text);
            assert_eq!((&*failure.error_type, &*failure.message), (error_type, message), "{text}");
            assert_eq!(failure.stack.is_empty(), !text.contains('\n'), "{text}");
        }
    }
}
