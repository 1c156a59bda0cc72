//! What holds for every broker that is read from.

use serde_json::json;

use super::{conformance, place::Place};
use crate::support::{
    AWKWARD_PAYLOAD, HOSTILE, Site,
    mail::{Mail, bodies},
    receiver::Receiver,
    run,
    server::outcome,
    sorted,
};

conformance! {
    [
        every_message_is_one_task_and_looking_changes_nothing,
        a_body_keeps_its_text_in_search_export_and_replay,
        headers_and_body_paths_can_name_the_event_and_the_workspace,
        what_is_missing_is_an_error_and_not_an_empty_screen,
    ]
    for
    #[ignore = "needs Kafka"] kafka,
    #[ignore = "needs moto"] sqs,
    #[ignore = "needs RabbitMQ"] classic_queue,
    #[ignore = "needs RabbitMQ"] quorum_queue,
    #[ignore = "needs RabbitMQ"] stream,
    #[ignore = "needs RabbitMQ"] super_stream,
}

async fn every_message_is_one_task_and_looking_changes_nothing(place: Place) {
    let site = Site::reading(&place.source(), "");
    place.look(&site);
    assert_eq!(site.tasks().len(), 0);

    let mut mails = Mail::numbered((0..20).chain([7]));
    place.put(&mails).await;
    place.look(&site);
    let first = site.tasks();
    let mut ids = sorted(&first, "id");
    ids.dedup();
    assert_eq!(ids.len(), 21, "two identical messages stay two");
    assert!(first.iter().all(|task| task["pattern"] == first[0]["pattern"] && task["dead_at_basis"].is_string()));

    let later = Mail::numbered([7, 99]);
    place.put(&later).await;
    place.look(&site);
    place.look(&site);
    let second = site.tasks();
    assert!(second.len() == 23 && first.iter().all(|task| second.contains(task)), "{second:?}");
    mails.extend(later);
    assert_eq!(bodies(&place.consume().await), bodies(&mails));
}

async fn a_body_keeps_its_text_in_search_export_and_replay(place: Place) {
    let receiver = Receiver::accepting();
    let site = Site::reading(&place.source(), &receiver.destination());
    let text = HOSTILE.replace('\u{1b}', "");
    let mails = [AWKWARD_PAYLOAD, "{\r\n  \"pretty\": 1.0\r\n}\n", &text].map(Mail::new);
    place.put(&mails).await;
    place.look(&site);

    let found = run(site.ever(&["tasks", "--json", "--text", "18446744073709551615"])).text();
    assert!(found.lines().count() == 1 && found.contains(AWKWARD_PAYLOAD), "{found}");
    assert_eq!(run(site.ever(&["tasks", "--json", "--text", "DROP TABLE"])).json()["payload"], text);
    assert_eq!(outcome(&run(site.replay_now(&[])).json()), ("done", [3, 0, 0, 0]));
    assert_eq!(bodies(&Place::Http(receiver).consume().await), bodies(&mails));
}

async fn headers_and_body_paths_can_name_the_event_and_the_workspace(place: Place) {
    let fields = ", fields = { event = 'header:kind', workspace_id = '/payload/tenant/id' }";
    let site = Site::reading(&(place.source() + fields), "");
    place.put(&[Mail::new(r#"{"tenant":{"id":"acme"}}"#).with("kind", "invoice.send")]).await;
    place.look(&site);
    let task = run(site.ever(&["tasks", "--json", "--event-prefix", "invoice.", "--workspace", "acme"])).json();
    assert_eq!((&task["event"], &task["payload"]), (&json!("invoice.send"), &json!({"tenant": {"id": "acme"}})));
}

async fn what_is_missing_is_an_error_and_not_an_empty_screen(mut place: Place) {
    place.remove().await;
    let site = Site::reading(&place.source(), "");
    let (look, cause) = match place {
        Place::Sqs(_) => (site.collect(&[]), "does not exist"),
        Place::Queue(_) => (site.collect(&[]), "no queue 'it'"),
        Place::Stream(_) => (site.ever(&["summary"]), "no such stream"),
        Place::SuperStream(_) => (site.ever(&["summary"]), "the virtual host"),
        _ => (site.ever(&["summary"]), "cannot be used"),
    };
    let ran = run(look);
    assert!(!ran.err.contains("guest"), "{}", ran.err);
    ran.fails_with(&[cause]);
}
