CREATE FUNCTION refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$BEGIN RAISE EXCEPTION 'audit events are append-only'; END$$;
CREATE TABLE _sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE alerts (
    number bigint NOT NULL,
    id text NOT NULL,
    alert text NOT NULL
);
ALTER TABLE alerts ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME alerts_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE audit_events (
    number bigint NOT NULL,
    at bigint NOT NULL,
    actor text,
    action text NOT NULL,
    replay bigint,
    detail text
);
ALTER TABLE audit_events ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME audit_events_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE checkpoints (
    queue bigint NOT NULL,
    checkpoint text NOT NULL
);
CREATE TABLE collected_days (
    queue bigint NOT NULL,
    day bigint NOT NULL,
    written_at bigint NOT NULL,
    counted text
);
CREATE TABLE collected_messages (
    queue bigint NOT NULL,
    message bigint NOT NULL
);
CREATE TABLE collections (
    environment text NOT NULL,
    cell text NOT NULL,
    last text NOT NULL,
    collected_until bigint
);
CREATE TABLE plan_bodies (
    plan bigint NOT NULL,
    seq bigint NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE plan_kinds (
    plan bigint NOT NULL,
    cell text NOT NULL,
    event text NOT NULL,
    pattern text NOT NULL
);
CREATE TABLE plan_tasks (
    plan bigint NOT NULL,
    seq bigint NOT NULL,
    task_key bigint NOT NULL,
    task_id text NOT NULL,
    dead_at bigint NOT NULL,
    death_key text NOT NULL,
    locator text NOT NULL,
    pattern text NOT NULL,
    route bigint NOT NULL,
    order_key bigint,
    confirmed bigint DEFAULT 0 NOT NULL,
    state text DEFAULT 'planned'::text NOT NULL,
    doubted bigint DEFAULT 0 NOT NULL,
    temporary bigint DEFAULT 0 NOT NULL,
    attempted_at bigint,
    detail text,
    quote text,
    fingerprint bigint,
    errored bigint DEFAULT 0 NOT NULL,
    cut_off bigint DEFAULT 0 NOT NULL,
    succeeded_at bigint,
    bytes bigint DEFAULT 0 NOT NULL
);
CREATE TABLE plans (
    number bigint NOT NULL,
    id text NOT NULL,
    environment text NOT NULL,
    frozen_at bigint NOT NULL,
    include_replayed bigint NOT NULL,
    preview text,
    edited_body bytea,
    edit_summary text
);
ALTER TABLE plans ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME plans_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE replays (
    number bigint NOT NULL,
    plan bigint NOT NULL,
    action text NOT NULL,
    actor text NOT NULL,
    reason text NOT NULL,
    accepted text NOT NULL,
    override_reason text,
    started_at bigint NOT NULL,
    epoch bigint DEFAULT 1 NOT NULL,
    course text NOT NULL,
    is_active bigint NOT NULL,
    last_sent_at bigint,
    checked_at bigint,
    in_flight bigint DEFAULT 0 NOT NULL,
    sent bigint DEFAULT 0 NOT NULL,
    failed bigint DEFAULT 0 NOT NULL,
    in_doubt bigint DEFAULT 0 NOT NULL,
    skipped bigint DEFAULT 0 NOT NULL,
    possibly_duplicated bigint DEFAULT 0 NOT NULL,
    died_again_same bigint DEFAULT 0 NOT NULL,
    died_again_other bigint DEFAULT 0 NOT NULL,
    died_again_unexplained bigint DEFAULT 0 NOT NULL,
    is_check_behind bigint DEFAULT 0 NOT NULL,
    succeeded bigint DEFAULT 0 NOT NULL,
    retired bigint
);
ALTER TABLE replays ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME replays_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE retired_tasks (
    plan bigint NOT NULL,
    seq bigint NOT NULL,
    route bigint NOT NULL,
    task_id text NOT NULL,
    dead_at bigint NOT NULL,
    attempted_at bigint NOT NULL
);
CREATE TABLE returns (
    replay bigint NOT NULL,
    death_key text NOT NULL,
    seq bigint,
    sent_at bigint NOT NULL,
    dead_at bigint NOT NULL,
    pattern text NOT NULL,
    same_error bigint NOT NULL,
    task_key bigint,
    has_error bigint DEFAULT 1 NOT NULL
);
CREATE TABLE secrets (
    name text NOT NULL,
    value bytea NOT NULL
);
CREATE TABLE sightings (
    environment text NOT NULL,
    pattern text NOT NULL,
    cell text NOT NULL,
    first_seen bigint NOT NULL,
    last_seen bigint NOT NULL
);
CREATE TABLE triage_entries (
    number bigint NOT NULL,
    environment text NOT NULL,
    entry text NOT NULL
);
ALTER TABLE triage_entries ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME triage_entries_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE watches (
    environment text NOT NULL,
    cell text NOT NULL,
    watch text NOT NULL
);
CREATE TABLE webhooks (
    name text NOT NULL,
    delivered bigint NOT NULL,
    held_until bigint NOT NULL
);
INSERT INTO _sqlx_migrations VALUES (1, 'journal', '2027-01-01 06:45:25.785159+00', true, '\x287f9d9e699712ebf3ad01ae755b67b3edbabc4ab1ab43fe8f3c88c8186c0885292b04f1962ae692839d7faee6dfd922', 38742584);
INSERT INTO _sqlx_migrations VALUES (2, 'quotes', '2027-01-01 06:45:25.82533+00', true, '\x9df27533ebd94a72e1c80a8ab0d3d5ef91f299f0646d2b2b87627410d16f249cb9e34bcbd035bb77d78350eea3f04141', 4298017);
INSERT INTO _sqlx_migrations VALUES (3, 'evidence', '2027-01-01 06:45:25.830898+00', true, '\xea3b156a6d23f8835521db39a26eedf41ba6b4eccfc04ddc3c42022babd65f2960b35d05fb05554ffd0657aafe54e5ad', 4509693);
INSERT INTO _sqlx_migrations VALUES (4, 'successes', '2027-01-01 06:45:25.842117+00', true, '\xb6699866413906615e24be8920f646b50f9038fb71758519994b9c067edd5320f43b824cbb40540ce1d9ffafd3624911', 1762537);
INSERT INTO _sqlx_migrations VALUES (5, 'bodies', '2027-01-01 06:45:25.844366+00', true, '\xc69cb7d107782b46c31dca3828285c551f678ca12d3d811d522e81bffe3509885e199c9ff15eda0182051a651841569f', 6172472);
INSERT INTO _sqlx_migrations VALUES (6, 'checkpoints', '2027-01-01 06:45:25.851228+00', true, '\xc9422708880a242574b81aab198c9fcce4645c3e1332d24a816d6373f0bc7c079a7cbfe52d766a4d0d06f7923b739ccd', 19490995);
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (1, 1798785926196480, 'root', 'replay.confirmed', 1, '<img src=x onerror=alert(1)>''; DROP TABLE replays;--=1+1
X-Evil: 1[31m');
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (2, 1798785926197462, 'root', 'caution.accepted', 1, 'messages: 1 task will fail. The record has no payload. Set body = "record" to send whole records.');
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (3, 1798785926276822, NULL, 'replay.ended', 1, 'done');
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (4, 1798785927057125, 'root', 'tasks.dismissed', 2, 'fixed');
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (5, 1798785927057476, 'root', 'caution.accepted', 2, 'strategy: These tasks'' work will never be done.');
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (6, 1798785927132686, 'root', 'replay.confirmed', 3, 'fixed');
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (7, 1798785927135743, 'root', 'caution.accepted', 3, 'still-failing: TimeoutError last killed a task 0 s ago.');
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (8, 1798785927136156, 'root', 'payload.edited', 3, 't-4 in a: payload.n: [-4-]{+40+}');
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (9, 1798785927211972, NULL, 'replay.ended', 3, 'done');
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (10, 1798785927314182, 'root', 'replay.confirmed', 4, 'fixed');
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (11, 1798785927314621, 'root', 'caution.accepted', 4, 'still-failing: TimeoutError last killed a task 0 s ago.');
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (12, 1798785927372971, 'root', 'replay.pause', 4, NULL);
INSERT INTO audit_events OVERRIDING SYSTEM VALUE VALUES (13, 1798785927473891, 'root', 'pattern.acknowledge', NULL, '{"at":"2027-01-01T06:45:27.442951900Z","actor":"root","environment":"prod","cells":["a"],"pattern":"p2-9747c5c1ee94","title":"TimeoutError timed out","event":"mail.send","action":"acknowledge","until":null,"note":"On it"}');
INSERT INTO plan_bodies VALUES (3, 0, '\x7b226e223a34307d');
INSERT INTO plan_kinds VALUES (1, 'a', 'mail.send', 'p2-9747c5c1ee94');
INSERT INTO plan_kinds VALUES (2, 'a', 'mail.send', 'p2-9747c5c1ee94');
INSERT INTO plan_kinds VALUES (3, 'a', 'mail.send', 'p2-9747c5c1ee94');
INSERT INTO plan_kinds VALUES (4, 'a', 'mail.send', 'p2-9747c5c1ee94');
INSERT INTO plan_tasks VALUES (1, 0, 7952872902720722383, 't-0', 1796119200000000, 'f2fe49bf34afa435656cb7bf4a290673', 'a:0:3c38b78f62651978:part', 'p2-9747c5c1ee94', 0, NULL, 1, 'sent', 0, 0, 1798785926253002, NULL, NULL, 6461870608899580445, 0, 0, NULL, 189);
INSERT INTO plan_tasks VALUES (1, 1, 1958076458429982857, 't-1', 1796119200001000, 'fce23167652b422f82720c1a0eb1cf2e', 'a:190:261d0eccd171690f:part', 'p2-9747c5c1ee94', 0, NULL, 1, 'sent', 0, 0, 1798785926253002, NULL, NULL, -6598709512798131874, 0, 0, NULL, 189);
INSERT INTO plan_tasks VALUES (1, 2, 4672669300300659378, 't-2', 1796119200002000, '0490bbe6cf4ccc297236af972a53e6e5', 'a:380:5a56de3ef3addff5:part', 'p2-9747c5c1ee94', 0, NULL, 1, 'sent', 0, 0, 1798785926253002, NULL, NULL, 8813931537548267833, 0, 0, NULL, 189);
INSERT INTO plan_tasks VALUES (1, 3, -2421484435516705058, 't-7', 1796119200007000, '63f38a01bce4c615182d4d659ec956a3', 'a:1398:614f97a6c9912143:part', 'p2-9747c5c1ee94', 0, NULL, 1, 'failed', 0, 0, 1798785926253002, 'The record has no payload. Set body = "record" to send whole records', NULL, -2792911588893365997, 0, 0, NULL, 171);
INSERT INTO plan_tasks VALUES (2, 0, -8544854923814472309, 't-3', 1796119200003000, 'ff3ff2c49eb0fdcea9588c27c1431c68', 'a:570:d6d15ab7e59efff9:part', 'p2-9747c5c1ee94', 0, NULL, 1, 'dismissed', 0, 0, 1798785927050290, NULL, NULL, 2261544066725901763, 0, 0, NULL, 194);
INSERT INTO plan_tasks VALUES (3, 0, 4475469890529627759, 't-4', 1796119200004000, '0e8aef47e6b63d5e03bd0074bf1ae46e', 'a:765:e516ae26a36734ab:part', 'p2-9747c5c1ee94', 0, NULL, 1, 'sent', 0, 0, 1798785927185979, NULL, NULL, 6332848636314304460, 0, 0, NULL, 199);
INSERT INTO plan_tasks VALUES (4, 0, -959190061185275670, 't-5', 1796119200005000, '15da086772ace686a529d051bf49659d', 'a:957:1fde352827888756:part', 'p2-9747c5c1ee94', 0, NULL, 1, 'pending', 0, 0, NULL, NULL, NULL, -1926966830624362723, 0, 0, NULL, 192);
INSERT INTO plan_tasks VALUES (4, 1, 2547639214069674309, 't-6', 1796119200006000, '51b0d0481597ff9631d80a9fa528cefb', 'a:1150:293054e083f552b6:part', 'p2-9747c5c1ee94', 0, NULL, 1, 'pending', 0, 0, NULL, NULL, NULL, 3270278487971345044, 0, 0, NULL, 247);
INSERT INTO plans OVERRIDING SYSTEM VALUE VALUES (1, 'e2f32cdf63ae0ea1ffbc091462411965', 'prod', 1798785926088670, 0, '{"plan_id":"e2f32cdf63ae0ea1ffbc091462411965","frozen_at":"2027-01-01T06:45:26.088670718Z","query":{"environment":"prod","cells":["a"],"from":"2026-12-01T00:00:00Z","to":"2026-12-02T00:00:00Z","narrow":[{"by":"facet","facet":"workspace_id","value":"sent","exclude":false}]},"action":"resend","picked":false,"include_replayed":false,"selected":4,"earlier_deaths":0,"already_replayed":0,"already_dismissed":0,"in_other_replay":0,"too_old":0,"replayed_too_often":0,"to_send":4,"workspaces":1,"routes":[{"cell":"a","event_prefix":"","destination":"SQS http://127.0.0.1:1/123456789012/jobs","address_digest":"4db8785a","body":"payload","lane":{"channel":"queue","purpose":"write","lossy":false},"tasks":4}],"events":[{"value":"mail.send","count":4}],"other_events":{"values":0,"count":0},"patterns":[{"id":"p2-9747c5c1ee94","label":"TimeoutError","class":"transient","count":4}],"other_patterns":{"values":0,"count":0},"envelopes":{"addresses":[],"headers_added":[{"value":"actor","count":3},{"value":"event","count":3},{"value":"idempotency_key","count":3},{"value":"replay_id","count":3},{"value":"task_group","count":3},{"value":"task_id","count":3},{"value":"workspace_id","count":3}],"headers_removed":[]},"spent_retries":0,"reset_retries":false,"choices":[{"action":"resend","verdict":"ok","why":"Sends each task again under its own id.","recommended":false},{"action":"delayed_resend","verdict":"ok","why":"Waits, then spreads the tasks out with jitter.","recommended":true},{"action":"error_channel","verdict":null,"why":"a names no error channel.","recommended":false}],"checks":[{"name":"strategy","verdict":"ok","detail":"Sends each task again under its own id."},{"name":"destination","verdict":"ok","detail":"Reached in 42 ms."},{"name":"messages","verdict":"caution","detail":"1 task will fail. The record has no payload. Set body = \"record\" to send whole records."},{"name":"still-failing","verdict":"ok","detail":"No death in the last 2 h."}],"warnings":[],"gaps":{"records":0,"objects":0,"cells":0,"queues":0,"uncollected":0,"stale_statuses":false,"cold_objects":0,"notices":[],"problems":[]},"watch":{"suggested_seconds":300,"basis":"The records do not say how long these tasks took to die.","delivery_lag_seconds":5,"unmarked":0,"blind_spot":null,"collects":[],"collect_every_seconds":0,"cannot_collect":null},"edited":false,"changes":[],"diffs":[],"transformed":null,"first_body":null,"notes":[]}', NULL, NULL);
INSERT INTO plans OVERRIDING SYSTEM VALUE VALUES (2, '7e387949e5cbed926e01a4c13f9ce03a', 'prod', 1798785927029883, 0, '{"plan_id":"7e387949e5cbed926e01a4c13f9ce03a","frozen_at":"2027-01-01T06:45:27.029883232Z","query":{"environment":"prod","cells":["a"],"from":"2026-12-01T00:00:00Z","to":"2026-12-02T00:00:00Z","narrow":[{"by":"facet","facet":"workspace_id","value":"dismissed","exclude":false}]},"action":"dismiss","picked":false,"include_replayed":false,"selected":1,"earlier_deaths":0,"already_replayed":0,"already_dismissed":0,"in_other_replay":0,"too_old":0,"replayed_too_often":0,"to_send":1,"workspaces":1,"routes":[{"cell":"a","event_prefix":"","destination":"","address_digest":null,"body":"payload","lane":{"channel":"queue","purpose":"write","lossy":false},"tasks":1}],"events":[{"value":"mail.send","count":1}],"other_events":{"values":0,"count":0},"patterns":[{"id":"p2-9747c5c1ee94","label":"TimeoutError","class":"transient","count":1}],"other_patterns":{"values":0,"count":0},"envelopes":{"addresses":[],"headers_added":[],"headers_removed":[]},"spent_retries":0,"reset_retries":false,"choices":[],"checks":[{"name":"strategy","verdict":"caution","detail":"These tasks'' work will never be done."}],"warnings":[],"gaps":{"records":0,"objects":0,"cells":0,"queues":0,"uncollected":0,"stale_statuses":false,"cold_objects":0,"notices":[],"problems":[]},"watch":{"suggested_seconds":0,"basis":"","delivery_lag_seconds":0,"unmarked":0,"blind_spot":null,"collects":[],"collect_every_seconds":0,"cannot_collect":null},"edited":false,"changes":[],"diffs":[],"transformed":null,"first_body":null,"notes":[]}', NULL, NULL);
INSERT INTO plans OVERRIDING SYSTEM VALUE VALUES (3, '639d6fabc18cde8197b5f9bf3b9de605', 'prod', 1798785927081021, 0, '{"plan_id":"639d6fabc18cde8197b5f9bf3b9de605","frozen_at":"2027-01-01T06:45:27.081021885Z","query":{"environment":"prod","cells":["a"],"from":"2026-12-01T00:00:00Z","to":"2026-12-02T00:00:00Z","narrow":[{"by":"facet","facet":"workspace_id","value":"edited","exclude":false}]},"action":"resend","picked":false,"include_replayed":false,"selected":1,"earlier_deaths":0,"already_replayed":0,"already_dismissed":0,"in_other_replay":0,"too_old":0,"replayed_too_often":0,"to_send":1,"workspaces":1,"routes":[{"cell":"a","event_prefix":"","destination":"SQS http://127.0.0.1:1/123456789012/jobs","address_digest":"4db8785a","body":"payload","lane":{"channel":"queue","purpose":"write","lossy":false},"tasks":1}],"events":[{"value":"mail.send","count":1}],"other_events":{"values":0,"count":0},"patterns":[{"id":"p2-9747c5c1ee94","label":"TimeoutError","class":"transient","count":1}],"other_patterns":{"values":0,"count":0},"envelopes":{"addresses":[],"headers_added":[{"value":"actor","count":1},{"value":"event","count":1},{"value":"idempotency_key","count":1},{"value":"replay_id","count":1},{"value":"task_group","count":1},{"value":"task_id","count":1},{"value":"workspace_id","count":1}],"headers_removed":[]},"spent_retries":0,"reset_retries":false,"choices":[{"action":"resend","verdict":"ok","why":"Sends each task again under its own id.","recommended":false},{"action":"delayed_resend","verdict":"ok","why":"Waits, then spreads the tasks out with jitter.","recommended":true},{"action":"error_channel","verdict":null,"why":"a names no error channel.","recommended":false}],"checks":[{"name":"strategy","verdict":"ok","detail":"Sends each task again under its own id."},{"name":"destination","verdict":"ok","detail":"Reached in 5 ms."},{"name":"messages","verdict":"ok","detail":"All fit. The largest is 8 B."},{"name":"still-failing","verdict":"caution","detail":"TimeoutError last killed a task 0 s ago."}],"warnings":[],"gaps":{"records":0,"objects":0,"cells":0,"queues":0,"uncollected":0,"stale_statuses":false,"cold_objects":0,"notices":[],"problems":[]},"watch":{"suggested_seconds":300,"basis":"The records do not say how long these tasks took to die.","delivery_lag_seconds":5,"unmarked":0,"blind_spot":null,"collects":[],"collect_every_seconds":0,"cannot_collect":null},"edited":true,"changes":[],"diffs":[],"transformed":null,"first_body":null,"notes":[]}', NULL, 't-4 in a: payload.n: [-4-]{+40+}');
INSERT INTO plans OVERRIDING SYSTEM VALUE VALUES (4, '4394d9f5bf81b343b069ed6e91d13477', 'prod', 1798785927263580, 0, '{"plan_id":"4394d9f5bf81b343b069ed6e91d13477","frozen_at":"2027-01-01T06:45:27.263580398Z","query":{"environment":"prod","cells":["a"],"from":"2026-12-01T00:00:00Z","to":"2026-12-02T00:00:00Z","narrow":[{"by":"facet","facet":"workspace_id","value":"waiting","exclude":false}]},"action":"delayed_resend","picked":false,"include_replayed":false,"selected":2,"earlier_deaths":0,"already_replayed":0,"already_dismissed":0,"in_other_replay":0,"too_old":0,"replayed_too_often":0,"to_send":2,"workspaces":1,"routes":[{"cell":"a","event_prefix":"","destination":"SQS http://127.0.0.1:1/123456789012/jobs","address_digest":"4db8785a","body":"payload","lane":{"channel":"queue","purpose":"write","lossy":false},"tasks":2}],"events":[{"value":"mail.send","count":2}],"other_events":{"values":0,"count":0},"patterns":[{"id":"p2-9747c5c1ee94","label":"TimeoutError","class":"transient","count":2}],"other_patterns":{"values":0,"count":0},"envelopes":{"addresses":[],"headers_added":[{"value":"actor","count":2},{"value":"event","count":2},{"value":"idempotency_key","count":2},{"value":"replay_id","count":2},{"value":"task_group","count":2},{"value":"task_id","count":2},{"value":"workspace_id","count":2}],"headers_removed":[]},"spent_retries":0,"reset_retries":false,"choices":[{"action":"resend","verdict":"ok","why":"Sends each task again under its own id.","recommended":false},{"action":"delayed_resend","verdict":"ok","why":"Waits, then spreads the tasks out with jitter.","recommended":true},{"action":"error_channel","verdict":null,"why":"a names no error channel.","recommended":false}],"checks":[{"name":"strategy","verdict":"ok","detail":"Waits, then spreads the tasks out with jitter."},{"name":"destination","verdict":"ok","detail":"Reached in 10 ms."},{"name":"messages","verdict":"ok","detail":"All fit. The largest is 62 B."},{"name":"still-failing","verdict":"caution","detail":"TimeoutError last killed a task 0 s ago."}],"warnings":[],"gaps":{"records":0,"objects":0,"cells":0,"queues":0,"uncollected":0,"stale_statuses":false,"cold_objects":0,"notices":[],"problems":[]},"watch":{"suggested_seconds":300,"basis":"The records do not say how long these tasks took to die.","delivery_lag_seconds":5,"unmarked":0,"blind_spot":null,"collects":[],"collect_every_seconds":0,"cannot_collect":null},"edited":false,"changes":[],"diffs":[],"transformed":null,"first_body":null,"notes":[]}', NULL, NULL);
INSERT INTO replays OVERRIDING SYSTEM VALUE VALUES (4, 4, 'delayed_resend', 'root', 'fixed', '["still-failing"]', NULL, 1798785927311081, 1, '{"stage":{"phase":"scheduled","standing":"paused"},"rollout":{"rate":100000,"canary":0,"watch_seconds":300,"delivery_lag_seconds":null,"halt_over_percent":10,"delay_seconds":3600,"jitter_seconds":0,"closing_seconds":0,"remove_settled":false},"due_at":"2027-01-01T07:45:27.311081759Z","round":{"began_at":"2027-01-01T06:45:27.311081759Z","sent_before":0,"unsent_before":0,"unreadable_before":null,"deaths_before":[],"earlier_watch_until":null},"note":"By root.","canary_note":null,"interruption":null,"removal":null,"cancelled_by":null,"ended_at":null}', 0, NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, NULL);
INSERT INTO replays OVERRIDING SYSTEM VALUE VALUES (3, 3, 'resend', 'root', 'fixed', '["still-failing"]', NULL, 1798785927119871, 1, '{"stage":{"phase":"running","standing":"done"},"rollout":{"rate":100000,"canary":0,"watch_seconds":300,"delivery_lag_seconds":null,"halt_over_percent":10,"delay_seconds":0,"jitter_seconds":0,"closing_seconds":0,"remove_settled":false},"due_at":null,"round":{"began_at":"2027-01-01T06:45:27.119871545Z","sent_before":0,"unsent_before":0,"unreadable_before":null,"deaths_before":[],"earlier_watch_until":null},"note":null,"canary_note":null,"interruption":null,"removal":null,"cancelled_by":null,"ended_at":"2027-01-01T06:45:27.211967568Z"}', 0, 1798785927188419, NULL, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, NULL);
INSERT INTO replays OVERRIDING SYSTEM VALUE VALUES (1, 1, 'resend', 'root', '<img src=x onerror=alert(1)>''; DROP TABLE replays;--=1+1
X-Evil: 1[31m', '["messages"]', NULL, 1798785926190377, 1, '{"stage":{"phase":"running","standing":"done"},"rollout":{"rate":100000,"canary":0,"watch_seconds":300,"delivery_lag_seconds":null,"halt_over_percent":10,"delay_seconds":0,"jitter_seconds":0,"closing_seconds":0,"remove_settled":false},"due_at":null,"round":{"began_at":"2027-01-01T06:45:26.190377153Z","sent_before":0,"unsent_before":0,"unreadable_before":null,"deaths_before":[],"earlier_watch_until":null},"note":null,"canary_note":null,"interruption":null,"removal":null,"cancelled_by":null,"ended_at":"2027-01-01T06:45:26.276815899Z"}', 0, 1798785926254109, 1798785926979819, 0, 3, 1, 0, 0, 0, 1, 0, 0, 0, 0, NULL);
INSERT INTO replays OVERRIDING SYSTEM VALUE VALUES (2, 2, 'dismiss', 'root', 'fixed', '["strategy"]', NULL, 1798785927050290, 1, '{"stage":{"phase":"running","standing":"dismissed"},"rollout":{"rate":100000,"canary":0,"watch_seconds":0,"delivery_lag_seconds":null,"halt_over_percent":10,"delay_seconds":0,"jitter_seconds":0,"closing_seconds":0,"remove_settled":false},"due_at":null,"round":{"began_at":"2027-01-01T06:45:27.050290059Z","sent_before":0,"unsent_before":0,"unreadable_before":null,"deaths_before":[],"earlier_watch_until":null},"note":null,"canary_note":null,"interruption":null,"removal":null,"cancelled_by":null,"ended_at":"2027-01-01T06:45:27.050290059Z"}', 0, NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, NULL);
INSERT INTO returns VALUES (1, '891d7d06243e00287900c9d9ccabb6e0', 1, 1798785926253002, 1798785926312855, 'p2-9747c5c1ee94', 1, 1958076458429982857, 1);
INSERT INTO triage_entries OVERRIDING SYSTEM VALUE VALUES (1, 'prod', '{"at":"2027-01-01T06:45:27.442951900Z","actor":"root","environment":"prod","cells":["a"],"pattern":"p2-9747c5c1ee94","title":"TimeoutError timed out","event":"mail.send","action":"acknowledge","until":null,"note":"On it"}');
INSERT INTO watches VALUES ('prod', 'a', '{"since":"2026-12-25T06:45:25.875641952Z","new_after":"2026-12-26T06:45:25.875641952Z","looked_at":"2027-01-01T06:45:25.875641952Z","spike_until":null,"p1_ids":{}}');
SELECT pg_catalog.setval('alerts_number_seq', 1, false);
SELECT pg_catalog.setval('audit_events_number_seq', 13, true);
SELECT pg_catalog.setval('plans_number_seq', 4, true);
SELECT pg_catalog.setval('replays_number_seq', 4, true);
SELECT pg_catalog.setval('triage_entries_number_seq', 1, true);
ALTER TABLE ONLY _sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY alerts
    ADD CONSTRAINT alerts_id_key UNIQUE (id);
ALTER TABLE ONLY alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (number);
ALTER TABLE ONLY audit_events
    ADD CONSTRAINT audit_events_pkey PRIMARY KEY (number);
ALTER TABLE ONLY checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (queue);
ALTER TABLE ONLY collected_days
    ADD CONSTRAINT collected_days_pkey PRIMARY KEY (queue, day);
ALTER TABLE ONLY collected_messages
    ADD CONSTRAINT collected_messages_pkey PRIMARY KEY (queue, message);
ALTER TABLE ONLY collections
    ADD CONSTRAINT collections_pkey PRIMARY KEY (environment, cell);
ALTER TABLE ONLY plan_bodies
    ADD CONSTRAINT plan_bodies_pkey PRIMARY KEY (plan, seq);
ALTER TABLE ONLY plan_tasks
    ADD CONSTRAINT plan_tasks_pkey PRIMARY KEY (plan, seq);
ALTER TABLE ONLY plans
    ADD CONSTRAINT plans_id_key UNIQUE (id);
ALTER TABLE ONLY plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (number);
ALTER TABLE ONLY replays
    ADD CONSTRAINT replays_pkey PRIMARY KEY (number);
ALTER TABLE ONLY replays
    ADD CONSTRAINT replays_plan_key UNIQUE (plan);
ALTER TABLE ONLY retired_tasks
    ADD CONSTRAINT retired_tasks_pkey PRIMARY KEY (plan, seq);
ALTER TABLE ONLY returns
    ADD CONSTRAINT returns_replay_seq_key UNIQUE (replay, seq);
ALTER TABLE ONLY secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (name);
ALTER TABLE ONLY sightings
    ADD CONSTRAINT sightings_pkey PRIMARY KEY (environment, pattern, cell);
ALTER TABLE ONLY triage_entries
    ADD CONSTRAINT triage_entries_pkey PRIMARY KEY (number);
ALTER TABLE ONLY watches
    ADD CONSTRAINT watches_pkey PRIMARY KEY (environment, cell);
ALTER TABLE ONLY webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (name);
CREATE INDEX doubted_tasks ON plan_tasks USING btree (plan) WHERE (doubted = 1);
CREATE INDEX events_of_replays ON audit_events USING btree (replay) WHERE (replay IS NOT NULL);
CREATE INDEX kinds_of_plans ON plan_kinds USING btree (plan);
CREATE UNIQUE INDEX stray_returns ON returns USING btree (replay, death_key) WHERE (seq IS NULL);
CREATE INDEX tasks_by_key ON plan_tasks USING btree (task_key) WHERE (confirmed = 1);
CREATE INDEX tasks_in_order ON plan_tasks USING btree (plan, order_key) WHERE (order_key IS NOT NULL);
CREATE TRIGGER audit_events_never_change BEFORE DELETE OR UPDATE OR TRUNCATE ON audit_events FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
ALTER TABLE ONLY audit_events
    ADD CONSTRAINT audit_events_replay_fkey FOREIGN KEY (replay) REFERENCES replays(number);
ALTER TABLE ONLY plan_bodies
    ADD CONSTRAINT plan_bodies_plan_fkey FOREIGN KEY (plan) REFERENCES plans(number) ON DELETE CASCADE;
ALTER TABLE ONLY plan_kinds
    ADD CONSTRAINT plan_kinds_plan_fkey FOREIGN KEY (plan) REFERENCES plans(number) ON DELETE CASCADE;
ALTER TABLE ONLY plan_tasks
    ADD CONSTRAINT plan_tasks_plan_fkey FOREIGN KEY (plan) REFERENCES plans(number) ON DELETE CASCADE;
ALTER TABLE ONLY replays
    ADD CONSTRAINT replays_plan_fkey FOREIGN KEY (plan) REFERENCES plans(number);
ALTER TABLE ONLY retired_tasks
    ADD CONSTRAINT retired_tasks_plan_fkey FOREIGN KEY (plan) REFERENCES plans(number);
ALTER TABLE ONLY returns
    ADD CONSTRAINT returns_replay_fkey FOREIGN KEY (replay) REFERENCES replays(number);
