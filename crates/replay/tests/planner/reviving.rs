use dlqx_model::{Outcome, ReplayState};
use serde_json::json;

use crate::rig::Rig;

#[tokio::test]
async fn every_task_is_revived_though_each_revival_moves_the_others() {
    let rig = Rig::new().await;
    for number in 0..30 {
        rig.kill(&format!("task-{number}"), 900 - number, json!({}));
    }
    let plan = rig.plan().await;
    assert_eq!(plan.routes[0].destination, "the dead set");
    rig.kill("after-the-plan", 0, json!({}));
    rig.dead_set.contents().dead.reverse();

    let replay = rig.run(&plan).await;
    assert_eq!((replay.state, replay.sent), (ReplayState::Done, 30));
    let contents = rig.dead_set.contents();
    assert_eq!((contents.dead.len(), contents.live.len()), (1, 30));
    for (id, payload) in &contents.live {
        assert_eq!(*payload, json!({"to": id}).to_string());
    }
}

#[tokio::test]
async fn a_later_death_is_not_revived_in_place_of_the_planned_one() {
    let rig = Rig::new().await;
    rig.kill("retried-elsewhere", 900, json!({}));
    rig.kill("untouched", 800, json!({}));
    let plan = rig.plan().await;
    rig.dead_set.contents().dead[0]["dead_at"] = rig.ago(0).into();

    let replay = rig.run(&plan).await;
    assert_eq!((replay.sent, replay.failed), (1, 1));
    let failed = rig.replayer.journal.replay_tasks(replay.id, Some(Outcome::Failed), None, 10).await.unwrap();
    assert_eq!(failed[0].task_id, "retried-elsewhere");
    assert_eq!(rig.dead_set.contents().dead[0]["id"], "retried-elsewhere");
}
