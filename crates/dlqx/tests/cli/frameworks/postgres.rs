//! What is particular to PostgreSQL and its frameworks.

use serde_json::{Value, json};

use super::shop::{Framework, Shop};
use crate::support::{
    Site,
    postgres::{ADDRESS, execute, new_database, text},
    receiver::Receiver,
    redis::free_port,
    run, services, sorted, unique_name,
};

/// As Oban's migrations for Elixir make it, in a schema whose name needs quotes.
const ELIXIR: &str = r#"
    CREATE SCHEMA "my ""jobs"; SET search_path = "my ""jobs";
    CREATE TYPE oban_job_state AS ENUM ('available', 'scheduled', 'executing', 'retryable', 'completed', 'discarded', 'cancelled');
    CREATE TABLE oban_jobs (
        id bigserial PRIMARY KEY, state oban_job_state NOT NULL, queue text NOT NULL DEFAULT 'default', worker text NOT NULL,
        args jsonb NOT NULL, errors jsonb[] NOT NULL, attempt integer NOT NULL, max_attempts integer NOT NULL,
        inserted_at timestamp NOT NULL DEFAULT '2026-12-01 09:00', scheduled_at timestamp NOT NULL DEFAULT '2026-12-01 09:00',
        attempted_at timestamp, completed_at timestamp, attempted_by text[], discarded_at timestamp, priority integer DEFAULT 0,
        tags text[] DEFAULT '{}', meta jsonb DEFAULT '{}', cancelled_at timestamp);
    COMMENT ON TABLE oban_jobs IS '13';
    INSERT INTO oban_jobs (state, worker, args, errors, attempt, max_attempts, discarded_at)
    SELECT 'discarded', 'Shop.Charge', '{"n": 184467440737095516151}', ARRAY[
        '{"attempt": 1, "at": "2026-12-01T09:30:00Z", "error": "** (Mint.TransportError) timeout"}',
        '{"attempt": 2, "at": "2026-12-01T10:00:00Z", "error": "** (KeyError) key :chf not found\n    (shop 0.1.0) lib/shop/charge.ex:12: Shop.Charge.perform/1\n"}'
    ]::jsonb[], 2, 2, '2026-12-01 10:00:00.123456' FROM generate_series(1, 2500)"#;

#[test]
#[ignore = "needs PostgreSQL"]
fn elixirs_oban_is_read_in_any_schema_and_zone_over_tls_by_a_login_that_may_only_read() {
    let mut shop = Shop::new(Framework::Oban);
    let owner = shop.url.clone();
    let reader = unique_name();
    let rights = format!(
        r#"CREATE ROLE {reader} LOGIN; ALTER ROLE {reader} SET TimeZone = 'Asia/Tokyo'; GRANT USAGE ON SCHEMA "my ""jobs" TO {reader}"#
    );
    execute(&owner, format!("{ELIXIR}; {rights}")).unwrap();
    let authority = format!("{}/ca.pem", services("certificates"));
    shop.url = format!("{}?sslmode=verify-full&sslrootcert={authority}", owner.replace("dlqx@", &format!("{reader}@")));
    shop.run("summary", &[]).fails_with(&["oban_jobs is passed over", "permission denied"]);

    execute(&owner, format!(r#"GRANT SELECT ON "my ""jobs".oban_jobs TO {reader}"#)).unwrap();
    assert_eq!(shop.patterns(), [2500]);
    let task = shop.run("tasks", &["--json", "--text", "chf"]).text().lines().next().unwrap().to_owned();
    let facts = [
        r#""dead_at":"2026-12-01T10:00:00.123456Z""#,
        r#""error_type":"KeyError""#,
        r#""error_message":"key :chf not found""#,
        "184467440737095516151",
        "Mint.TransportError: timeout",
    ];
    assert!(facts.iter().all(|fact| task.contains(fact)), "{task}");
    run(shop.replay(&["--task", "7"])).fails_with(&["may only read"]);

    execute(&owner, format!(r#"GRANT UPDATE ON "my ""jobs".oban_jobs TO {reader}"#)).unwrap();
    assert_eq!(run(shop.replay(&["--task", "7"])).json()["sent"], 1);
    let live = r#"SELECT string_agg(concat_ws(' ', id, state, max_attempts, meta, discarded_at,
        scheduled_at BETWEEN timezone('UTC', now()) - interval '10 min' AND timezone('UTC', now())), ',')
        FROM "my ""jobs".oban_jobs WHERE state <> 'discarded'"#;
    assert_eq!(text(&owner, live.to_owned()), "7 available 3 {} t");
}

#[tokio::test]
#[ignore = "needs the job frameworks"]
async fn a_job_with_a_live_twin_is_refused_alone_after_a_caution() {
    let shop = Shop::new(Framework::River);
    let send = |orders| {
        let mut worker = shop.worker(&["send", orders]);
        worker.env("UNIQUE", "1");
        run(worker).text();
    };
    send("3");
    shop.work_until_dead(3).await;
    send("1");
    run(shop.replay(&[])).fails_with(&["3 jobs: unique"]);
    let replay: Value = serde_json::from_str(&run(shop.replay(&["--accept", "framework"])).out).unwrap();
    assert_eq!((&replay["sent"], &replay["failed"], shop.dead()), (&json!(2), &json!(1), 1), "{replay}");
}

#[tokio::test]
#[ignore = "needs the job frameworks"]
async fn pg_bosss_second_copy_is_a_caution_and_an_unknown_version_is_never_written_to() {
    let shop = Shop::new(Framework::PgBoss);
    let mut send = shop.worker(&["send", "2"]);
    send.env("DEAD_LETTER", "billing-dead");
    run(send).text();
    shop.work_until_dead(2).await;
    assert!(shop.run("queues", &["--json"]).json()["expires_at"].is_string());
    let generated = run(shop.site.dlqx(&["init", &format!("{}?password=s3cret", shop.url)])).text();
    assert!(generated.contains("?password=${DLQX_POSTGRES_PASSWORD}"), "{generated}");
    run(shop.replay(&[])).fails_with(&["2 jobs: also copied to a dead-letter queue"]);

    execute(&shop.url, "UPDATE pgboss.version SET version = 99".to_owned()).unwrap();
    let untouched = shop.dump();
    run(shop.replay(&["--accept", "framework"])).fails_with(&["has version 99 of its schema"]);
    run(shop.replay(&["--accept", "framework,destination"])).fails_with(&[]);
    assert_eq!(shop.dump(), untouched);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn any_table_is_read_by_its_fields_and_replayed_to_a_destination() {
    const PAYLOAD: &str = r#"{"displayName":"App\\Jobs\\Mail", "n":9007199254740993,"p":1.10}"#;
    let url = new_database(None);
    let table = format!(
        r#"CREATE TABLE "failed; jobs" (uuid uuid, "Kind" text, payload text, exception text, "failed at" timestamp(0));
        INSERT INTO "failed; jobs" SELECT gen_random_uuid(), kind, '{PAYLOAD}', 'Oops: no', '2026-12-01 10:00'
        FROM unnest(ARRAY['it''s dead', 'it''s dead', 'live']) AS kind"#
    );
    execute(&url, table).unwrap();
    let receiver = Receiver::accepting();
    let site_with = |dead_at: &str| {
        let fields = format!(
            "id = '/uuid', dead_at = '{dead_at}', event = '/payload/displayName', error_message = '/exception'"
        );
        let keys = format!(r#"table = 'failed; jobs', only = {{ Kind = "it's dead" }}, fields = {{ {fields} }}"#);
        Site::reading(&format!("kind = 'postgres', url = '{url}', {keys}"), &receiver.destination())
    };
    run(site_with("/failed_at").ever(&["summary"])).fails_with(&[r#"has no column "failed_at", only Kind, exception"#]);
    let site = site_with("/failed at");
    assert_eq!(sorted(&site.tasks(), "event"), [r"App\Jobs\Mail"; 2]);
    assert_eq!(run(site.replay(&[])).json()["sent"], 2);
    assert!(receiver.received().iter().all(|request| request.body == PAYLOAD.as_bytes()));
    assert_eq!(text(&url, r#"SELECT count(*)::text FROM "failed; jobs""#.to_owned()), "3");

    execute(&url, r#"UPDATE "failed; jobs" SET uuid = (SELECT gen_random_uuid())"#.to_owned()).unwrap();
    assert_eq!(site.tasks().len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_mistake_names_its_cause_and_shows_no_password() {
    let mistakes = [
        (format!("postgres://guarded:s3cret@{ADDRESS}/postgres"), "refuses the login"),
        (format!("postgres://dlqx:s3cret@{ADDRESS}/missing"), r#"database "missing" does not exist"#),
        (format!("postgresql://dlqx:s3cret@127.0.0.1:{}/jobs", free_port()), "cannot be reached"),
        (new_database(None), "has no table of River, Oban or pg-boss"),
    ];
    for (url, cause) in mistakes {
        let ran = run(Site::new("").dlqx(&["summary", &url]));
        assert!(!ran.err.contains("s3cret"), "{}", ran.err);
        ran.fails_with(&[cause]);
    }
}
