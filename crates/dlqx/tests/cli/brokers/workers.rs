//! From a broker's URL and a log to the cause and the replay, with real workers that really fail.

use std::{
    fs,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::{
    Process, Ran, Site, guide::Guide, mail::Mail, rabbit::Rabbit, run, server::Server, services, sorted, sqs,
    unique_name,
};

const MOTO: &str = "http://127.0.0.1:5000";
const REDIS: &str = "redis://127.0.0.1:16379/0";

/// What a user has: a broker's URL and a place for `--errors`.
struct User {
    site: Site,
    url: String,
    errors: String,
}

impl User {
    fn new(url: String, errors: &str) -> Self {
        let site = Site::new("");
        fs::create_dir(site.path("logs")).unwrap();
        Self { site, url, errors: errors.to_owned() }
    }

    fn command(&self, command: &str, arguments: &[&str]) -> Command {
        let mut dlqx = self.site.dlqx(&[&[command, &self.url, "--errors", &self.errors], arguments].concat());
        dlqx.env("AWS_ENDPOINT_URL", MOTO);
        dlqx
    }

    fn run(&self, command: &str, arguments: &[&str]) -> Ran {
        run(self.command(command, arguments))
    }

    fn python(&self, script: &str, arguments: &[&str]) -> Command {
        let mut python = Command::new(services("python-path"));
        python.arg(format!("{}/../../testdata/workers/{script}", env!("CARGO_MANIFEST_DIR"))).args(arguments);
        python.current_dir(self.site.path("")).stdout(Stdio::null()).env_clear().envs([
            ("BROKER", self.url.as_str()),
            ("C_FORCE_ROOT", "1"),
            ("AWS_ENDPOINT_URL", MOTO),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ACCESS_KEY_ID", "testkey"),
            ("AWS_SECRET_ACCESS_KEY", "testsecret"),
        ]);
        python
    }

    /// Each pattern's short type, tasks and application frame, the largest first.
    fn causes(&self, arguments: &[&str]) -> Vec<(String, u64, String)> {
        let summary = self.run("summary", &[&["--json"], arguments].concat()).json();
        let cause = |pattern: &Value| {
            let short_type = pattern["error_type"].as_str().unwrap().rsplit('.').next().unwrap().to_owned();
            let function = pattern["frame"]["function"].as_str().unwrap_or_default().to_owned();
            (short_type, pattern["count"].as_u64().unwrap(), function)
        };
        summary["patterns"].as_array().unwrap().iter().map(cause).collect()
    }

    fn replay(&self, text: &str, arguments: &[&str]) -> Ran {
        let cautions = "still-failing,permanent,strategy";
        let usual = ["--text", text, "--yes", "--json", "--reason", "fixed", "--accept", cautions];
        self.run("replay", &[&usual, arguments].concat())
    }

    fn fix_the_gateway(&self) {
        fs::write(self.site.path("gateway-is-back"), "").unwrap();
    }

    fn charged(&self) -> Vec<u32> {
        let charged = fs::read_to_string(self.site.path("charged")).unwrap();
        let mut orders: Vec<_> = charged.lines().map(|order| order.parse().unwrap()).collect();
        orders.sort();
        orders
    }
}

fn causes(expected: [(&str, u64, &str); 3]) -> Vec<(String, u64, String)> {
    expected.map(|(error, tasks, function)| (error.to_owned(), tasks, function.to_owned())).to_vec()
}

fn celery_causes() -> Vec<(String, u64, String)> {
    causes([("GatewayTimeout", 12, "capture"), ("KeyError", 8, "exponent_of"), ("ValueError", 5, "send_mail")])
}

async fn failing_shop(rabbit: &Rabbit, user: &User, settings: &[(&str, &str)]) -> Process {
    let python = |action| {
        let mut python = user.python("shop.py", &[action]);
        python.envs(settings.iter().copied());
        python
    };
    let worker = Process(python("work").spawn().unwrap());
    run(python("send")).text();
    rabbit.until_depth("billing.dead", 20).await;
    rabbit.until_depth("mail.dead", 5).await;
    worker
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn celery_from_the_url_and_the_log_to_exactly_the_rest_in_the_queue() {
    let rabbit = Rabbit::new().await;
    let user = User::new(rabbit.url(), "logs");
    let _worker = failing_shop(&rabbit, &user, &[]).await;

    let queues = run(user.site.dlqx(&["queues", &user.url, "--json"])).json_lines();
    let listed: Vec<_> = queues.iter().map(|queue| json!([queue["name"], queue["depth"], queue["origins"]])).collect();
    let expected =
        json!([["billing.dead", 20, ["billing"]], ["mail.dead", 5, ["mail"]], ["reports.dead", 0, ["reports"]]]);
    assert_eq!(json!(listed), expected);
    user.run("collect", &[]).text();
    assert_eq!(user.causes(&[]), celery_causes());

    let halted = user.replay("KeyError", &["--canary", "3", "--watch", "30s"]).fails_with(&["R-1 is halted"]);
    let halted: Value = serde_json::from_str(&halted).unwrap();
    assert_eq!((&halted["sent"], &halted["died_again_other"]), (&json!(3), &json!(0)), "{halted}");
    assert!(halted["died_again_same"].as_u64() > Some(0) && halted["died_again_unexplained"] == 0, "{halted}");
    rabbit.until_depth("billing.dead", 23).await;

    user.fix_the_gateway();
    let done =
        user.replay("GatewayTimeout", &["--canary", "3", "--watch", "2s", "--lag", "0s", "--remove-settled"]).json();
    assert_eq!((&done["state"], &done["sent"], &done["removal"]["removed"]), (&json!("done"), &json!(12), &json!(15)));
    assert_eq!(user.charged(), Vec::from_iter(0..12));
    let headline = user.run("summary", &[]).text();
    assert!(headline.contains("13 open, 15 settled"), "{headline}");
    let order = |mail: Mail| serde_json::from_slice::<Value>(&mail.body).unwrap()[0][0].as_u64().unwrap();
    let mut left: Vec<_> = rabbit.drain("billing.dead").await.into_iter().map(order).collect();
    left.sort();
    assert_eq!((left, rabbit.depth("mail.dead").await), (Vec::from_iter(100..108), 5));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn celerys_own_id_body_and_retries_show_and_a_replay_without_a_canary_halts() {
    let rabbit = Rabbit::new().await;
    let user = User::new(rabbit.url(), "logs");
    let _worker = failing_shop(&rabbit, &user, &[]).await;
    user.run("collect", &["--cell", "mail.dead"]).text();

    // What was found outlives the log, and needs no `--errors` any more.
    let log = fs::read_to_string(user.site.path("logs/worker.log")).unwrap();
    let tasks = run(user.site.dlqx(&["tasks", &user.url, "--cell", "mail.dead", "--json"])).json_lines();
    assert_eq!(sorted(&tasks, "error_type"), ["ValueError"; 5]);
    let id = tasks[0]["framework_id"].as_str().unwrap();
    let line = tasks[0]["error_found_in"]["place"].as_str().unwrap().rsplit(' ').next().unwrap();
    let line = log.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap();
    assert!(line.contains(&format!("mail.send[{id}] raised unexpected")), "{line}");
    let found = user.run("tasks", &["--text", id, "--json"]).json_lines();
    assert_eq!(sorted(&found, "id"), sorted(&tasks[..1], "id"));
    assert!(found[0]["payload"][0][0].as_str().unwrap().starts_with("user"), "{}", found[0]);

    let server = Server::start(user.command("open", &["--no-browser"]));
    let query = json!({"environment": "local", "cells": ["mail.dead"], "from": "2020-01-01T00:00:00Z", "to": "2100-01-01T00:00:00Z"});
    let row = server.post("tasks", json!({"query": query})).await["tasks"][0].take();
    let detail = server.post("task", json!({"environment": "local", "locator": row["locator"]})).await;
    assert_eq!(detail["payload_names"], json!(["args", "kwargs", "embed"]));
    drop(server);

    let preview = user.run("replay", &["--cell", "mail.dead", "--dry-run"]).text();
    for words in
        ["5 tasks will be sent with `retries` already spent", "--reset-retries", "It collects mail.dead as it goes"]
    {
        assert!(preview.contains(words), "{preview}");
    }
    assert!(!preview.contains("workspace"), "{preview}");
    user.replay("ValueError", &["--cell", "mail.dead", "--reset-retries", "--watch", "30s"])
        .fails_with(&["R-1 is halted"]);
    rabbit.until_depth("mail.dead", 10).await;
    let log = fs::read_to_string(user.site.path("logs/worker.log")).unwrap();
    assert_eq!(log.matches("] retry: Retry in").count(), 10, "each is retried once more");
}

#[tokio::test]
#[ignore = "needs RabbitMQ and Redis"]
async fn celerys_result_backend_tells_the_causes_unless_it_holds_pickles() {
    for format in ["json", "pickle"] {
        let rabbit = Rabbit::new().await;
        let user = User::new(rabbit.url(), REDIS);
        let _worker = failing_shop(&rabbit, &user, &[("BACKEND", REDIS), ("RESULT_FORMAT", format)]).await;
        user.run("collect", &[]).text();
        if format == "json" {
            assert_eq!(user.causes(&[]), celery_causes());
        } else {
            let summary = user.run("summary", &[]);
            assert!(summary.err.contains("25 results in a format other than JSON"), "{}", summary.err);
            assert!(summary.text().contains("25 tasks have no error yet"));
        }
    }
}

async fn sqs_from_the_region_to_exactly_the_rest_in_the_queue(region: &str, log_group: Option<&str>) {
    let dead = sqs::Queue::in_region(region, &unique_name(), &[]).await;
    let work = dead.with_origin(region).await;
    let errors = log_group.map_or("logs".to_owned(), |group| format!("cloudwatch://{region}{group}"));
    let user = User::new(format!("sqs://{region}"), &errors);
    let mut consumer = user.python("sqs_consumer.py", &[work.url.as_str()]);
    let _consumer = Process(consumer.args(log_group).env("AWS_DEFAULT_REGION", region).spawn().unwrap());
    let order = |order, currency, amount| {
        Mail::new(json!({"order": order, "currency": currency, "amount": amount}).to_string())
    };
    let fixable: Vec<_> = (0..6).map(|number| order(number, "EUR", 5)).collect();
    let mut rest: Vec<_> = (100..104).map(|number| order(number, "CHF", 5)).collect();
    rest.extend((200..202).map(|number| order(number, "EUR", -5)));
    work.put(&[&fixable[..], &rest].concat()).await;
    dead.until_depth(12).await;

    let mut queues = user.site.dlqx(&["queues", &user.url, "--json"]);
    queues.env("AWS_ENDPOINT_URL", MOTO);
    let queues = run(queues).json_lines();
    let own = queues.iter().find(|queue| queue["name"] == dead.name()).unwrap();
    assert_eq!((&own["depth"], &own["origins"]), (&json!(12), &json!([work.name()])));
    assert!(queues.iter().all(|queue| queue["name"] != work.name()));
    let cell = ["--cell", dead.name()];
    user.run("collect", &cell).text();
    assert_eq!(
        user.causes(&cell),
        causes([("TimeoutError", 6, "capture"), ("KeyError", 4, "exponent_of"), ("ValueError", 2, "charge")])
    );

    let halted = user
        .replay("KeyError", &[&cell[..], &["--canary", "2", "--watch", "60s"]].concat())
        .fails_with(&["R-1 is halted"]);
    let halted: Value = serde_json::from_str(&halted).unwrap();
    assert!(halted["sent"] == 2 && halted["died_again_same"].as_u64() > Some(0), "{halted}");
    dead.until_depth(14).await;
    user.fix_the_gateway();
    let done = user.replay("TimeoutError", &[&cell[..], &["--remove-settled"]].concat()).json();
    assert_eq!((&done["state"], &done["removal"]["removed"]), (&json!("done"), &json!(8)));
    assert_eq!(user.charged(), Vec::from_iter(0..6));
    let bodies = |mails: Vec<Mail>| std::collections::BTreeSet::from_iter(mails.into_iter().map(|mail| mail.body));
    let left = dead.drain().await;
    assert_eq!((left.len(), bodies(left)), (rest.len(), bodies(rest)));
}

#[tokio::test]
#[ignore = "needs moto"]
async fn an_sqs_consumer_with_json_logs() {
    sqs_from_the_region_to_exactly_the_rest_in_the_queue("eu-west-1", None).await;
}

#[tokio::test]
#[ignore = "needs moto"]
async fn an_sqs_consumer_that_logs_to_cloudwatch() {
    sqs_from_the_region_to_exactly_the_rest_in_the_queue("eu-west-2", Some(&format!("/ecs/{}", unique_name()))).await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn celery_tasks_are_found_by_header_and_id_and_mended_by_a_transform() {
    let rabbit = Rabbit::new().await;
    let user = User::new(rabbit.url(), "logs");
    let _worker = failing_shop(&rabbit, &user, &[]).await;
    user.site.configure(&format!("[[discover]]\nenvironment = 'prod'\nurl = '{}'\nallow_edit = true\n", user.url));
    let configured =
        |arguments: &[&str]| run(user.site.dlqx(&[arguments, &["--config", "dlqx.toml", "--json"]].concat()));
    configured(&["collect"]).text();
    let by_task = configured(&["count", "--by", "headers.task"]).json_lines();
    assert_eq!(json!(by_task), json!([{"value": "billing.charge", "count": 20}, {"value": "mail.send", "count": 5}]));
    let swiss =
        configured(&["tasks", "--where", "payload[1].currency = 'CHF' and headers.x-death[0].count = 1"]).json_lines();
    fs::write(user.site.path("ticket"), sorted(&swiss, "framework_id").join("\n")).unwrap();

    user.fix_the_gateway();
    let replay =
        ["replay", "--yes", "--reason", "fixed", "--watch", "0s", "--accept", "still-failing,permanent,strategy"];
    let transform = ["--ids", "ticket", "--transform", r#".[1].currency = "EUR""#];
    assert_eq!(configured(&[&replay[..], &transform].concat()).json()["sent"], 8);
    crate::support::eventually(async || {
        (user.site.path("charged").exists() && user.charged() == Vec::from_iter(100..108)).then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn the_guide_to_celery() {
    let rabbit = Rabbit::new().await;
    let user = User::new(rabbit.url(), "logs");
    let _worker = failing_shop(&rabbit, &user, &[]).await;
    user.fix_the_gateway();
    Guide::read("celery").with("amqp://guest:guest@localhost", &user.url).follow(&user.site, "GatewayTimeout").await;
    assert_eq!((user.charged(), rabbit.depth("billing.dead").await), (Vec::from_iter(0..12), 8));
}

#[tokio::test]
#[ignore = "needs moto"]
async fn the_guide_to_sqs() {
    const REGION: &str = "eu-west-3";
    let dead = sqs::Queue::in_region(REGION, &unique_name(), &[]).await;
    let work = dead.with_origin(REGION).await;
    let group = format!("/aws/lambda/{}", unique_name());
    let user = User::new(format!("sqs://{REGION}"), "");
    let _consumer = Process(
        user.python("sqs_consumer.py", &[&work.url, &group]).env("AWS_DEFAULT_REGION", REGION).spawn().unwrap(),
    );
    let order = |order| Mail::new(json!({"order": order, "currency": "EUR", "amount": 5}).to_string());
    work.put(&Vec::from_iter((0..6).map(order))).await;
    dead.until_depth(6).await;
    user.fix_the_gateway();
    let guide = Guide::read("sqs").with("eu-west-1", REGION).with("billing-dead", dead.name());
    guide.with("/aws/lambda/billing", &group).with_aws_at(MOTO).follow(&user.site, "TimeoutError").await;
    assert_eq!((user.charged(), dead.drain().await.len()), (Vec::from_iter(0..6), 0));
}
