use dlqx_model::{Facet, Narrowing, TimeRange};
use dlqx_query::Progress;
use serde_json::json;

use crate::support::{Rig, day, range};

/// 600 tasks in three objects. Those of hour 12 nearly all come from one client version.
async fn varied() -> Rig {
    let rig = Rig::new();
    let task = |number: usize| {
        let hour = if number < 200 { 12 } else { number % 24 };
        let error = ["TimeoutError", "KeyError", "Odd"][number % 3];
        let event = ["mail.send", "mail.bounce", "search.index", ""][number % 4];
        let task = json!({
            "id": format!("t{number}"), "event": event, "task_group": event.split('.').next(), "workspace_id": format!("ws_{}", number % 31),
            "payload": {"client": {"version": if number < 200 { 9 } else { number % 5 }}, "n": number},
            "error_type": error, "error_message": format!("item {number} failed"),
            "dead_at": format!("2026-12-01T{hour:02}:{:02}:00Z", number % 7),
        });
        task.to_string()
    };
    for part in 0..3 {
        rig.put(&format!("part-{part}"), (part..600).step_by(3).map(task).collect::<String>()).await;
    }
    rig
}

#[tokio::test]
async fn every_number_on_screen_is_the_count_after_narrowing_to_it() {
    let rig = varied().await;
    let whole = rig.summary(&day([])).await;
    assert_eq!((whole.total, whole.patterns.len()), (600, 3));
    let bars =
        whole.histogram.iter().map(|bar| (Narrowing::Died(TimeRange::new(bar.start, bar.end).unwrap()), bar.count));
    let patterns = whole.patterns.iter().map(|pattern| (Narrowing::is(Facet::Pattern, &pattern.id), pattern.count));
    let values = whole
        .facets
        .iter()
        .flat_map(|facet| facet.values.iter().map(|entry| (Narrowing::is(facet.facet, &entry.value), entry.count)));
    for (step, count) in bars.chain(patterns).chain(values) {
        assert_eq!(rig.summary(&day([step.clone()])).await.total, count, "{step:?}");
        if let Narrowing::Facet { facet, value, .. } = step {
            assert_eq!(
                rig.all(&day([Narrowing::Facet { facet, value, exclude: true }])).await.len() as u64,
                600 - count
            );
        }
    }
    for facet in &whole.facets {
        assert_eq!(facet.values.iter().map(|entry| entry.count).sum::<u64>() + facet.other.count, 600);
    }
}

#[tokio::test]
async fn a_time_selection_narrows_the_counts_but_not_the_histogram() {
    let steps = [Narrowing::Died(range("01T12", "01T13")), Narrowing::EventPrefix { prefix: "mail.".into() }];
    let summary = varied().await.summary(&day(steps)).await;
    assert_eq!((summary.in_range, &summary.after_step[..], summary.total), (600, &[217, 117][..], 117));
    assert_eq!(summary.histogram.iter().map(|bar| bar.count).sum::<u64>(), 300);
}

#[tokio::test]
async fn pages_join_up_exactly_even_among_equal_times() {
    let rig = varied().await;
    let mut paged = Vec::<dlqx_query::Death>::new();
    loop {
        let (page, _) = rig
            .engine
            .page(&day([]), paged.last().map(|death| death.cursor()), 17, &[], &Progress::default())
            .await
            .unwrap();
        if page.is_empty() {
            break;
        }
        paged.extend(page.into_iter().map(|(death, _)| death));
    }
    let ids = |deaths: &[dlqx_query::Death]| deaths.iter().map(|death| death.id.clone()).collect::<Vec<_>>();
    assert_eq!((paged.len(), ids(&paged)), (600, ids(&rig.all(&day([])).await)));
    assert!(paged.is_sorted_by(|a, b| a.dead_at >= b.dead_at));
}

#[tokio::test]
async fn search_reads_error_stack_and_payload_as_plain_text_in_any_case() {
    let record = r#"{"id":"needle","dead_at":"2026-12-01T10:00:00Z","error_type":"ÉchecError","error_message":"not (yet) \"ready\"",
        "stack":"Error: not (yet) \"ready\"\n    at Mailer.send (/app/m.js:1:1)",
        "payload":{"n":9007199254740993,"p":1.10,"city":"Z\u00fcrich","dir":"a\\b"}}"#;
    let rig = Rig::holding(record).await;
    let finds = async |text: &str| rig.summary(&day([Narrowing::Text { text: text.into() }])).await.total == 1;
    for text in [
        "échecerror",
        "NEEDLE",
        "(YET) \"ready",
        "mailer.SEND",
        "error: not",
        "ready\"\n    at",
        "9007199254740993",
        "1.10",
        "ZÜRICH",
        "a\\b",
    ] {
        assert!(finds(text).await, "{text}");
    }
    for text in ["needl", "9007199254740992", "n.t", ".*", "Error: \n", "'; DROP TABLE"] {
        assert!(!finds(text).await, "{text}");
    }
}

#[tokio::test]
async fn the_table_stops_at_two_hundred_patterns_with_an_exact_remainder() {
    let task = |number| format!(r#"{{"error_type":"E{number}","dead_at":"2026-12-01T10:00:00Z"}}"#);
    let summary = Rig::holding((0..230).chain(0..200).map(task).collect::<String>()).await.summary(&day([])).await;
    assert_eq!((summary.patterns.len(), summary.other_patterns.values, summary.other_patterns.count), (200, 30, 30));
}
