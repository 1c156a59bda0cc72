//! The parts of a URL that several connectors read.

use dlqx_model::{Error, Result};
use url::Url;

/// Safe to show and to journal: without the login and the query, which may hold a token.
pub fn public(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}{}", url.scheme(), url.host_str().unwrap_or_default(), url.path())
}

pub fn decoded(part_of_url: &str) -> String {
    percent_encoding::percent_decode_str(part_of_url).decode_utf8_lossy().into_owned()
}

pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

pub fn check_destination_is_web(url: &Url) -> Result<()> {
    if is_web(url) { Ok(()) } else { Err(Error::invalid("A destination's URL must start with http:// or https://.")) }
}

/// Whether it is a web address whose path is an AWS account number and a name.
pub fn is_sqs_queue(url: &Url) -> bool {
    let is_account = |part: &str| part.len() == 12 && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<_> = url.path().split('/').collect();
    is_web(url) && matches!(parts[..], ["", account, _] if is_account(account))
}

/// One URL for each queue or stream that this one names.
pub fn one_for_each_name(url: &Url) -> Vec<Url> {
    let is_name = |(key, _): &(String, String)| key == "queue" || key == "stream";
    let (names, others): (Vec<_>, Vec<_>) = url.query_pairs().into_owned().partition(is_name);
    let mut urls = Vec::new();
    for name in &names {
        let mut one = url.clone();
        one.query_pairs_mut().clear().extend_pairs([name]).extend_pairs(&others);
        if !urls.contains(&one) {
            urls.push(one);
        }
    }
    if names.len() > 1 { urls } else { vec![url.clone()] }
}

/// Names a broker's queue or stream whatever the login or the spelling, so that it has one journal and one archive.
///
/// Users' journals are filed under a hash of this, so it must never change for a URL that has been released.
pub fn place_of(url: &Url) -> String {
    let name = url.query_pairs().find(|(key, _)| key == "queue" || key == "stream").map(|(_, name)| name);
    let host = url.host_str().unwrap_or_default().to_lowercase();
    let host = if matches!(&*host, "127.0.0.1" | "[::1]") { "localhost" } else { &host };
    let port = url.port().filter(|port| !matches!(port, 5671 | 5672 | 9092)).unwrap_or_default();
    format!("{host} {port} {} {}", decoded(url.path()).trim_matches('/'), name.unwrap_or_default())
}
