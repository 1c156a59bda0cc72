use std::{io::Read, sync::LazyLock};

use dlqx_model::{Facet, Narrowing};
use dlqx_query::Progress;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{Rig, day};

static RECORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut text = String::new();
    for set in [
        &include_bytes!("../../../../testdata/stacks.jsonl.gz")[..],
        include_bytes!("../../../../testdata/libraries.jsonl.gz"),
    ] {
        flate2::read::GzDecoder::new(set).read_to_string(&mut text).unwrap();
    }
    let on_the_day = |(number, line): (usize, &str)| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        record["id"] = number.into();
        record["dead_at"] = (1_796_119_200 + number % 5).into();
        record.to_string()
    };
    text.lines().enumerate().map(on_the_day).collect()
});

proptest! {
    #![proptest_config(ProptestConfig::with_cases(12))]

    #[test]
    fn order_and_filing_change_no_pattern_and_each_count_is_that_of_narrowing(
        (records, shuffled) in prop::sample::subsequence(RECORDS.clone(), 1..150)
            .prop_flat_map(|records| (Just(records.clone()), Just(records).prop_shuffle())),
        per_file in 1..40usize,
    ) {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let whole = Rig::holding(records.concat()).await;
            let split = Rig::new();
            for (number, part) in shuffled.chunks(per_file).enumerate() {
                split.put(&format!("part-{number}"), part.concat()).await;
            }
            let patterns = split.summary(&day([])).await.patterns;
            assert_eq!(patterns, whole.summary(&day([])).await.patterns);
            assert_eq!(patterns.iter().map(|pattern| pattern.count).sum::<u64>(), records.len() as u64);
            for pattern in patterns {
                let narrowed = split.summary(&day([Narrowing::is(Facet::Pattern, &pattern.id)])).await;
                assert_eq!((narrowed.total, narrowed.patterns), (pattern.count, vec![pattern]));
            }
        });
    }
}

#[tokio::test]
async fn a_hundred_thousand_different_messages_fill_only_the_table() {
    let word = |number: usize| {
        (0..4).map(|place| char::from(b'g' + (number / 20usize.pow(place) % 20) as u8)).collect::<String>()
    };
    let task =
        |number| format!(r#"{{"error_message":"{} went wrong","dead_at":"2026-12-01T10:00:00Z"}}"#, word(number));
    let rig = Rig::new();
    for part in 0..4 {
        rig.put(&format!("part-{part}"), (part * 25_000..(part + 1) * 25_000).map(task).collect::<String>()).await;
    }
    let summary = rig.summary(&day([])).await;
    assert_eq!(
        (summary.patterns.len(), summary.other_patterns.values, summary.other_patterns.count),
        (200, 99_800, 99_800)
    );
}

#[tokio::test]
async fn a_patterns_variables_have_their_common_values() {
    let task = |number: usize| {
        let message = format!("Sync of page {number} failed");
        let host = if number < 30 { "db-1.internal" } else { "db-2.internal" };
        let stack = format!(
            "SyncError: {message}\n\tat com.acme.Sync.run(Sync.java:5)\nCaused by: java.io.IOException: no route to {host}"
        );
        json!({"error_type": "SyncError", "error_message": message, "stack": stack, "dead_at": "2026-12-01T10:00:00Z"})
            .to_string()
    };
    let wording = Rig::holding((0..40).map(task).collect::<String>())
        .await
        .engine
        .wording(&day([]), &Progress::default())
        .await
        .unwrap();
    assert_eq!(
        Vec::from_iter(wording.messages.iter().map(|shape| &*shape.template)),
        ["Sync of page ‹n› failed", "no route to ‹host›"]
    );
    let hosts = wording.messages[1].variables[0].values.iter().map(|host| (&*host.value, host.count));
    assert_eq!(Vec::from_iter(hosts), [("db-1.internal", 30), ("db-2.internal", 10)]);
}
