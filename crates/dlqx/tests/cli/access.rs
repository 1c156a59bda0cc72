use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    DAY, Site, cell, run,
    server::{Server, outcome, query},
    task,
    team::{Issuer, Team},
};

const GROUPS: [&str; 4] = ["nobody", "viewer", "operator", "admin"];

const ABOUT_NO_CELL: [&str; 9] = [
    "get /setup",
    "get /scans/{id}",
    "get /scans/{id}/summary",
    "delete /scans/{id}",
    "get /replays",
    "get /replays.csv",
    "get /replays.jsonl",
    "get /alerts",
    "get /triage/entries",
];

/// Routes are taken from the OpenAPI document, so a new one fails this test until it is given a role here.
#[tokio::test]
async fn every_route_refuses_no_identity_a_bad_token_and_too_low_a_role() {
    let team = Team::new("");
    let server = team.serve();
    let issuer = &team.issuer;
    let admin = server.with_token(issuer.token("admin"));
    let all = query(json!({}));
    let plan = admin.preview(query(json!({}))).await;
    admin.ended(&admin.confirm(&plan).await).await;
    let locator = admin.post("tasks", json!({"query": all})).await["tasks"][0]["locator"].clone();
    let rule = |route: &str| match route {
        _ if ABOUT_NO_CELL.contains(&route) => ("viewer", Value::Null),
        "get /replays/{id}" | "get /replays/{id}/tasks" | "get /replays/{id}/events" => ("viewer", Value::Null),
        "post /summary" | "post /counts" | "post /outliers" | "post /wording" | "post /advice" | "post /triage" => {
            ("viewer", all.clone())
        }
        "post /triage/entries" => {
            ("operator", json!({"query": all, "pattern": plan["patterns"][0]["id"], "action": "reopen"}))
        }
        "post /triage/set-aside" | "post /fields" => ("viewer", all.clone()),
        "post /missing-ids" => ("viewer", query(json!({"ids": ["t-1"]}))),
        "post /values" | "post /values.csv" => ("viewer", json!({"query": all, "field": "event"})),
        "post /tasks" => ("viewer", json!({"query": all})),
        "post /task" => ("viewer", json!({"environment": "prod", "locator": locator})),
        "post /plans" => ("operator", json!({"query": all})),
        "post /replays" => ("operator", json!({"plan_id": plan["plan_id"], "reason": "again"})),
        "post /replays/{id}/go-on" => ("operator", json!({})),
        _ if route.starts_with("post /replays/{id}/") => ("operator", json!({"rate": 1})),
        "post /export" | "post /tasks.csv" | "post /tasks.jsonl" => ("admin", json!({"query": all})),
        "post /sources" | "post /queues" | "post /overview" => {
            ("viewer", json!({"environment": "prod", "cells": ["a"]}))
        }
        "post /holdings" => ("viewer", json!({"environment": "prod", "cell": "a"})),
        "post /collections" => ("operator", json!({"environment": "prod", "cell": "a", "action": "copy"})),
        "get /audit" => ("admin", Value::Null),
        unknown => panic!("{unknown} has no role in this test"),
    };
    let good = issuer.token("admin");
    let claims = good.split('.').nth(1).unwrap();
    let bad_tokens = [
        ("expired", issuer.token_with("admin", json!({"exp": chrono::Utc::now().timestamp() - 120}))),
        ("never expiring", issuer.token_with("admin", json!({"exp": null}))),
        ("not yet valid", issuer.token_with("admin", json!({"nbf": chrono::Utc::now().timestamp() + 600}))),
        ("wrong audience", issuer.token_with("admin", json!({"aud": "another-app"}))),
        ("no audience", issuer.token_with("admin", json!({"aud": null}))),
        ("wrong issuer", issuer.token_with("admin", json!({"iss": "https://other.example.test"}))),
        ("wrong key", Issuer::new().token_with("admin", json!({"iss": issuer.url}))),
        ("alg none", format!("eyJhbGciOiJub25lIn0.{claims}.")),
        ("alg HS256", format!("eyJhbGciOiJIUzI1NiJ9.{claims}.AAAA")),
    ];

    let document = server.get("openapi.json").await;
    let paths = document["paths"].as_object().unwrap();
    let routes: Vec<_> = paths
        .iter()
        .flat_map(|(path, methods)| methods.as_object().unwrap().keys().map(move |method| (method, path)))
        .collect();
    assert_eq!(routes.len(), 44);
    for (method, path) in routes {
        let route = format!("{method} {}", path.trim_start_matches("/api/v1"));
        let (least, body) = rule(&route);
        let status = async |client: &Server| {
            let request = client.request(method.to_uppercase().parse().unwrap(), &path[1..].replace("{id}", "R-1"));
            request
                .header("x-forwarded-email", "admin@example.test")
                .header("x-forwarded-groups", "admin")
                .json(&body)
                .send()
                .await
                .unwrap()
                .status()
                .as_u16()
        };
        assert_eq!(status(&server).await, 401, "{route} without an identity");
        for (fault, token) in &bad_tokens {
            assert_eq!(status(&server.with_token(token.clone())).await, 401, "{route}: {fault}");
        }
        let enough = GROUPS.iter().position(|group| *group == least).unwrap();
        for (rank, group) in GROUPS.into_iter().enumerate() {
            // Steering a replay that has ended gets past the role and then conflicts.
            let expected: &[u16] = if rank < enough { &[403] } else { &[200, 409] };
            assert!(expected.contains(&status(&server.with_token(issuer.token(group))).await), "{route} as {group}");
        }
        let is_about_a = !ABOUT_NO_CELL.contains(&&*route);
        assert_eq!(
            status(&server.with_token(issuer.token("neighbour"))).await,
            if is_about_a { 403 } else { 200 },
            "{route} from another cell"
        );
    }
    assert_eq!(team.receiver.received().len(), 5);
}

#[tokio::test]
async fn a_user_sees_only_their_cells_and_their_history_and_no_locator_leads_elsewhere() {
    let team = Team::new("");
    let server = team.serve();
    let [operator, neighbour] = ["operator", "neighbour"].map(|group| server.with_token(team.issuer.token(group)));
    let replay = operator.ended(&operator.confirm(&operator.preview(query(json!({}))).await).await).await;
    assert_eq!(replay["actor"], "operator@example.test");
    assert_eq!(
        neighbour.get("setup").await["environments"],
        json!([{"name": "prod", "cells": ["b"], "roles": {"b": "admin"}, "editable_cells": [], "broker_cells": []}])
    );
    assert_eq!((neighbour.get("replays").await, &operator.get("replays").await[0]["id"]), (json!([]), &replay["id"]));

    let page = operator.post("tasks", json!({"query": query(json!({}))})).await;
    let place = page["tasks"][0]["locator"].as_str().unwrap().strip_prefix("a:").unwrap().strip_suffix("part").unwrap();
    let absolute = team.site.path("dead/part").display().to_string();
    for object in ["../dead/part", "./../dead/part", "%2e%2e/dead/part", "..\\dead\\part", &absolute] {
        let (status, _) =
            neighbour.try_post("task", json!({"environment": "prod", "locator": format!("b:{place}{object}")})).await;
        assert!([403, 404].contains(&status), "{object}: {status}");
    }
}

#[tokio::test]
async fn a_proxys_headers_count_only_from_its_address_or_with_its_secret() {
    let secret = "a-long-enough-secret";
    let cases = [
        ("addresses = ['127.0.0.1']", "", 200),
        ("addresses = ['10.0.0.0/24']", secret, 401),
        ("secret = 'a-long-enough-secret'", secret, 200),
        ("secret = 'a-long-enough-secret'", "a-long-enough-secreT", 401),
        ("secret = 'a-long-enough-secret'\naddresses = ['127.0.0.0/8']", "", 401),
    ];
    for (trust, offered, expected) in cases {
        let site = Site::new("");
        site.configure(&format!(
            "[auth.proxy]\n{trust}\n[[roles]]\ngroup = 'ops'\nrole = 'viewer'\n{}",
            cell("a", "url = 'dead'", "")
        ));
        let server = Server::of(&site);
        let request = || {
            server
                .request(Method::GET, "api/v1/setup")
                .header("dlqx-proxy-secret", offered)
                .header("x-forwarded-groups", "staff, ops")
        };
        let named = || request().header("x-forwarded-email", "oncall@example.test");
        assert_eq!(named().header("x-forwarded-for", "10.0.0.1").send().await.unwrap().status(), expected, "{trust}");
        assert_eq!(request().send().await.unwrap().status(), 401);
        assert_eq!(named().header("x-forwarded-email", "second@example.test").send().await.unwrap().status(), 401);
    }
}

#[test]
fn a_configuration_that_would_let_anyone_or_nobody_in_is_refused() {
    let role = "[[roles]]\ngroup = 'ops'\nrole = 'viewer'\n";
    let cases = [
        (format!("[auth.proxy]\n{role}"), "`addresses` or `secret`"),
        (format!("[auth.proxy]\nsecret = 'short'\n{role}"), "16 characters"),
        ("[auth.proxy]\naddresses = ['::1']\n".to_owned(), "no [[roles]]"),
        (format!("[auth.proxy]\naddresses = ['::1']\n{role}cells = ['typo']\n"), "\"typo\""),
        (format!("[auth.oidc]\nissuer = 'http://id.example.test'\naudiences = ['x']\n{role}"), "https://"),
        (format!("[auth.oidc]\nissuer = 'https://id.example.test'\nclient_id = 'x'\n{role}"), "public_url"),
        ("[server]\nframe_ancestors = ['https://*.example.test']\n".to_owned(), "exact origins"),
        ("[masking]\npaths = ['payload.user.email']\n".to_owned(), "/user/email"),
        (role.to_owned(), "need [auth]"),
    ];
    let site = Site::new("");
    for (config, cause) in cases {
        site.configure(&(config + &cell("a", "url = 'dead'", "")));
        run(site.on_day(&["summary"])).fails_with(&[cause]);
    }
}

#[tokio::test]
async fn a_read_only_server_refuses_even_an_admins_replay() {
    let team = Team::new("");
    let plan = team.serve().with_token(team.issuer.token("admin")).preview(query(json!({}))).await;
    let server = Server::start(team.site.dlqx(&["serve", "--config", "dlqx.toml", "--read-only"]));
    let admin = server.with_token(team.issuer.token("admin"));
    assert_eq!(admin.post("summary", query(json!({}))).await["total"], 5);
    for (route, body) in
        [("plans", json!({"query": query(json!({}))})), ("replays", json!({"plan_id": plan["plan_id"], "reason": "x"}))]
    {
        let (status, error) = admin.try_post(route, body).await;
        assert!(status == 403 && error["message"].as_str().unwrap().contains("read-only"), "{error}");
    }
}

#[test]
fn the_command_line_works_through_the_team_server_where_a_cell_requires_it() {
    let team = Team::new("");
    run(team.site.replay(&[])).fails_with(&["must go through the team server", "https://dlq.example.test"]);

    let server = team.serve();
    let dlqx = |group: &str, arguments: &[&str]| {
        let scope = [&["--env", "prod", "--cell", "a"][..], &DAY].concat();
        let mut command = team.site.dlqx(
            &[arguments, &["--server", &server.url], if arguments[0] == "history" { &[] } else { &scope }].concat(),
        );
        command.envs((!group.is_empty()).then(|| ("DLQX_TOKEN", team.issuer.token(group))));
        run(command)
    };
    dlqx("", &["summary"]).fails_with(&["bearer token", "DLQX_TOKEN"]);
    assert_eq!(dlqx("viewer", &["summary", "--json"]).json()["total"], 5);
    assert_eq!(dlqx("viewer", &["tasks"]).text().matches("mail.send").count(), 5);
    dlqx("operator", &["tasks", "--json"]).fails_with(&["admin role"]);
    assert_eq!(
        dlqx("admin", &["tasks", "--json"]).json_lines(),
        run(team.site.on_day(&["tasks", "--json"])).json_lines()
    );
    dlqx("viewer", &["replay", "--yes", "--reason", "fixed"]).fails_with(&["operator role"]);
    assert_eq!(
        outcome(&dlqx("operator", &["replay", "--yes", "--json", "--reason", "fixed"]).json()),
        ("done", [5, 0, 0, 0])
    );
    assert_eq!(dlqx("viewer", &["history", "--json"]).json()["actor"], "operator@example.test");
    run(team.site.dlqx(&["history", "--server", "http://dlq.example.test"])).fails_with(&["https://"]);
}

#[tokio::test]
async fn masked_values_leave_only_by_an_audited_reveal_or_in_a_replay() {
    let team = Team::new("[masking]\nfields = ['card']\npatterns = ['\\w+@mail\\.test']");
    let secret_task = |number, id: Value| {
        crate::support::task_with(number, json!({"id": id, "actor": "ada@mail.test", "payload": {"card": "4111-1111"}}))
    };
    team.site.add("part", [task(0), secret_task(1, json!("ada@mail.test")), secret_task(2, Value::Null)]);
    let server = team.serve();
    let [operator, admin] = ["operator", "admin"].map(|group| server.with_token(team.issuer.token(group)));

    let all = query(json!({}));
    let mut answers = Vec::new();
    let first = operator.post("tasks", json!({"query": all, "limit": 1})).await;
    let second = operator.post("tasks", json!({"query": all, "limit": 1, "after": first["next"]})).await;
    let locator = &second["tasks"][0]["locator"];
    let plan = operator.post("plans", json!({"query": all, "tasks": [locator]})).await;
    answers.push(operator.ended(&operator.confirm(&plan).await).await);
    let look = |reveal| json!({"environment": "prod", "locator": locator, "reveal": reveal});
    answers.extend([
        operator.post("task", look(false)).await,
        operator.post("summary", all.clone()).await,
        operator.get("replays/R-1/tasks").await,
        admin.post("export", json!({"query": all})).await,
    ]);
    let everything = json!([first, second, plan, answers]).to_string();
    assert!(
        everything.contains("••••")
            && !["4111-1111", "mail.test", "auto-"].iter().any(|secret| everything.contains(secret)),
        "{everything}"
    );

    let sent = &team.receiver.received()[0];
    assert_eq!(
        (&sent.body[..], sent.task_id(), sent.header("dlqx-actor")),
        (&br#"{"card":"4111-1111"}"#[..], "ada@mail.test", "ada@mail.test")
    );
    let unmasked = Site::new("");
    std::fs::copy(team.site.path("dead/part"), unmasked.path("dead/part")).unwrap();
    let plain = Server::of(&unmasked).post("tasks", json!({"query": all})).await;
    assert_ne!(&plain["tasks"][1]["locator"], locator, "the record's plain digest must not leave");

    assert_eq!(operator.try_post("task", look(true)).await.0, 403);
    assert_eq!(admin.post("task", look(true)).await["record"]["payload"], r#"{"card":"4111-1111"}"#);
    let events = admin.get("audit").await;
    let events: Vec<_> = events
        .as_array()
        .unwrap()
        .iter()
        .map(|event| (event["action"].as_str().unwrap(), event["actor"].as_str()))
        .collect();
    let by_admin = Some("admin@example.test");
    let by_operator = Some("operator@example.test");
    assert_eq!(
        events,
        [
            ("task.revealed", by_admin),
            ("tasks.exported", by_admin),
            ("replay.ended", None),
            ("replay.confirmed", by_operator)
        ]
    );
}
