use dlqx_cell::{Routes, Target, TargetOptions};
use dlqx_model::Purpose;
use serde_json::json;

use crate::rig::Rig;

#[tokio::test]
async fn tasks_go_in_the_order_of_enqueueing_and_else_of_death() {
    let rig = Rig::new().await;
    rig.kill("third", 900, json!({}));
    rig.kill("second", 800, json!({"enqueued_at": rig.ago(1000)}));
    rig.kill("first", 700, json!({"enqueued_at": rig.ago(2000)}));

    assert_eq!(rig.sending_order().await, ["first", "second", "third"]);
}

#[tokio::test]
async fn workspaces_take_turns() {
    let rig = Rig::new().await;
    for (id, seconds_ago) in [("a1", 900), ("a2", 890), ("a3", 880), ("b1", 870), ("b2", 860), ("c1", 850)] {
        rig.kill(id, seconds_ago, json!({"workspace_id": id[..1]}));
    }

    assert_eq!(rig.sending_order().await, ["a1", "b1", "c1", "a2", "b2", "a3"]);
}

fn kill_three_of_one_pattern_then_one_of_another(rig: &Rig) {
    for (id, seconds_ago) in [("common-1", 900), ("common-2", 890), ("common-3", 880)] {
        rig.kill(id, seconds_ago, json!({"workspace_id": "a"}));
    }
    rig.kill("rare", 870, json!({"workspace_id": "a", "error": {"type": "KeyError", "message": "no address"}}));
}

#[tokio::test]
async fn a_canary_of_two_tries_both_patterns() {
    let rig = Rig::new().await;
    kill_three_of_one_pattern_then_one_of_another(&rig);

    assert_eq!(rig.sending_order().await, ["common-1", "rare", "common-2", "common-3"]);
}

#[tokio::test]
async fn on_a_read_channel_no_task_overtakes_an_older_one_of_its_workspace() {
    let rig = Rig::with(|cell| {
        let options = TargetOptions { purpose: Some(Purpose::Read), ..TargetOptions::default() };
        let target = Target::new(cell.source.abilities.revive.clone().unwrap(), options);
        cell.routes = Routes::new(&cell.source, vec![(String::new(), target)], None).unwrap();
    })
    .await;
    kill_three_of_one_pattern_then_one_of_another(&rig);

    assert_eq!(rig.sending_order().await, ["common-1", "common-2", "common-3", "rare"]);
}
