//! CSV in which users' text stays text.

use dlqx_model::{Error, Result};

pub fn write<const N: usize>(
    headings: Option<[&str; N]>,
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<String> {
    let failed = |error: &dyn std::fmt::Display| Error::unavailable(format!("Cannot write CSV: {error}."));
    let mut writer = csv::Writer::from_writer(Vec::new());
    let rows = rows.into_iter().map(|row| row.map(defused));
    for row in headings.map(|headings| headings.map(str::to_owned)).into_iter().chain(rows) {
        writer.write_record(row).map_err(|error| failed(&error))?;
    }
    String::from_utf8(writer.into_inner().map_err(|error| failed(&error))?).map_err(|error| failed(&error))
}

/// A spreadsheet runs a cell that starts with one of these as a formula, quoted or not.
fn defused(cell: String) -> String {
    let is_formula = cell.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']);
    if is_formula { format!("'{cell}") } else { cell }
}
