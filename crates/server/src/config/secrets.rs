//! An error may quote the line or the URL that it is about, and those may hold a password.

use std::sync::LazyLock;

use regex::Regex;

static IN_URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\w:/+[^:/\s]*:)\S+@").expect("it is valid"));
static AS_KEY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)((?:pass\w*|secret|authorization)"?\s*=\s*)("[^"\n]*"?|'[^'\n]*'?)"#).expect("it is valid")
});

pub fn without_passwords(message: &str) -> String {
    let shown = IN_URL.replace_all(message, "${1}••••@");
    let is_bad_url = shown != message && ["invalid", "not an archive"].iter().any(|words| message.contains(words));
    let hint = if is_bad_url { "\nCheck the URL's scheme. In a password, write / ? # as %2F %3F %23." } else { "" };
    format!("{}{hint}", AS_KEY.replace_all(&shown, "${1}••••"))
}
