//! A statement and its parameters.

/// Athena's limits, which every engine is held to, so that tests on Trino mean something.
pub(super) const LONGEST_STATEMENT: usize = 262_144;
const LONGEST_PARAMETER: usize = 1024;

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Statement {
    pub text: String,
    pub parameters: Parameters,
}

/// Each is a quoted string, since both engines read a parameter as SQL.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Parameters(Vec<String>);

impl Parameters {
    pub fn as_slice(&self) -> &[String] {
        &self.0
    }

    /// Returns the SQL that stands for the text. Calls must come in the order of the statement.
    pub fn add(&mut self, text: &str) -> String {
        let characters = Vec::from_iter(text.chars());
        // A character may take four bytes, or be a quote that is doubled.
        let pieces = characters.chunks(LONGEST_PARAMETER / 4 - 1).map(|piece| quoted(&String::from_iter(piece)));
        let before = self.0.len();
        self.0.extend(pieces);
        match self.0.len() - before {
            0 => "''".to_owned(),
            1 => "?".to_owned(),
            several => format!("({})", vec!["?"; several].join(" || ")),
        }
    }
}

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
