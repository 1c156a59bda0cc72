use std::sync::Arc;

use chrono::TimeDelta;
use dlqx_cell::{EventRule, EventRules, source::Freshness};
use dlqx_model::{Action, CheckName, PreviewRequest, Verdict};
use serde_json::json;

use crate::rig::{Rig, check};

#[tokio::test]
async fn a_task_is_planned_once_from_its_latest_death() {
    let rig = Rig::new().await;
    rig.kill("twice", 900, json!({}));
    rig.kill("twice", 600, json!({"event": "mail.retry"}));

    let plan = rig.plan().await;
    assert_eq!((plan.selected, plan.earlier_deaths, plan.to_send), (2, 1, 1));
    assert_eq!(plan.events[0].value, "mail.retry");
    assert_eq!(plan.frozen_at, rig.replayer.clock.now());
}

#[tokio::test]
async fn a_task_is_too_old_one_second_after_its_max_age() {
    let rule = EventRule { prefix: "mail.".to_owned(), idempotent: None, max_age: Some(TimeDelta::hours(1)) };
    let rig = Rig::with(|cell| cell.rules = Arc::new(EventRules::new(vec![rule]))).await;
    rig.kill("by-enqueueing", 600, json!({"enqueued_at": rig.ago(3600)}));
    rig.kill("by-death", 3599, json!({}));
    rig.kill("without-a-rule", 9000, json!({"event": "report.build"}));

    for too_old in [0, 1, 2, 2] {
        let plan = rig.plan().await;
        assert_eq!((plan.too_old, plan.to_send), (too_old, 3 - too_old));
        rig.let_pass(1);
    }
    let dismissal = rig.preview(PreviewRequest { action: Action::Dismiss, ..rig.query().into() }).await;
    assert_eq!(dismissal.to_send, 3);
}

#[tokio::test]
async fn a_pattern_is_still_failing_until_it_has_been_quiet_for_five_minutes_and_the_lag() {
    let rig = Rig::new().await;
    rig.kill("a", 359, json!({}));
    assert_eq!(check(&rig.plan().await, CheckName::StillFailing).verdict, Verdict::Caution);

    rig.let_pass(1);
    assert_eq!(check(&rig.plan().await, CheckName::StillFailing).verdict, Verdict::Ok);
}

#[tokio::test]
async fn quiet_proves_nothing_in_a_queue_that_was_not_collected() {
    let rig = Rig::with(|cell| cell.source.knowledge.freshness = Freshness::LastCollection).await;
    rig.kill("a", 3000, json!({}));

    let plan = rig.plan().await;
    let still_failing = check(&plan, CheckName::StillFailing);
    assert_eq!(still_failing.verdict, Verdict::Caution);
    assert_eq!(still_failing.detail, "Cannot tell: the queue of jobs has not been collected lately.");
}

#[tokio::test]
async fn the_watch_is_a_quarter_longer_than_the_tasks_took_to_die() {
    let rig = Rig::new().await;
    rig.kill("quick", 600, json!({"enqueued_at": rig.ago(610)}));
    rig.kill("slow", 600, json!({"enqueued_at": rig.ago(680)}));

    let watch = rig.plan().await.watch;
    assert_eq!((watch.suggested_seconds, watch.delivery_lag_seconds), (100, 60));
}

#[tokio::test]
async fn what_another_replay_holds_or_has_dismissed_is_left_out() {
    let rig = Rig::new().await;
    rig.kill("dismissed", 900, json!({}));
    rig.run(&rig.preview(PreviewRequest { action: Action::Dismiss, ..rig.query().into() }).await).await;
    rig.kill("held", 800, json!({}));
    let _unsent = rig.confirm(&rig.plan().await).await;
    rig.kill("open", 700, json!({}));

    let plan = rig.plan().await;
    assert_eq!((plan.already_dismissed, plan.in_other_replay, plan.to_send), (1, 1, 1));
    let with_replayed = rig.preview(PreviewRequest { include_replayed: true, ..rig.query().into() }).await;
    assert_eq!((with_replayed.in_other_replay, with_replayed.to_send), (1, 2));
}
