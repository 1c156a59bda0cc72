//! What holds for every destination.

use std::collections::HashSet;

use super::{conformance, place::Place};
use crate::support::{AWKWARD_PAYLOAD, Site, run, server::outcome, task, task_with_payload};

conformance! {
    [
        each_payload_arrives_once_byte_for_byte_with_its_attributes,
        a_second_replay_arrives_too_under_new_keys,
        a_preview_and_a_check_up_send_nothing,
        what_is_gone_fails_its_tasks_and_leaves_none_in_doubt,
    ]
    for
    http,
    #[ignore = "needs Kafka"] kafka,
    #[ignore = "needs moto"] sqs,
    #[ignore = "needs moto"] sqs_fifo,
    #[ignore = "needs RabbitMQ"] classic_queue,
    #[ignore = "needs RabbitMQ"] quorum_queue,
    #[ignore = "needs RabbitMQ"] exchange,
    #[ignore = "needs RabbitMQ"] stream,
}

const ACCEPT: [&str; 2] = ["--accept", "strategy,replayed-before"];

async fn each_payload_arrives_once_byte_for_byte_with_its_attributes(place: Place) {
    let site = Site::new(&place.destination());
    site.add("part", (0..125).map(|number| task_with_payload(number, AWKWARD_PAYLOAD)));
    assert_eq!(outcome(&run(site.replay(&ACCEPT)).json()), ("done", [125, 0, 0, 0]));

    let mails = place.consume().await;
    let task_id = place.header_name("task_id");
    assert!(mails.len() == 125 && mails.iter().all(|mail| mail.body == AWKWARD_PAYLOAD.as_bytes()));
    assert_eq!(HashSet::<_>::from_iter(mails.iter().map(|mail| mail.header(&task_id))).len(), 125);
    let first = mails.iter().find(|mail| mail.header(&task_id) == Some("t-1")).unwrap();
    let values = ["event", "task_group", "workspace_id", "actor", "replay_id"];
    let values = values.map(|name| first.header(&place.header_name(name)).unwrap());
    assert_eq!(values, ["mail.send", "mail", "ws_1", "user_1", "R-1"]);
}

async fn a_second_replay_arrives_too_under_new_keys(place: Place) {
    let site = Site::new(&place.destination());
    site.add("part", (0..3).map(task));
    run(site.replay(&ACCEPT)).text();
    run(site.replay(&[&ACCEPT[..], &["--include-replayed"]].concat())).text();

    let mails = place.consume().await;
    let key = place.header_name("idempotency_key");
    let keys = mails.iter().map(|mail| mail.header(&key).or(mail.header("idempotency-key")).unwrap());
    assert_eq!((mails.len(), HashSet::<_>::from_iter(keys).len()), (6, 6));
}

async fn a_preview_and_a_check_up_send_nothing(place: Place) {
    let site = Site::new(&place.destination());
    site.add("part", (0..3).map(task));
    assert_eq!(run(site.on_day(&["replay", "--dry-run", "--json"])).json()["to_send"], 3);
    run(site.dlqx(&["doctor", "--config", "dlqx.toml"])).text();
    assert_eq!(place.consume().await, []);
}

async fn what_is_gone_fails_its_tasks_and_leaves_none_in_doubt(mut place: Place) {
    place.remove().await;
    let cause = match place {
        Place::Http(_) => "refused",
        Place::Sqs(_) => "does not exist",
        Place::Exchange(_) => "has no binding for",
        Place::Kafka(..) => "cannot be used",
        _ => "there is no queue",
    };
    let site = Site::new(&place.destination());
    site.add("part", (0..2).map(task));
    // Only a publish tells that an exchange has lost its binding.
    if !matches!(place, Place::Exchange(_)) {
        run(site.replay(&ACCEPT)).fails_with(&["--accept destination"]);
    }
    run(site.replay(&["--accept", "strategy,destination"])).fails_with(&["t-0, t-1 in a: Send failed", cause]);
    assert_eq!(outcome(&site.history()[0]).1, [0, 2, 0, 0]);
}
