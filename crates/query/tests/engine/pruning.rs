use dlqx_model::{Locator, Query};
use dlqx_query::Exposure;

use crate::support::{Rig, day, over, range};

fn record(day: u32, hour: u32) -> String {
    format!(r#"{{"id":"{day}-{hour}","dead_at":"2026-12-{day:02}T{hour:02}:30:00Z"}}"#)
}

async fn five_days(name: fn(u32, u32) -> String) -> Rig {
    let rig = Rig::new();
    for (day, hour) in (1..=5).flat_map(|day| (0..24).map(move |hour| (day, hour))) {
        rig.put(&name(day, hour), record(day, hour)).await;
    }
    rig
}

fn hive(day: u32, hour: u32) -> String {
    format!("dt=2026-12-{day:02}/hour={hour:02}/part")
}

#[tokio::test]
async fn objects_far_out_of_range_are_never_fetched_nor_their_days_listed() {
    let layouts: [fn(u32, u32) -> String; 3] = [
        hive,
        |day, hour| format!("eu/2026/12/{day:02}/{hour:02}/part"),
        |day, hour| format!("year=2026/month=12/day={day:02}/hour={hour:02}/part"),
    ];
    for name in layouts {
        let rig = five_days(name).await;
        assert_eq!(rig.summary(&over(range("03T10", "03T12"))).await.total, 2);
        assert_eq!(rig.store.fetched(), [9, 10, 11, 12].map(|hour| name(3, hour)));
        // Three levels at most above the day, the day itself, and its four hours.
        assert!(rig.store.listed().len() <= 9);
    }
}

#[tokio::test]
async fn a_record_filed_under_a_neighbouring_hour_counts_at_its_own_time() {
    let rig = Rig::new();
    rig.put(&hive(2, 0), record(1, 23)).await;
    assert_eq!(rig.summary(&over(range("01T23", "02T00"))).await.total, 1);
    assert_eq!(rig.summary(&over(range("02T00", "02T01"))).await.total, 0);
}

#[tokio::test]
async fn an_object_is_fetched_once_until_it_changes() {
    let rig = Rig::holding(record(1, 1)).await;
    let query = day([]);
    let (first, second) = tokio::join!(rig.summary(&query), rig.summary(&query));
    assert_eq!((first.total, second.total, rig.store.fetched().len()), (1, 1, 1));

    rig.put("part", record(1, 1) + &record(1, 2)).await;
    let same_data = Query { listed_since: Some(first.scan.listed_at), ..day([]) };
    assert_eq!((rig.summary(&same_data).await.total, rig.store.fetched().len()), (1, 0));
    assert_eq!((rig.summary(&query).await.total, rig.store.fetched().len()), (2, 1));
}

#[tokio::test]
async fn a_range_larger_than_the_cache_is_still_counted_exactly() {
    let rig = Rig::with(&[], 4096);
    for hour in 0..24 {
        rig.put(&hive(1, hour), record(1, hour).repeat(50)).await;
    }
    assert_eq!((rig.summary(&day([])).await.total, rig.store.fetched().len()), (1200, 24));
    assert_eq!(rig.summary(&day([])).await.total, 1200);
    assert!(!rig.store.fetched().is_empty(), "the cache held it all");
}

#[tokio::test]
async fn an_empty_range_says_where_the_nearest_data_is() {
    let rig = five_days(hive).await;
    assert_eq!(
        rig.summary(&over(range("20T00", "21T00"))).await.nearest.unwrap().to_rfc3339(),
        "2026-12-05T23:59:59+00:00"
    );
    assert!(rig.store.fetched().is_empty());

    let unpartitioned = Rig::holding(record(3, 1) + &record(9, 1)).await;
    assert_eq!(
        unpartitioned.summary(&over(range("07T00", "08T00"))).await.nearest.unwrap().to_rfc3339(),
        "2026-12-09T01:30:00+00:00"
    );
}

#[tokio::test]
async fn a_locator_reaches_only_the_record_that_it_was_made_for() {
    let rig = Rig::holding(record(1, 1)).await;
    rig.put("_private/part", record(1, 1)).await;
    let locator = rig.all(&day([])).await.remove(0).locator;
    for object in ["../part", "_private/part", "/part", "x/../part"] {
        let forged = Locator { object: object.into(), ..locator.clone() };
        assert!(rig.engine.detail("prod", &forged, Exposure::Masked).await.is_err(), "{object}");
    }
    rig.put("part", record(1, 2)).await;
    assert!(rig.engine.detail("prod", &locator, Exposure::Masked).await.unwrap_err().message.contains("changed"));
}

#[tokio::test]
async fn day_only_partitions_are_pruned_by_the_day() {
    let rig = five_days(|day, hour| format!("dt=2026-12-{day:02}/part-{hour}")).await;
    assert_eq!(rig.summary(&over(range("03T10", "03T12"))).await.total, 2);
    assert_eq!(rig.store.fetched().len(), 24);
}
