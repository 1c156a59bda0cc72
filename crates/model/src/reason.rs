use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// Why an operator acts. Never blank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct Reason(String);

impl Reason {
    const LONGEST: usize = 2000;

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Reason {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        if !text.chars().any(|c| c.is_alphanumeric() || c.is_ascii_graphic()) {
            return Err(Error::invalid("A reason is required. Say why, for whoever reads the history."));
        }
        if text.chars().count() > Self::LONGEST {
            return Err(Error::invalid(format!("The reason is over {} characters. Shorten it.", Self::LONGEST)));
        }
        Ok(Self(text.to_owned()))
    }
}

impl TryFrom<String> for Reason {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_must_show_something() {
        for blank in ["", "  \n\t", "\u{a0}", "\u{200b}"] {
            assert!(blank.parse::<Reason>().is_err(), "{blank:?}");
        }
        assert_eq!(" 修正済み\n".parse::<Reason>().unwrap().as_str(), "修正済み");
    }
}
