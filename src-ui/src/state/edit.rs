//! A text box reports every line break as `\n`, so those that were stored otherwise are put back.

/// Each line of `edited` ends as it did in `stored`; a new line, as the one in its place.
pub fn with_line_breaks_of(stored: &str, edited: &str) -> String {
    let mut lines = Vec::new();
    let mut rest = stored;
    while let Some(at) = rest.find(['\r', '\n']) {
        let end = at + if rest[at..].starts_with("\r\n") { 2 } else { 1 };
        lines.push((&rest[..at], &rest[at..end]));
        rest = &rest[end..];
    }
    let mut next = 0;
    let restore = |piece: &str| {
        let Some(line) = piece.strip_suffix('\n') else { return piece.to_owned() };
        let found = lines[next..].iter().position(|(stored, _)| *stored == line);
        let ending = lines.get(next + found.unwrap_or(0)).or(lines.last()).map_or("\n", |(_, ending)| ending);
        next += found.map_or(0, |skipped| skipped + 1);
        format!("{line}{ending}")
    };
    edited.split_inclusive('\n').map(restore).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_breaks_survive_an_edit_of_other_text() {
        let stored = "{\r\n\"a\": 1,\n\"b\": 1.10,\r\"c\": 3\r\n}";
        assert_eq!(with_line_breaks_of(stored, "{\n\"a\": 1,\n\"b\": 1.10,\n\"c\": 3\n}"), stored);
        assert_eq!(with_line_breaks_of(stored, "{\n\"a\": 2,\n\"b\": 1.10,\n\"c\": 3\n}"), stored.replace("1,", "2,"));
    }
}
