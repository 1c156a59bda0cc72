//! Reads a text with its escapes undone, and keeps the way back to where each part was written.
//!
//! Errors quote values as JSON, Python, C, SQL, URLs and HTML do, and often one inside another.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use regex::Regex;

/// How many layers of escapes are undone.
const MOST_ROUNDS: usize = 4;

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}",
        r"\\u\{[[:xdigit:]]{1,6}\}|\\u[[:xdigit:]]{4}|\\U[[:xdigit:]]{8}",
        r"\\x[[:xdigit:]]{2}|\\[0-3][0-7]{2}|%[[:xdigit:]]{2}",
        r##"\\[nrt"'\\/#]"##,
        r"&#[0-9]{1,7};|&#[xX][[:xdigit:]]{1,6};|&(?:amp|lt|gt|quot|apos);",
        r"\+|''",
    ];
    Regex::new(&forms.join("|")).expect("a valid constant")
});

pub(super) struct Reading<'a> {
    pub text: Cow<'a, str>,
    /// For each byte and for the end, where it was written. Empty for the original itself.
    origins: Vec<usize>,
}

/// The text as it stands, and after each round that changed it.
pub(super) fn readings(text: &str) -> impl Iterator<Item = Reading<'_>> {
    let original = Reading { text: text.into(), origins: Vec::new() };
    std::iter::successors(Some(original), Reading::unescaped).take(MOST_ROUNDS + 1)
}

impl Reading<'_> {
    pub fn in_original(&self, span: Range<usize>) -> Range<usize> {
        self.origin(span.start)..self.origin(span.end)
    }

    fn origin(&self, at: usize) -> usize {
        self.origins.get(at).copied().unwrap_or(at)
    }

    fn unescaped(&self) -> Option<Self> {
        let written = &*self.text;
        let mut text = String::new();
        let mut origins = Vec::new();
        let mut done = 0;
        while let Some(escape) = ESCAPE.find_at(written, done) {
            text.push_str(&written[done..escape.start()]);
            origins.extend((done..escape.start()).map(|at| self.origin(at)));
            let (character, length) =
                from_bytes(&written[escape.start()..]).unwrap_or((character_of(escape.as_str()), escape.len()));
            text.push(character);
            origins.resize(text.len(), self.origin(escape.start()));
            done = escape.start() + length;
        }
        if done == 0 {
            return None;
        }
        text.push_str(&written[done..]);
        origins.extend((done..=written.len()).map(|at| self.origin(at)));
        Some(Self { text: text.into(), origins })
    }
}

/// The character that the escaped bytes at the start spell in UTF-8, or else in Latin-1, and their length.
fn from_bytes(text: &str) -> Option<(char, usize)> {
    let (first, first_length) = byte_at_start(text)?;
    let mut bytes = vec![first];
    let mut length = first_length;
    while bytes.len() < first.leading_ones() as usize
        && let Some((byte, more)) = byte_at_start(&text[length..])
    {
        bytes.push(byte);
        length += more;
    }
    let in_utf8 = str::from_utf8(&bytes).ok().and_then(|text| text.chars().next());
    Some(in_utf8.map_or((first.into(), first_length), |character| (character, length)))
}

fn byte_at_start(text: &str) -> Option<(u8, usize)> {
    let (digits, radix) = match text.as_bytes() {
        [b'%', ..] => (1..3, 16),
        [b'\\', b'x', ..] => (2..4, 16),
        [b'\\', ..] => (1..4, 8),
        _ => return None,
    };
    Some((u8::from_str_radix(text.get(digits.clone())?, radix).ok()?, digits.end))
}

fn character_of(escape: &str) -> char {
    match escape {
        "+" => ' ',
        r"\n" => '\n',
        r"\r" => '\r',
        r"\t" => '\t',
        r"\\" => '\\',
        r"\/" => '/',
        r"\#" => '#',
        r#"\""# | "&quot;" => '"',
        r"\'" | "''" | "&apos;" => '\'',
        "&amp;" => '&',
        "&lt;" => '<',
        "&gt;" => '>',
        _ => from_number(escape).unwrap_or(char::REPLACEMENT_CHARACTER),
    }
}

/// Of one code point, or of the two halves of a surrogate pair.
fn from_number(escape: &str) -> Option<char> {
    let is_decimal = escape.starts_with("&#") && !escape.contains(['x', 'X']);
    let radix = if is_decimal { 10 } else { 16 };
    let runs = escape.split(|character: char| !character.is_ascii_hexdigit());
    let numbers: Vec<u32> = runs.filter_map(|digits| u32::from_str_radix(digits, radix).ok()).collect();
    match numbers[..] {
        [high, low] => char::decode_utf16([high as u16, low as u16]).next()?.ok(),
        _ => char::from_u32(*numbers.first()?),
    }
}
