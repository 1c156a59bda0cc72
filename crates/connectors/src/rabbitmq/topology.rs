//! Which queues are dead-letter queues, by where each queue's dead letters are routed.
//!
//! Delay and retry queues dead-letter into work queues, so being fed that way does not make a queue dead.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::broker::is_named_like_dead_letters;

/// MassTransit's and Dramatiq's. Each follows the name of the queue that it is for.
const FRAMEWORK_ENDINGS: [&str; 2] = ["_error", ".XQ"];
const ANY_KEY: &str = "#";
const WORDS_FOR_DELAYS: [&str; 6] = ["delay", "retry", "wait", "schedul", "backoff", "defer"];
/// A queue that is passed over gets a word if its name has one of these.
const WORDS_FOR_FAILURES: [&str; 5] = ["error", "fail", "parking", "poison", "reject"];

#[derive(Default)]
pub struct Queue {
    pub name: String,
    pub dead_letter_exchange: Option<String>,
    pub dead_letter_key: Option<String>,
    pub has_ttl: bool,
    pub has_consumers: bool,
}

pub struct Exchange {
    pub name: String,
    pub kind: String,
    pub alternate: Option<String>,
}

pub struct Binding {
    pub source: String,
    pub destination: String,
    pub is_to_queue: bool,
    pub key: String,
}

pub struct Topology {
    queues: BTreeMap<String, Queue>,
    exchanges: HashMap<String, Exchange>,
    bindings_by_source: HashMap<String, Vec<Binding>>,
    /// The keys that each queue's messages may have, as topic patterns.
    keys_by_queue: HashMap<String, Vec<String>>,
}

/// By the name of a queue, the names of others.
type Links<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

impl Queue {
    /// Its messages only sit out their time, and nobody fails on them.
    fn is_delay(&self) -> bool {
        self.has_ttl && !self.has_consumers
    }

    /// A delay may also be set on each message, which no queue tells.
    fn may_be_delay(&self) -> bool {
        !self.has_consumers && (self.has_ttl || has_any(&self.name, &WORDS_FOR_DELAYS))
    }
}

impl Topology {
    pub fn new(
        queues: Vec<Queue>,
        exchanges: impl Iterator<Item = Exchange>,
        bindings: impl Iterator<Item = Binding>,
    ) -> Self {
        let mut topology = Self {
            queues: queues.into_iter().map(|queue| (queue.name.clone(), queue)).collect(),
            exchanges: exchanges.map(|exchange| (exchange.name.clone(), exchange)).collect(),
            bindings_by_source: HashMap::new(),
            keys_by_queue: HashMap::new(),
        };
        for binding in bindings.filter(|binding| !binding.source.is_empty()) {
            if binding.is_to_queue {
                let key = topology.pattern_of(&binding).to_owned();
                topology.keys_by_queue.entry(binding.destination.clone()).or_default().push(key);
            }
            topology.bindings_by_source.entry(binding.source.clone()).or_default().push(binding);
        }
        topology
    }

    /// Each with its origins. Then those that are named like one, but may be live by how they are fed.
    pub fn dead_letter_queues(&self) -> (Vec<(&str, Vec<String>)>, Vec<&str>) {
        let targets = self.targets();
        let mut feeders = Links::new();
        for (feeder, targets) in &targets {
            for target in targets {
                feeders.entry(target).or_default().insert(feeder);
            }
        }
        let mut dead = Vec::new();
        let mut doubtful = Vec::new();
        for name in self.queues.keys().map(String::as_str) {
            let feeders: Vec<_> = feeders.get(name).into_iter().flatten().map(|feeder| &self.queues[*feeder]).collect();
            let by_name = FRAMEWORK_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
            let by_name = by_name.filter(|origin| self.queues.contains_key(*origin));
            if (feeders.is_empty() && by_name.is_none()) || is_live(name, &feeders, &targets) {
                let sounds_dead = is_named_like_dead_letters(name) || has_any(name, &WORDS_FOR_FAILURES);
                doubtful.extend(sounds_dead.then_some(name));
                continue;
            }
            let origins = feeders.iter().map(|feeder| feeder.name.as_str()).chain(by_name);
            dead.push((name, BTreeSet::from_iter(origins).into_iter().map(Into::into).collect()));
        }
        (dead, doubtful)
    }

    /// The queues that each queue's dead letters may reach.
    fn targets(&self) -> Links<'_> {
        let mut targets: Links =
            self.queues.values().map(|queue| (queue.name.as_str(), self.targets_of(queue))).collect();
        // A policy for all queues also gives the dead-letter queues an exchange, which leads back to themselves.
        let feed_themselves: BTreeSet<_> =
            targets.iter().filter(|(name, to)| to.contains(*name)).map(|(name, _)| *name).collect();
        for name in &feed_themselves {
            targets.entry(name).or_default().retain(|target| !feed_themselves.contains(target));
        }
        targets
    }

    fn targets_of(&self, queue: &Queue) -> BTreeSet<&str> {
        let mut reached = BTreeSet::new();
        let Some(exchange) = &queue.dead_letter_exchange else { return reached };
        let own_keys = || self.keys_by_queue.get(&queue.name).into_iter().flatten().chain([&queue.name]).collect();
        let keys: Vec<&String> = queue.dead_letter_key.as_ref().map_or_else(own_keys, |key| vec![key]);
        for key in keys {
            self.route(exchange, key, &mut BTreeSet::new(), &mut reached);
        }
        reached
    }

    fn route<'a>(&'a self, exchange: &str, key: &str, passed: &mut BTreeSet<String>, reached: &mut BTreeSet<&'a str>) {
        let name_of = |queue: &str| self.queues.get_key_value(queue).map(|(name, _)| name.as_str());
        if exchange.is_empty() {
            return reached.extend(name_of(key));
        }
        if !passed.insert(exchange.to_owned()) {
            return;
        }
        let bindings = self.bindings_by_source.get(exchange).into_iter().flatten();
        let matching: Vec<_> = bindings.filter(|binding| may_match(self.pattern_of(binding), key)).collect();
        for binding in &matching {
            if binding.is_to_queue {
                reached.extend(name_of(&binding.destination));
            } else {
                self.route(&binding.destination, key, passed, reached);
            }
        }
        let alternate = self.exchanges.get(exchange).and_then(|known| known.alternate.as_ref());
        if let Some(alternate) = alternate.filter(|_| matching.is_empty() || has_wildcard(key)) {
            self.route(alternate, key, passed, reached);
        }
    }

    /// The keys that a binding lets through. An exchange of any other kind does not go by the key.
    fn pattern_of<'a>(&self, binding: &'a Binding) -> &'a str {
        let kind = self.exchanges.get(&binding.source).map(|exchange| exchange.kind.as_str());
        if matches!(kind, Some("direct" | "topic")) { &binding.key } else { ANY_KEY }
    }
}

fn is_live(name: &str, feeders: &[&Queue], targets: &Links) -> bool {
    if feeders.is_empty() {
        return false;
    }
    let has_own_dead_letters = !targets[name].is_empty();
    let may_be_behind_delays =
        feeders.iter().all(|feeder| feeder.may_be_delay() || (has_own_dead_letters && !feeder.has_consumers));
    feeders.iter().all(|feeder| feeder.is_delay())
        || is_in_retry_loop(name, targets)
        || (may_be_behind_delays && !is_named_like_dead_letters(name))
}

fn has_any(name: &str, words: &[&str]) -> bool {
    let name = name.to_lowercase();
    words.iter().any(|word| name.contains(word))
}

fn is_in_retry_loop(name: &str, targets: &Links) -> bool {
    let mut reached = BTreeSet::new();
    let mut next = Vec::from_iter(&targets[name]);
    while let Some(queue) = next.pop() {
        if reached.insert(*queue) {
            next.extend(&targets[queue]);
        }
    }
    reached.contains(name)
}

fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '#'])
}

/// Whether some key fits both topic patterns.
fn may_match(first: &str, second: &str) -> bool {
    if !has_wildcard(first) && !has_wildcard(second) {
        return first == second;
    }
    words_may_match(&Vec::from_iter(first.split('.')), &Vec::from_iter(second.split('.')))
}

fn words_may_match(first: &[&str], second: &[&str]) -> bool {
    match (first, second) {
        ([], []) => true,
        (["#", rest @ ..], other) | (other, ["#", rest @ ..]) => {
            // After the wildcard has taken its share, the rest must fit some end of the other.
            rest.is_empty()
                || other.contains(&"#")
                || (0..=other.len()).any(|taken| words_may_match(rest, &other[taken..]))
        }
        ([word, rest @ ..], [other_word, other_rest @ ..]) => {
            (word == other_word || *word == "*" || *other_word == "*") && words_may_match(rest, other_rest)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(name: &str, exchange: Option<&str>, key: Option<&str>) -> Queue {
        let dead_letter_exchange = exchange.map(Into::into);
        Queue { name: name.into(), dead_letter_exchange, dead_letter_key: key.map(Into::into), ..Queue::default() }
    }

    /// Each exchange is named after its kind. A binding is an exchange, a key and a queue.
    fn dead_among(queues: Vec<Queue>, bindings: &[(&str, &str, &str)]) -> Vec<String> {
        let exchanges = ["direct", "topic", "fanout"].map(|kind| Exchange {
            name: kind.into(),
            kind: kind.into(),
            alternate: None,
        });
        let binding = |&(source, key, queue): &(&str, &str, &str)| Binding {
            source: source.into(),
            destination: queue.into(),
            is_to_queue: true,
            key: key.into(),
        };
        let topology = Topology::new(queues, exchanges.into_iter(), bindings.iter().map(binding));
        topology
            .dead_letter_queues()
            .0
            .iter()
            .map(|(name, origins)| format!("{name} < {}", origins.join(" ")))
            .collect()
    }

    #[test]
    fn a_message_keeps_its_own_key_unless_the_queue_gives_another() {
        let queues = vec![queue("orders", Some("direct"), None), queue("a", None, None), queue("b", None, None)];
        let bindings = [("topic", "order.*", "orders"), ("direct", "order.paid", "a"), ("direct", "mail.sent", "b")];
        assert_eq!(dead_among(queues, &bindings), ["a < orders"]);
    }

    #[test]
    fn a_policy_for_all_queues_makes_no_retry_loop_of_the_dead_ones() {
        let queues = ["work", "dead-1", "dead-2"].map(|name| queue(name, Some("fanout"), None));
        let bindings = [("fanout", "", "dead-1"), ("fanout", "", "dead-2")];
        assert_eq!(dead_among(queues.into(), &bindings), ["dead-1 < work", "dead-2 < work"]);
    }

    #[test]
    fn a_ttl_makes_a_delay_only_of_a_queue_without_consumers() {
        let feeder =
            |has_consumers| Queue { has_ttl: true, has_consumers, ..queue("feeder", Some(""), Some("target")) };
        assert_eq!(dead_among(vec![feeder(true), queue("target", None, None)], &[]), ["target < feeder"]);
        assert!(dead_among(vec![feeder(false), queue("target", None, None)], &[]).is_empty());
    }

    #[test]
    fn a_work_queue_behind_a_delay_on_each_message_is_live() {
        let queues =
            vec![queue("wait", Some(""), Some("work")), queue("work", Some(""), Some("end")), queue("end", None, None)];
        assert_eq!(dead_among(queues, &[]), ["end < work"]);
    }

    #[test]
    fn a_name_tells_of_a_delay_but_is_not_enough_for_a_dead_queue() {
        let behind_retries = |name| vec![queue("sms.retry", Some(""), Some(name)), queue(name, None, None)];
        assert!(dead_among(behind_retries("sms"), &[]).is_empty());
        assert_eq!(dead_among(behind_retries("sms.dlq"), &[]), ["sms.dlq < sms.retry"]);
        let queues = ["report_error", "pay", "pay_error"].map(|name| queue(name, None, None));
        assert_eq!(dead_among(queues.into(), &[]), ["pay_error < pay"]);
    }
}
