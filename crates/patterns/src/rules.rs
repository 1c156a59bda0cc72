//! A team's own rules, which go before the built-in ones.

use dlqx_model::{Class, ErrorLink};
use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error};

use crate::{ErrorText, stack};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// Parts of the function names or paths of the team's own code.
    application: Vec<String>,
    /// The same for frames that never tell one cause from another. It wins over `application`.
    library: Vec<String>,
    rules: Vec<Rule>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "WrittenRule")]
struct Rule(WrittenRule);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRule {
    #[serde(default, deserialize_with = "expression")]
    error_type: Option<Regex>,
    #[serde(default, deserialize_with = "expression")]
    message: Option<Regex>,
    #[serde(default, deserialize_with = "expression")]
    stack: Option<Regex>,
    group: Option<String>,
    #[serde(default, deserialize_with = "expression")]
    split_by: Option<Regex>,
    class: Option<Class>,
}

impl TryFrom<WrittenRule> for Rule {
    type Error = &'static str;

    fn try_from(rule: WrittenRule) -> Result<Self, Self::Error> {
        if rule.group.is_none() && rule.split_by.is_none() && rule.class.is_none() {
            return Err("this rule does nothing. Give it `group`, `split_by` or `class`.");
        }
        if [&rule.error_type, &rule.message, &rule.stack, &rule.split_by].iter().all(|test| test.is_none()) {
            return Err("this rule would take every error. Give it `error_type`, `message` or `stack`.");
        }
        Ok(Self(rule))
    }
}

fn expression<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Regex>, D::Error> {
    Regex::new(&String::deserialize(deserializer)?).map(Some).map_err(D::Error::custom)
}

/// What the rules say of one error. Each part comes from the first rule that gives it.
#[derive(Debug, Default, Hash)]
pub struct Ruling<'a> {
    pub(crate) group: Option<&'a str>,
    pub(crate) split: Option<String>,
    /// With the rule's number, counted from one.
    pub(crate) class: Option<(Class, usize)>,
}

impl Rules {
    /// Unlike the built-in rules these see the text unscrubbed, so that they can match a numeric code.
    pub fn ruling(&self, error_type: &str, message: &str, stack: impl Fn() -> String) -> Ruling<'_> {
        let mut ruling = Ruling::default();
        for (number, Rule(rule)) in (1..).zip(&self.rules) {
            let passes = |test: &Option<Regex>, text| test.as_ref().is_none_or(|test| test.is_match(text));
            let applies = passes(&rule.error_type, error_type)
                && passes(&rule.message, message)
                && rule.stack.as_ref().is_none_or(|test| test.is_match(&stack()));
            if applies {
                let split =
                    || Some(rule.split_by.as_ref()?.captures(message)?.iter().flatten().last()?.as_str().to_owned());
                ruling.group = ruling.group.or(rule.group.as_deref());
                ruling.split = ruling.split.or_else(split);
                ruling.class = ruling.class.or(rule.class.map(|class| (class, number)));
            }
        }
        ruling
    }

    /// Every expression that sees a message unscrubbed, and every one that sees a stack so.
    pub fn expressions(&self) -> [Vec<&str>; 2] {
        let rules = || self.rules.iter().map(|Rule(rule)| rule);
        let on_messages = rules().flat_map(|rule| [&rule.message, &rule.split_by]).flatten();
        let on_stacks = rules().flat_map(|rule| &rule.stack);
        [on_messages.map(Regex::as_str).collect(), on_stacks.map(Regex::as_str).collect()]
    }

    /// The error, then its causes down to the root. Never empty.
    pub fn parse(&self, error: ErrorText) -> Vec<ErrorLink> {
        self.with_owners(stack::parse(error))
    }

    /// Marks each frame as the application's or a library's, where the configuration tells.
    pub(crate) fn with_owners(&self, mut chain: Vec<ErrorLink>) -> Vec<ErrorLink> {
        let is_in = |parts: &[String], frame: &dlqx_model::Frame| {
            parts.iter().any(|part| frame.function.contains(part) || frame.location.contains(part))
        };
        // A stack with none of the named frames may be from another of the team's services.
        let has_named = chain.iter().flat_map(|link| &link.frames).any(|frame| is_in(&self.application, frame));
        for frame in chain.iter_mut().flat_map(|link| &mut link.frames) {
            if is_in(&self.library, frame) || (has_named && !is_in(&self.application, frame)) {
                frame.library.get_or_insert_with(|| "shared code".to_owned());
            } else if has_named {
                frame.library = None;
            }
        }
        chain
    }
}
