//! Which patterns are probably one, and the template that they share.

use std::collections::HashMap;

use dlqx_model::{Class, Outline};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::{
    Shape,
    message::{vocabulary, words::is_quoted},
    regex,
};

/// How many words a gap in a template stands for at most.
pub(crate) const LONGEST_GAP: usize = 3;
const MOST_GAPS: usize = 2;
/// Two patterns that differ in a word are mostly two causes. So many make it likely that the word is a name.
const CONVINCING: usize = 3;

/// What all the outlines fit. Nothing if they have too little in common for it to be safe.
pub fn shared_template<'a>(mut outlines: impl Iterator<Item = &'a Outline>) -> Option<Outline> {
    let first = outlines.next()?.clone();
    outlines.try_fold(first, |template, outline| Some(compare(&template, outline)?.template))
}

/// The groups of two or more that differ only in names, or in who called the failing function. Each holds indices, in order.
pub fn lookalikes(outlines: &[&Outline]) -> Vec<Vec<usize>> {
    let mut by_context: HashMap<_, Vec<(Outline, Vec<usize>)>> = HashMap::new();
    for (index, outline) in outlines.iter().copied().enumerate() {
        let context = (outline.class, &outline.types, &outline.codes, outline.functions.first());
        let groups = by_context.entry(context).or_default();
        let widened = |template: &Outline| Some(compare(template, outline).filter(Comparison::is_likely_one)?.template);
        match groups.iter().enumerate().find_map(|(at, (template, _))| Some((at, widened(template)?))) {
            Some((at, template)) => {
                groups[at].0 = template;
                groups[at].1.push(index);
            }
            None => groups.push((outline.clone(), vec![index])),
        }
    }
    let is_likely = |(template, members): &(Outline, Vec<usize>)| {
        members.len() >= CONVINCING || (members.len() == 2 && is_likely_of_two(template))
    };
    let groups = by_context.into_values().flatten().filter(is_likely);
    let mut groups = Vec::from_iter(groups.map(|(_, members)| members));
    groups.sort();
    groups
}

/// The one gap is where a name usually stands, or an outage has met two callers.
fn is_likely_of_two(template: &Outline) -> bool {
    match template.wording.matches(Outline::GAP).count() {
        0 => template.class == Class::Transient,
        1 => regex!(r"(?:^| )(?:for|of|by|to|from) ‹any›").is_match(&template.wording),
        _ => false,
    }
}

/// What the outline has that the template leaves open.
pub fn difference(template: &Outline, outline: &Outline) -> String {
    let words = compare(template, outline).map(|comparison| comparison.differing).unwrap_or_default();
    let mut parts = Vec::from_iter(words.into_iter().map(|(_, own)| own.join(" ")).filter(|own| !own.is_empty()));
    parts.extend(outline.functions.get(template.functions.len()).map(|caller| format!("called by {caller}")));
    match &parts[..] {
        [] if outline.wording.contains(Outline::GAP) => "a masked value".to_owned(),
        [] => "nothing there".to_owned(),
        _ => parts.join(", "),
    }
}

pub fn fits(outline: &Outline, template: &Outline) -> bool {
    Shape::of(outline).fits(&Shape::of(template))
}

struct Comparison<'a> {
    template: Outline,
    /// At each gap, the words of either side.
    differing: Vec<(Vec<&'a str>, Vec<&'a str>)>,
    /// A word such as "is" stands before a gap, which then holds a state and no name.
    follows_verb: bool,
}

impl Comparison<'_> {
    fn is_likely_one(&self) -> bool {
        let is_code = |word: &str| is_quoted(word) || regex!(r"\p{Ll}\p{Lu}|\p{Lu}_").is_match(word);
        let is_name = |word: &&str| *word == Outline::GAP || (!is_code(word) && !vocabulary::is_never_a_name(word));
        // Once names have been seen at a gap, even an ordinary word there is one.
        let are_names = |(one, other): &(Vec<&str>, Vec<&str>)| {
            let words = || one.iter().chain(other);
            words().all(is_name) && words().any(|word| vocabulary::may_be_a_name(word))
        };
        !self.follows_verb && self.differing.iter().all(are_names)
    }
}

fn compare<'a>(one: &'a Outline, other: &'a Outline) -> Option<Comparison<'a>> {
    let same_context = (one.class, &one.types, &one.codes) == (other.class, &other.types, &other.codes);
    let [left, right] = [one, other].map(|outline| Vec::from_iter(outline.wording.split_whitespace()));
    let shares_an_end = left.first() == right.first() || left.last() == right.last() || left.contains(&Outline::GAP);
    if !same_context || !shares_an_end || one.functions.first() != other.functions.first() {
        return None;
    }
    let mut wording: Vec<&str> = Vec::new();
    let mut differing: Vec<(Vec<&str>, Vec<&str>)> = Vec::new();
    let mut follows_verb = false;
    for operation in capture_diff_slices(Algorithm::Myers, &left, &right) {
        let (tag, own, others) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            wording.extend(&left[own]);
            continue;
        }
        follows_verb |= wording
            .last()
            .is_some_and(|word| ["is", "was", "are", "be", "been", "not", "already", "cannot"].contains(word));
        wording.push(Outline::GAP);
        differing.push((left[own].to_vec(), right[others].to_vec()));
    }
    wording.dedup_by(|next, kept| next == kept && *kept == Outline::GAP);
    let gaps = wording.iter().filter(|word| **word == Outline::GAP).count();
    let fixed = wording.len() - gaps;
    let least_fixed = if one.functions.is_empty() { 2 * gaps } else { gaps };
    let are_short = differing.iter().all(|(one, other)| one.len().max(other.len()) <= LONGEST_GAP);
    let shared_functions = one.functions.iter().zip(&other.functions).take_while(|(one, other)| one == other);
    let functions = shared_functions.map(|(function, _)| function.clone()).collect();
    let template = Outline { wording: wording.join(" "), functions, ..one.clone() };
    (gaps <= MOST_GAPS && fixed >= least_fixed && are_short).then_some(Comparison { template, differing, follows_verb })
}
