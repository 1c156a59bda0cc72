//! An outline as hashes. It is made from an error before masking, so it must hold none of the words.

use dlqx_model::Outline;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::likeness::LONGEST_GAP;

#[derive(Serialize, Deserialize)]
pub struct Shape {
    /// Of the class, the types and the codes.
    context: u64,
    /// `None` is a template's gap.
    words: Vec<Option<u32>>,
    functions: Vec<u32>,
}

fn hash(text: &str) -> u32 {
    xxh3_64(text.as_bytes()) as u32
}

impl Shape {
    pub fn of(Outline { class, types, codes, wording, functions }: &Outline) -> Self {
        Self {
            context: xxh3_64(format!("{}\n{types}\n{codes}", class.key()).as_bytes()),
            words: wording.split_whitespace().map(|word| (word != Outline::GAP).then(|| hash(word))).collect(),
            functions: functions.iter().map(|function| hash(function)).collect(),
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.words[..]) + size_of_val(&self.functions[..])
    }

    pub(crate) fn fits(&self, template: &Self) -> bool {
        self.context == template.context
            && self.functions.first() == template.functions.first()
            && self.functions.starts_with(&template.functions)
            && fills(&self.words, &template.words)
    }
}

fn fills(words: &[Option<u32>], template: &[Option<u32>]) -> bool {
    match template {
        [] => words.is_empty(),
        [None, rest @ ..] => (0..=LONGEST_GAP.min(words.len())).any(|taken| fills(&words[taken..], rest)),
        [word, rest @ ..] => words.first() == Some(word) && fills(&words[1..], rest),
    }
}
