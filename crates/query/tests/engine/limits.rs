//! Records and objects that are too large or too deep, and records that lie across the reader's windows.

use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    formats::{gzip, lines, task},
    support::{Rig, day},
};

fn with_payload(payload: &str) -> String {
    task(0).to_string().replace(r#""payload":7"#, &format!(r#""payload":{payload}"#))
}

#[tokio::test]
async fn a_record_past_a_limit_costs_only_itself() {
    let text = |mib: usize| format!("\"{}\"", "x".repeat(mib << 20));
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    for (payload, cause) in [
        (text(15), None),
        (text(17), Some("16 MiB")),
        (text(80), Some("16 MiB")),
        (nested(500), None),
        (format!(r#"["\"{}"]"#, "[".repeat(2000)), None),
        (nested(501), Some("500 levels")),
        (nested(1_000_000), Some("500 levels")),
    ] {
        let rig = Rig::holding(format!("{}{}\n{}", lines(1..3), with_payload(&payload), lines(3..5))).await;
        let summary = rig.summary(&day([])).await;
        assert_eq!(
            (summary.total, summary.unreadable),
            if cause.is_some() { (4, 1) } else { (5, 0) },
            "{}",
            payload.len()
        );
        for (problem, cause) in summary.gaps.problems.iter().zip(cause) {
            assert!(problem.cause.contains(cause) && problem.line == Some(3), "{}", problem.cause);
        }
    }
}

#[tokio::test]
async fn an_object_that_inflates_past_a_limit_keeps_its_first_records() {
    let blank = gzip(&" ".repeat(32 << 20));
    let rig = Rig::holding([gzip(&lines(1..3)), blank.repeat(70)].concat()).await;
    let summary = rig.summary(&day([])).await;
    assert!(summary.total == 2 && summary.gaps.problems[0].cause.contains("first 2 GiB"), "{:?}", summary.gaps);
}

#[tokio::test]
async fn an_object_far_larger_than_the_cache_is_counted_whole_and_its_last_task_can_be_read() {
    let large = gzip(&with_payload(&format!("\"{}\"", "x".repeat(8 << 20))));
    let rig = Rig::with(&[], 1 << 20);
    rig.put("part", [large.repeat(5), gzip(&lines(1..3))].concat()).await;
    let summary = rig.summary(&day([])).await;
    assert_eq!((summary.total, summary.gaps.describe()), (7, None));
    let last = rig.all(&day([])).await.into_iter().max_by_key(|death| death.locator.offset).unwrap();
    let detail = rig.engine.detail("prod", &last.locator, dlqx_query::Exposure::Masked).await.unwrap();
    assert_eq!(detail.row.id, last.id);
}

#[derive(Clone, Debug)]
enum Piece {
    /// With a payload of so many bytes.
    Record(usize),
    Pretty(usize),
    Cut(usize),
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn wherever_a_window_ends_every_record_is_found_and_can_be_read_again(
        pieces in prop::collection::vec(
            prop_oneof![(0..90_000usize).prop_map(Piece::Record), (0..90_000usize).prop_map(Piece::Pretty), (9..100usize).prop_map(Piece::Cut)],
            1..30,
        ),
        separator in prop::sample::select(&["\n", "\r\n\r\n"][..]),
        is_zipped: bool,
    ) {
        let padded = |size: usize| with_payload(&format!("\"{}\"", "é".repeat(size / 2)));
        let texts = Vec::from_iter(pieces.iter().map(|piece| match piece {
            Piece::Record(size) => padded(*size),
            Piece::Pretty(size) => format!("{:#}", serde_json::from_str::<serde_json::Value>(&padded(*size)).unwrap()),
            Piece::Cut(length) => format!("{}\u{0}", &with_payload("0")[..*length]),
        }));
        let text = texts.join(separator);
        let whole = Vec::from_iter(pieces.iter().zip(&texts).filter(|(piece, _)| !matches!(piece, Piece::Cut(_))).map(|(_, text)| text.clone()));
        let (found, unreadable) = tokio::runtime::Runtime::new().unwrap().block_on(async {
            let rig = Rig::holding(if is_zipped { gzip(&text) } else { text.into() }).await;
            (Vec::from_iter(rig.details().await.into_iter().rev().map(|task| task.record.text)), rig.summary(&day([])).await.unreadable)
        });
        prop_assert!(found == whole);
        prop_assert_eq!(unreadable as usize, pieces.len() - whole.len());
    }
}
