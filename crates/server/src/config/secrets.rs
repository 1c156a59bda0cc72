//! An error may quote the line or the URL that it is about, and those may hold a password.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

static IN_URL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(\w+:/+[^:/\s]*:)\S+@([^\s"']*)"#).expect("it is valid"));
static AS_KEY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)((?:pass\w*|secret|authorization)"?\s*=\s*)("[^"\n]*"?|'[^'\n]*'?)"#).expect("it is valid")
});

pub fn without_passwords(message: &str) -> String {
    let shown = IN_URL.replace_all(message, "${1}••••@${2}");
    let mut shown = AS_KEY.replace_all(&shown, "${1}••••").into_owned();
    // With its password hidden, such a URL would look right.
    let is_broken = |url: &str| !url.contains("${") && Url::parse(url).is_err();
    if IN_URL.find_iter(message).any(|url| is_broken(url.as_str())) {
        shown.push_str("\nIn a password, write / ? # as %2F %3F %23.");
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hint_comes_only_with_a_url_that_is_broken() {
        assert!(without_passwords("url = 'amqp://me:a/b@host'").contains("%2F"));
        assert_eq!(without_passwords("url = 'amqp://me:ab@host'"), "url = 'amqp://me:••••@host'");
        assert_eq!(without_passwords("'amqp://me:${PW}@host:${PORT}'"), "'amqp://me:••••@host:${PORT}'");
    }
}
