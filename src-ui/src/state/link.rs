//! A view as a relative URL, and back.

use chrono::TimeDelta;
use dlqx_model::{
    Facet, Narrowing, TimeRange,
    time::{parse_duration, rfc3339},
};

use super::{
    fields::Place,
    history::Field,
    view::{Period, Screen, View},
};

pub fn write(view: &View) -> String {
    let question = &view.question;
    let mut pairs = form_urlencoded::Serializer::new(String::new());
    pairs.append_pair("env", &question.environment).append_pair("cells", &question.cells.join(","));
    match question.period {
        Period::Last(length) => pairs.append_pair("since", &short_duration(length)),
        Period::Between(from, to) => pairs.append_pair("from", &rfc3339(from)).append_pair("to", &rfc3339(to)),
    };
    pairs.extend_pairs(question.steps.iter().flat_map(write_step));
    pairs.extend_pairs(view.fields.0.iter().map(|(place, field)| (place.key(), field.to_string())));
    pairs.extend_pairs(
        Field::ALL.map(|(_, key)| key).iter().zip(&view.entries.0).filter(|(_, typed)| !typed.is_empty()),
    );
    pairs.extend_pairs((question.set_aside && view.screen == Screen::Triage).then_some(("set_aside", "1")));
    pairs.extend_pairs(view.local_time.then_some(("tz", "local")));
    pairs.extend_pairs(view.embedded.then_some(("embed", "1")));
    pairs.extend_pairs(view.task.iter().map(|task| ("task", task.to_string())));
    let path = match view.screen {
        Screen::Overview => "overview",
        Screen::Patterns => "",
        Screen::Tasks => "tasks",
        Screen::Triage => "triage",
        Screen::History => "history",
    };
    // Both are legal in a query, and times and cell lists read better with them.
    format!("{path}?{}", pairs.finish().replace("%3A", ":").replace("%2C", ","))
}

pub fn read(path: &str, query: &str) -> View {
    let screen = match path.rsplit('/').next() {
        Some("overview") => Screen::Overview,
        Some("tasks") => Screen::Tasks,
        Some("triage") => Screen::Triage,
        Some("history") => Screen::History,
        _ => Screen::Patterns,
    };
    let mut view = View { screen, ..View::default() };
    let mut from = None;
    let mut to = None;
    for (key, value) in form_urlencoded::parse(query.trim_start_matches('?').as_bytes()) {
        if let Some((field, _)) = Field::ALL.iter().find(|(_, name)| *name == key) {
            view.entries.0[*field as usize] = value.to_string();
        }
        let mut read_pair = || {
            match &*key {
                "env" => view.question.environment = value.to_string(),
                "cells" => {
                    view.question.cells = value.split(',').filter(|cell| !cell.is_empty()).map(Into::into).collect()
                }
                "since" => view.question.period = Period::Last(parse_duration(&value).ok()?),
                "from" => from = Some(value.parse().ok()?),
                "to" => to = Some(value.parse().ok()?),
                "set_aside" => view.question.set_aside = value != "0",
                "tz" => view.local_time = value == "local",
                "embed" => view.embedded = value != "0",
                "task" => view.task = Some(value.parse().ok()?),
                "died" => view.question.steps.push(Narrowing::Died(read_range(&value)?)),
                "id" => match view.question.steps.last_mut() {
                    Some(Narrowing::Ids { ids }) => ids.push(value.to_string()),
                    _ => view.question.steps.push(Narrowing::Ids { ids: vec![value.to_string()] }),
                },
                key if let Some(place) = Place::ALL.into_iter().find(|place| place.key() == key) => {
                    view.fields.0.push((place, value.parse().ok()?));
                }
                // Chat tools add keys of their own to links.
                _ => view.question.steps.extend(read_step(&key, value.to_string())),
            }
            Some(())
        };
        if read_pair().is_none() {
            view.question.damaged = Some(format!("{key}={value}"));
        }
    }
    match (from, to) {
        (Some(from), Some(to)) => view.question.period = Period::Between(from, to),
        (None, None) => {}
        _ => _ = view.question.damaged.get_or_insert("from and to, which go together".to_owned()),
    }
    view
}

/// Whether a link chooses its range, or leaves that to the page.
pub fn has_range(query: &str) -> bool {
    form_urlencoded::parse(query.trim_start_matches('?').as_bytes()).any(|(key, _)| key == "since" || key == "from")
}

fn write_step(step: &Narrowing) -> Vec<(String, String)> {
    let negated = |exclude: &bool, key: &str| if *exclude { format!("not_{key}") } else { key.to_owned() };
    let pair = match step {
        Narrowing::Ids { ids } => return ids.iter().map(|id| ("id".into(), id.clone())).collect(),
        Narrowing::Where { expression } => ("where".into(), expression.clone()),
        Narrowing::Died(range) => ("died".into(), format!("{}..{}", rfc3339(range.from()), rfc3339(range.to()))),
        Narrowing::EventPrefix { prefix } => ("event_prefix".into(), prefix.clone()),
        Narrowing::Text { text } => ("text".into(), text.clone()),
        Narrowing::Facet { facet, value, exclude } => (negated(exclude, facet.key()), value.clone()),
        Narrowing::Payload { pointer, value, exclude } => {
            (negated(exclude, &format!("payload{pointer}")), value.clone())
        }
    };
    vec![pair]
}

fn read_step(key: &str, value: String) -> Option<Narrowing> {
    let (exclude, name) = key.strip_prefix("not_").map_or((false, key), |name| (true, name));
    match (key, name.strip_prefix("payload")) {
        ("event_prefix", _) => Some(Narrowing::EventPrefix { prefix: value }),
        ("text", _) => Some(Narrowing::Text { text: value }),
        ("where", _) => Some(Narrowing::Where { expression: value }),
        (_, Some(pointer)) => Some(Narrowing::Payload { pointer: pointer.to_owned(), value, exclude }),
        _ => Facet::ALL.iter().copied().find(|facet| facet.key() == name).map(|facet| Narrowing::Facet {
            facet,
            value,
            exclude,
        }),
    }
}

fn read_range(text: &str) -> Option<TimeRange> {
    let (from, to) = text.split_once("..")?;
    TimeRange::new(from.parse().ok()?, to.parse().ok()?).ok()
}

fn short_duration(length: TimeDelta) -> String {
    let seconds = length.num_seconds();
    let (size, unit) =
        [(86_400, "d"), (3600, "h"), (60, "m")].into_iter().find(|(size, _)| seconds % size == 0).unwrap_or((1, "s"));
    format!("{}{unit}", seconds / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_view_survives_its_link() {
        let mut view = read(
            "/tools/dlq/tasks",
            "env=prod&cells=a,b&since=90m&tz=local&by=ana&when=24h&embed=1&column=payload.a[0]&series=event&task=a:12:00000000000000ff:dt%3D1/x:y",
        );
        let awkward = "a&b=c %3A+#é\n";
        view.question.steps = vec![
            Narrowing::Text { text: awkward.into() },
            Narrowing::Where { expression: format!("id = '{awkward}'") },
            Narrowing::Ids { ids: vec![awkward.into(), "a,b".into()] },
            Narrowing::Died(read_range("2026-12-01T10:00:00.5Z..2026-12-01T11:00:00Z").unwrap()),
            Narrowing::Facet { facet: Facet::Workspace, value: String::new(), exclude: true },
            Narrowing::Payload { pointer: format!("/{awkward}"), value: "1.10".into(), exclude: true },
            Narrowing::EventPrefix { prefix: "search.".into() },
        ];
        assert_eq!(view.task.as_ref().unwrap().object, "dt=1/x:y");
        let link = write(&view);
        let (path, query) = link.split_once('?').unwrap();
        assert_eq!(read(path, query), view);
    }

    #[test]
    fn text_that_looks_like_an_expression_is_still_text() {
        assert_eq!(read("/", "text=attempts+>+1").question.steps, [Narrowing::Text { text: "attempts > 1".into() }]);
    }

    #[test]
    fn a_cut_link_is_reported_and_a_tracking_key_is_not() {
        assert_eq!(
            read("/", "died=2026-12-01T10:00:00Z..2026-1").question.damaged.unwrap(),
            "died=2026-12-01T10:00:00Z..2026-1"
        );
        assert_eq!(read("/", "utm_source=chat"), View::default());
    }
}
