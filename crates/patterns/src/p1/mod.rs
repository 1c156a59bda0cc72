//! The first version of the rules. Its ids are in links, scripts and journals, so what it gives must never change.

mod message;

use dlqx_model::{Class, ErrorLink, WITHOUT_ERROR};

use crate::{
    ErrorText, PatternId, Rules, Ruling,
    class::{classify, fault_in},
    codes::Codes,
    id::Version,
    regex,
    scrub::plain,
    site, stack,
};

impl Rules {
    pub fn p1_id(&self, error: ErrorText, ruling: &Ruling) -> PatternId {
        let text = plain(error.message);
        let printed = plain(error.stack);
        let chain = self.with_owners(stack::parse_as_p1(ErrorText { message: &text, stack: &printed, ..error }));
        let functions = site::functions(&chain);
        let chain = site::down_to_timeout(&chain);
        let codes = Codes::find(chain, &printed, statuses);
        let has_no_error = error.error_type.starts_with(WITHOUT_ERROR);
        let class = match ruling.class {
            Some((class, _)) => class,
            None if has_no_error => Class::Unknown,
            None => classify(chain, &codes, message::template).class,
        };
        let mut grounds = match ruling.group {
            Some(name) => vec![name.to_owned()],
            None if has_no_error => vec![error.error_type.to_owned(), text],
            None => grounds(chain, &functions, &codes),
        };
        grounds.extend(ruling.split.clone());
        PatternId::of(Version::P1, class, grounds.iter())
    }
}

fn grounds(chain: &[ErrorLink], functions: &[String], codes: &Codes) -> Vec<String> {
    let root = &chain[chain.len() - 1].message;
    let mut grounds = vec![site::types(chain), codes.to_string()];
    if functions.is_empty() {
        grounds.push(message::words(root));
    } else {
        grounds.push(message::lead(root));
        grounds.extend(fault_in(&message::template(root)).map(|(name, ..)| name.to_owned()));
        grounds.push(functions.join(" ← "));
    }
    grounds
}

fn statuses(text: &str) -> Vec<u16> {
    let status = regex!(
        r#"(?xi-u)
              \b(?:status(?:[\ _]?code)?|http(?:/[0-9.]+)?(?:\ error)?|response\ code|error\ code|answered|returned|success|responded(?:\ with)?)
                ["']?[\ :=(\[]{1,3}([45][0-9]{2})\b
            | \b([45][0-9]{2})[\ :(]{1,2}(?:(?:client|server)\ error|bad\ (?:request|gateway)|unauthori[sz]ed|forbidden
                |not\ found|conflict|gone|unprocessable|too\ many|internal\ server|service\ unavailable
                |gateway\ ?time|request\ time|payload\ too)
            "#
    );
    status.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2))?.as_str().parse().ok()).collect()
}
