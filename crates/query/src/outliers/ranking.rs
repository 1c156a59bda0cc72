//! Compares the shares of each value, and keeps the differences that chance cannot explain.

use dlqx_model::{Baseline, Filter, Outlier};
use foldhash::{HashMap, HashSet};

use super::values::{self, Task, Value};
use crate::sample::Sample;

const SHOWN: usize = 5;
/// One or two tasks have everything in common with themselves.
const LEAST_TASKS: u32 = 8;
/// In standard errors. High, because thousands of values are compared.
const LEAST_SIGNIFICANCE: f64 = 4.5;
/// A share of fewer tasks is mostly zero, so quiet hours are taken together until they hold this many.
const LEAST_IN_A_GROUP: usize = 20;

struct Hour<'a> {
    counts: HashMap<Value<'a>, u32>,
    size: usize,
}

/// `others` holds a sample for each hour, in order.
pub fn rank(matching: &Sample<Task>, others: &[Sample<Task>], filter: &Filter, against: Baseline) -> Vec<Outlier> {
    let hour = |sample| Hour { counts: values::count(sample), size: sample.tasks().len() };
    let (hours, counts) = rayon::join(|| Vec::from_iter(others.iter().map(hour)), || values::count(matching));
    let groups = groups(&hours);
    let size = matching.tasks().len() as f64;
    let other_size = hours.iter().map(|hour| hour.size).sum::<usize>() as f64;
    let mut found = Vec::new();
    for (value, count) in counts.into_iter().filter(|(_, count)| *count >= LEAST_TASKS) {
        let Some(usual) = median_share(&groups, &value) else { continue };
        let share = f64::from(count) / size;
        let pooled = (share * size + usual * other_size) / (size + other_size);
        let standard_error = (pooled * (1.0 - pooled) * (1.0 / size + 1.0 / other_size)).sqrt();
        let least = if share >= 2.0 * usual { 0.1_f64 } else { 0.2 };
        let says_nothing = || {
            value.is_shaped_like_an_id()
                || is_mostly_unique(&value, &hours)
                || (against == Baseline::UsualHour && value.is_a_time())
                || filter.0.iter().any(|step| value.restates(step))
        };
        if share - usual >= least.max(LEAST_SIGNIFICANCE * standard_error) && !says_nothing() {
            found.push((value, share, usual));
        }
    }
    found.sort_by(|a, b| (b.1 - b.2).total_cmp(&(a.1 - a.2)).then_with(|| a.0.cmp(&b.0)));
    // A payload often repeats the task's workspace or event.
    let mut seen = HashSet::default();
    found.retain(|(value, share, _)| {
        !values::is_distinctive(&value.text()) || seen.insert((value.text(), share.to_bits()))
    });

    let sampled = matching.is_partial() || others.iter().any(Sample::is_partial);
    let outlier = |(value, share, share_elsewhere): (Value, f64, f64)| Outlier {
        field: value.field(),
        value: value.text(),
        share,
        share_elsewhere,
        against,
        sampled,
        narrow: value.narrowing(),
    };
    found.into_iter().take(SHOWN).map(outlier).collect()
}

fn groups<'a>(hours: &'a [Hour<'a>]) -> Vec<&'a [Hour<'a>]> {
    let size = |hours: &[Hour]| hours.iter().map(|hour| hour.size).sum::<usize>();
    let mut groups = Vec::new();
    let mut start = 0;
    for end in 1..=hours.len() {
        if end == hours.len() || size(&hours[start..end]).min(size(&hours[end..])) >= LEAST_IN_A_GROUP {
            groups.push(&hours[std::mem::replace(&mut start, end)..end]);
        }
    }
    groups
}

/// Every hour has the same weight, so that a spike nearby is one hour among many.
fn median_share(groups: &[&[Hour]], value: &Value) -> Option<f64> {
    let share = |hour: &Hour| f64::from(hour.counts.get(value).copied().unwrap_or_default()) / hour.size as f64;
    let mean =
        |group: &&[Hour]| std::iter::repeat_n(group.iter().map(share).sum::<f64>() / group.len() as f64, group.len());
    let mut shares: Vec<_> = groups.iter().flat_map(mean).collect();
    shares.sort_by(f64::total_cmp);
    shares.get(shares.len() / 2).copied()
}

/// Whether the field is an id, going by how rarely its values repeat among the other tasks.
fn is_mostly_unique(value: &Value, hours: &[Hour]) -> bool {
    let Some(pointer) = value.pointer() else { return false };
    let mut counts = HashMap::<_, u32>::default();
    let of_field = hours.iter().flat_map(|hour| &hour.counts).filter(|(other, _)| other.pointer() == Some(pointer));
    for (other, count) in of_field.filter(|(other, _)| *other != value) {
        *counts.entry(other).or_default() += count;
    }
    let occurrences: u32 = counts.values().sum();
    occurrences as usize >= LEAST_IN_A_GROUP && counts.len() as u32 * 10 > occurrences * 8
}
