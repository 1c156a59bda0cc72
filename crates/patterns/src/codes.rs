//! HTTP statuses and errno names: the numbers in an error that are its identity and not its values.

use std::{collections::BTreeSet, fmt};

use dlqx_model::ErrorLink;

use crate::regex;

#[derive(Debug, Default)]
pub struct Codes {
    pub statuses: BTreeSet<u16>,
    pub errnos: BTreeSet<String>,
}

impl Codes {
    pub fn find(chain: &[ErrorLink], stack: &str) -> Self {
        let status = regex!(
            r#"(?xi-u)
              \b(?:status(?:[\ _]?code)?|http(?:/[0-9.]+)?(?:\ error)?|response\ code|error\ code|answered|returned|success|responded(?:\ with)?)
                ["']?[\ :=(\[]{1,3}([45][0-9]{2})\b
            | \b([45][0-9]{2})[\ :(]{1,2}(?:(?:client|server)\ error|bad\ (?:request|gateway)|unauthori[sz]ed|forbidden
                |not\ found|conflict|gone|unprocessable|too\ many|internal\ server|service\ unavailable
                |gateway\ ?time|request\ time|payload\ too)
            "#
        );
        let errno = regex!(
            r"(?-u)\b(E(?:CONN[A-Z]+|TIMEDOUT|PIPE|NOENT|ACCES|PERM|EXIST|NOTFOUND|AI_AGAIN|AGAIN|BUSY|MFILE|NOSPC|(?:HOST|NET)UNREACH|INVAL|ISDIR|NOTDIR)|Errno -?[0-9]+|os error [0-9]+)\b"
        );
        // Node prints an error's `status` and `code` as properties below its frames.
        let properties =
            regex!(r"(?m)^ {2,4}(?:status|statusCode|code): .*$").find_iter(stack).map(|line| line.as_str());

        let mut codes = Self::default();
        for text in chain.iter().map(|link| link.message.as_str()).chain(properties) {
            let numbers = status.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2)));
            codes.statuses.extend(numbers.filter_map(|number| number.as_str().parse::<u16>().ok()));
            codes.errnos.extend(errno.find_iter(text).map(|name| name.as_str().to_owned()));
        }
        codes
    }
}

impl fmt::Display for Codes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let statuses = self.statuses.iter().map(|status| format!("HTTP {status}"));
        f.write_str(&statuses.chain(self.errnos.iter().cloned()).collect::<Vec<_>>().join(", "))
    }
}
