//! Numbers and lengths of time, worded the same in the page and the terminal.

/// `12418` as `12,418`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

pub fn plural(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub fn bytes(size: u64) -> String {
    match size {
        ..1000 => format!("{size} B"),
        1000..1_000_000 => format!("{:.1} KB", size as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", size as f64 / 1e6),
        _ => format!("{:.1} GB", size as f64 / 1e9),
    }
}

/// The two largest units, such as `4 min 2 s`.
pub fn duration(seconds: i64) -> String {
    let two = |large: i64, large_unit: &str, small: i64, small_unit: &str| match seconds % large / small {
        0 => format!("{} {large_unit}", seconds / large),
        rest => format!("{} {large_unit} {rest} {small_unit}", seconds / large),
    };
    match seconds {
        ..60 => format!("{} s", seconds.max(0)),
        60..3600 => two(60, "min", 1, "s"),
        3600..86_400 => two(3600, "h", 60, "min"),
        _ => two(86_400, "d", 3600, "h"),
    }
}

/// At most `most` characters, with an ellipsis where the text was cut.
pub fn shortened(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.to_owned(), |(cut, _)| format!("{}…", &text[..cut]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_grouped_in_threes() {
        assert_eq!([0, 999, 1000, 1_002_030].map(count), ["0", "999", "1,000", "1,002,030"]);
    }

    #[test]
    fn durations_show_two_units_at_most() {
        assert_eq!([59, 242, 3600, 90_061].map(duration), ["59 s", "4 min 2 s", "1 h", "1 d 1 h"]);
    }
}
