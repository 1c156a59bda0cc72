//! A list of task ids, as it stands in a file or a ticket.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, format::count};

const MOST: usize = 10_000;
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// Those of a filter's ids that select no task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MissingIds {
    /// No task that could be read in the range has them.
    pub not_in_range: Vec<String>,
    /// Their tasks fail another step of the filter.
    pub filtered_out: Vec<String>,
}

/// One a line, or all on one line with commas or spaces between. Bullets and quotes around them are left out.
pub fn parse(text: &str) -> Result<Vec<String>> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let is_one_quoted = text.starts_with(QUOTES) && text.matches(QUOTES).count() == 2 && text.ends_with(QUOTES);
    let parts: Vec<_> = if is_one_quoted || text.contains(['\n', '\r']) {
        text.split(['\n', '\r']).map(without_bullet).collect()
    } else {
        without_bullet(text).split(|c: char| c.is_whitespace() || matches!(c, ',' | ';')).collect()
    };
    let ids = parts.into_iter().map(|part| part.trim().trim_end_matches([',', ';']).trim_matches(QUOTES));
    let mut seen = HashSet::new();
    let ids: Vec<_> = ids.filter(|id| !id.is_empty() && seen.insert(*id)).map(Into::into).collect();
    check(&ids).map(|()| ids)
}

pub fn check(ids: &[String]) -> Result<()> {
    match ids.len() {
        0 => Err(Error::invalid("The list has no id in it. Write one a line.")),
        1..=MOST => Ok(()),
        _ => Err(Error::invalid(format!("A list has {} ids at most. Split it.", count(MOST as u64)))),
    }
}

fn without_bullet(line: &str) -> &str {
    let is_numbering = |mark: &str| mark.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok());
    match line.trim_start().split_once(char::is_whitespace) {
        Some((mark, rest)) if matches!(mark, "-" | "*" | "•") || is_numbering(mark) => rest,
        _ => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_reads_the_same_however_it_was_typed() {
        let lists = [
            "t-1\nt-2\n",
            "\u{feff}t-1 \r\n\r\n\tt-2\r\nt-1",
            "t-1\rt-2",
            "- t-1\n* `t-2`",
            "1. t-1\n2) t-2",
            "\"t-1\",\n\"t-2\"",
            "t-1, t-2",
            "'t-1';'t-2'",
        ];
        for list in lists {
            assert_eq!(parse(list).unwrap(), ["t-1", "t-2"], "{list:?}");
        }
    }

    #[test]
    fn an_id_keeps_its_spaces_and_commas_on_a_line_of_its_own_or_in_quotes() {
        assert_eq!(parse("a b,c\n-5").unwrap(), ["a b,c", "-5"]);
        assert_eq!(parse("\"a b,c\"\n").unwrap(), ["a b,c"]);
    }

    #[test]
    fn an_empty_list_is_refused_and_does_not_mean_every_task() {
        assert!(parse(" \n\n").unwrap_err().message.contains("no id"));
    }
}
