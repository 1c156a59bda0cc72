//! CSV in which users' text stays text.

use std::sync::LazyLock;

use dlqx_model::{Error, Result};
use regex::Regex;

static NEGATIVE_NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\A-[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?\z").expect("a valid constant"));
/// A spreadsheet runs a cell that starts like this, quoted or not.
static FORMULA: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\A *[=+\-@\t\r\n]").expect("a valid constant"));

pub fn write<const N: usize>(
    headings: Option<[&str; N]>,
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<String> {
    let failed = |error: &dyn std::fmt::Display| Error::unavailable(format!("Cannot write CSV: {error}."));
    // In many locales a spreadsheet splits at semicolons. The writer quotes a cell that holds its comment character.
    let mut writer = csv::WriterBuilder::new().comment(Some(b';')).from_writer(Vec::new());
    let rows = rows.into_iter().map(|row| row.map(defused));
    for row in headings.map(|headings| headings.map(str::to_owned)).into_iter().chain(rows) {
        writer.write_record(row).map_err(|error| failed(&error))?;
    }
    String::from_utf8(writer.into_inner().map_err(|error| failed(&error))?).map_err(|error| failed(&error))
}

fn defused(cell: String) -> String {
    if FORMULA.is_match(&cell) && !NEGATIVE_NUMBER.is_match(&cell) { format!("'{cell}") } else { cell }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_is_defused_wherever_a_cell_could_begin_and_a_number_is_left_alone() {
        let cells = ["x;=SUM(1+1)", "-5", "-1.5e3", "-5+cmd", " =1", "plain"].map(str::to_owned);
        assert_eq!(write(None, [cells]).unwrap(), "\"x;=SUM(1+1)\",-5,-1.5e3,'-5+cmd,' =1,plain\n");
    }
}
