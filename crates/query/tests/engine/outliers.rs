use dlqx_model::{Facet, Narrowing, Query};
use dlqx_query::Progress;
use serde_json::{Value, json};

use crate::support::{Rig, day, over, range};

/// A day of `calm` tasks an hour, and 600 more at noon that `spike` changes.
async fn archive(calm: usize, spike: Value) -> Rig {
    let task = |number: usize, hour: usize| {
        json!({
            "id": number, "dead_at": format!("2026-12-01T{hour:02}:30:00Z"), "event": "mail.send", "error_type": "Usual",
            "workspace_id": format!("ws_{}", number % 7), "actor": format!("user_{}", number % 11),
            "payload": {"version": format!("4.{}", number % 5), "page": number},
        })
    };
    let planted = (0..600).map(|number| {
        let mut task = task(100_000 + number, 12);
        task.as_object_mut().unwrap().extend(spike.as_object().unwrap().clone());
        task
    });
    let background = (0..24 * calm).map(|number| task(number, number / calm));
    Rig::holding(background.chain(planted).map(|task| task.to_string()).collect::<String>()).await
}

async fn outliers(rig: &Rig, query: Query) -> Vec<String> {
    let mut named = Vec::new();
    for outlier in rig.engine.outliers(&query, &Progress::default()).await.unwrap().0 {
        let mut narrowed = query.clone();
        narrowed.filter.0.push(outlier.narrow);
        let share = rig.summary(&narrowed).await.total as f64 / rig.summary(&query).await.total as f64;
        assert_eq!((outlier.share, outlier.share > outlier.share_elsewhere), (share, true));
        named.push(format!("{} = {}", outlier.field, outlier.value));
    }
    named
}

#[tokio::test]
async fn a_spike_shows_its_value_and_makes_none_up_for_the_hours_beside_it() {
    for calm in [3, 200] {
        let rig = archive(calm, json!({"payload": {"version": "4.3"}})).await;
        for spike in [day([Narrowing::Died(range("01T12", "01T13"))]), over(range("01T12", "01T13"))] {
            assert_eq!(outliers(&rig, spike).await, ["payload.version = 4.3"]);
        }
        assert_eq!(outliers(&rig, over(range("01T02", "01T12"))).await, [""; 0]);
    }
}

#[tokio::test]
async fn ids_times_copies_and_what_the_filter_says_are_left_out() {
    let payload = json!({
        "page": 5, "import": "4d765f58-ffca-4a8c-9d9b-48956b1c0f94", "day": "2026-12-01", "owner": "ws_big", "args": [0, "bulk"],
    });
    let rig =
        archive(50, json!({"workspace_id": "ws_big", "actor": "robot", "error_type": "Odd", "payload": payload})).await;
    let noon = Narrowing::Died(range("01T12", "01T13"));
    let rest = ["actor = robot", "payload.args.0 = 0", "payload.args.1 = bulk"];
    assert_eq!(outliers(&rig, day([noon.clone()])).await, [&["workspace_id = ws_big"], &rest[..]].concat());
    assert_eq!(outliers(&rig, day([noon, Narrowing::is(Facet::Workspace, "ws_big")])).await, rest);
    let of_a_pattern = outliers(&rig, day([Narrowing::is(Facet::ErrorType, "Odd")])).await;
    assert_eq!(of_a_pattern[..2], ["workspace_id = ws_big", "actor = robot"]);
}
