//! What the table says of a pattern.

use dlqx_model::{
    Ground, Lookalike, Outline, Pattern, SPARK_BARS,
    format::shortened,
    time::{Buckets, from_micros},
};
use dlqx_patterns::{ErrorText, Formers, Rules, application_frame, difference, lookalikes, shared_template, template};

use dlqx_records::MASK;

use super::{
    names::{NAMELESS, Names},
    patterns::{Example, Stats},
};

const LONGEST_SPLIT_VALUE: usize = 60;

impl Stats {
    pub fn describe(&self, buckets: Buckets, rules: &Rules, names: &Names) -> Pattern {
        let Example { rank: (_, last_seen, _), error_type, message, stack, placement } = &self.example;
        let error = ErrorText { error_type, message, stack: &stack.with(message) };
        let mut chain = rules.parse(error);
        let explained = rules.explain(error);
        let frame = application_frame(&chain).cloned();
        // Under one wrapper, only the root cause tells two patterns apart.
        let has_no_error = error_type.starts_with(dlqx_model::WITHOUT_ERROR);
        let mut wording = vec![if has_no_error { message.clone() } else { template(&chain[0].message) }];
        if let [_, .., root] = &chain[..] {
            let cause = template(&root.message);
            if cause.is_empty() || !wording[0].contains(&cause) {
                let name = root.error_type.rsplit('.').next().unwrap_or_default();
                wording.push(format!("← {name}: {cause}").trim_end_matches([':', ' ']).to_owned());
            }
        }
        let mut grouped_by = explained.grouped_by;
        if let Some((_, value)) = &placement.part_of {
            // The parts would look alike otherwise.
            wording.insert(0, format!("[{}]", shortened(value, LONGEST_SPLIT_VALUE)));
            grouped_by.push(Ground { what: "Split by".to_owned(), value: value.to_string() });
        }

        let buckets_per_bar = buckets.count().div_ceil(SPARK_BARS);
        let mut spark = vec![0; buckets.count().div_ceil(buckets_per_bar)];
        for &(bucket, count) in self.runs.iter() {
            spark[bucket as usize / buckets_per_bar] += u64::from(count);
        }
        let (mut top_event, other_events) = names.rank(self.events.clone().into_iter(), 1);
        Pattern {
            id: self.key.id.to_string(),
            error_type: chain.swap_remove(0).error_type,
            template: wording.join(" ").trim().to_owned(),
            class: self.key.class,
            class_evidence: placement.class_evidence.as_deref().map_or(explained.class_evidence, Into::into),
            grouped_by,
            triage: None,
            advice: String::new(),
            frame,
            count: self.count,
            workspaces: self.workspaces.iter().filter(|name| *name != NAMELESS).count() as u64,
            events: top_event.len() as u64 + other_events.values,
            top_event: top_event.pop().map(|event| event.value).unwrap_or_default(),
            first_seen: from_micros(self.first_seen),
            last_seen: from_micros(*last_seen),
            spark,
            merged: placement.is_merged,
            split_from: placement.part_of.as_ref().map(|(whole, _)| whole.to_string()),
            lookalike: None,
            // A template that was taken from a part would fit all the parts.
            outline: explained
                .outline
                .filter(|_| placement.part_of.is_none())
                .map(|outline| with_masked_gaps(outline, error, rules)),
            former_ids: Formers::as_ids(self.formers.iter()),
        }
    }
}

/// A template must fit errors as they are before masking, so it is open wherever words were hidden.
fn with_masked_gaps(outline: Outline, error: ErrorText, rules: &Rules) -> Outline {
    const STAND_IN: &str = "unreadword";
    if !error.message.contains(MASK) && !error.stack.contains(MASK) {
        return outline;
    }
    let [message, stack] = [error.message, error.stack].map(|text| text.replace(MASK, STAND_IN));
    let Some(worded) = rules.explain(ErrorText { message: &message, stack: &stack, ..error }).outline else {
        return outline;
    };
    let words = worded.wording.split(' ').map(|word| if word.contains(STAND_IN) { Outline::GAP } else { word });
    Outline { wording: Vec::from_iter(words).join(" "), ..outline }
}

/// The rows come largest first.
pub(super) fn mark_lookalikes(rows: &mut [Pattern]) {
    let outlined = rows.iter().enumerate().filter_map(|(index, row)| Some((index, row.outline.as_ref()?)));
    let (places, outlines): (Vec<_>, Vec<_>) = outlined.unzip();
    let mut marks = Vec::new();
    for group in lookalikes(&outlines) {
        let Some(template) = shared_template(group.iter().map(|member| outlines[*member])) else { continue };
        for member in &group {
            let lookalike = Lookalike {
                of: rows[places[group[0]]].id.clone(),
                patterns: group.len() as u64,
                template: template.describe(),
                differs: difference(&template, outlines[*member]),
            };
            marks.push((places[*member], lookalike));
        }
    }
    for (place, lookalike) in marks {
        rows[place].lookalike = Some(lookalike);
    }
}
