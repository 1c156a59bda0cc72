//! The shop of `testdata/workers/jobs` on one framework, and a user who has only its store's URL.

use std::{
    fs,
    process::{Command, Stdio},
    sync::Arc,
};

use serde_json::Value;

use crate::support::{
    Process, Ran, Site, eventually, postgres,
    redis::{self, Redis},
    run, services,
};

const WORKERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/workers/jobs");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framework {
    BullMq5,
    BullMq6,
    Sidekiq,
    River,
    Oban,
    PgBoss,
}

pub struct Shop {
    pub framework: Framework,
    pub url: String,
    pub site: Site,
    pub redis: Option<Arc<Redis>>,
}

impl Framework {
    /// Its table, with the state of a dead job.
    fn table(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::BullMq5 | Self::BullMq6 | Self::Sidekiq => None,
            Self::River => Some(("river_job", "discarded")),
            Self::Oban => Some(("oban_jobs", "discarded")),
            Self::PgBoss => Some(("pgboss.job", "failed")),
        }
    }
}

pub fn node(script: &str) -> Command {
    let mut node = Command::new(format!("{}/bin/node", services("workers-path")));
    node.arg(format!("{WORKERS}/{script}"));
    node
}

impl Shop {
    pub fn new(framework: Framework) -> Self {
        let redis = framework.table().is_none().then(|| Arc::new(Redis::start(&[])));
        let url = redis.as_ref().map_or_else(|| postgres::new_database(None), |redis| redis.url(3));
        Self { framework, url, site: Site::new(""), redis }
    }

    /// With all of these orders dead, and no worker running.
    pub async fn with_dead(framework: Framework, orders: u64) -> Self {
        let shop = Self::new(framework);
        shop.tell(&["send", &orders.to_string()]);
        shop.work_until_dead(orders).await;
        shop
    }

    pub async fn work_until_dead(&self, jobs: u64) {
        let _worker = self.work();
        eventually(async || (self.dead() == jobs).then_some(())).await;
    }

    pub fn worker(&self, arguments: &[&str]) -> Command {
        let program = |name: &str| Command::new(format!("{}/bin/{name}", services("workers-path")));
        let (mut command, first) = match self.framework {
            Framework::BullMq5 => (node("bullmq.js"), Some("5".to_owned())),
            Framework::BullMq6 => (node("bullmq.js"), Some("6".to_owned())),
            Framework::PgBoss => (node("pg-boss.js"), None),
            Framework::Sidekiq => (Command::new("ruby"), Some(format!("{WORKERS}/sidekiq.rb"))),
            Framework::Oban => (program("python"), Some(format!("{WORKERS}/oban_shop.py"))),
            Framework::River => (program("river-shop"), None),
        };
        command.args(first).args(arguments).env("STORE", &self.url).current_dir(self.site.path(""));
        command
    }

    pub fn tell(&self, arguments: &[&str]) {
        run(self.worker(arguments)).text();
    }

    pub fn work(&self) -> Process {
        Process(self.worker(&["work"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    pub fn fix_the_gateway(&self) {
        fs::write(self.site.path("gateway-is-back"), "").unwrap();
    }

    /// The orders that were run to their end, each as often as it was. Their accounts must be whole.
    pub fn charged(&self) -> Vec<u64> {
        let lines = fs::read_to_string(self.site.path("charged")).unwrap_or_default();
        let order = |line: &str| {
            let (order, account) = line.split_once(' ').unwrap();
            assert_eq!(account, self.account());
            order.parse().unwrap()
        };
        let mut orders: Vec<_> = lines.lines().map(order).collect();
        orders.sort();
        orders
    }

    pub fn account(&self) -> &'static str {
        let is_javascript = matches!(self.framework, Framework::BullMq5 | Framework::BullMq6 | Framework::PgBoss);
        if is_javascript { "9007199254740991" } else { "9007199254740993" }
    }

    /// As the store itself counts them.
    pub fn dead(&self) -> u64 {
        match self.framework.table() {
            Some((table, state)) => {
                postgres::text(&self.url, format!("SELECT count(*)::text FROM {table} WHERE state = '{state}'"))
                    .parse()
                    .unwrap()
            }
            None if self.framework == Framework::Sidekiq => redis::ask(&self.url, &["ZCARD", "dead"]),
            None => redis::ask(&self.url, &["ZCARD", "bull:billing:failed"]),
        }
    }

    pub fn dump(&self) -> Value {
        let Some((table, _)) = self.framework.table() else { return redis::dump(&self.url) };
        serde_json::from_str(&postgres::text(
            &self.url,
            format!("SELECT json_agg(job ORDER BY id)::text FROM {table} AS job"),
        ))
        .unwrap()
    }

    /// Another store with the same contents.
    pub fn twin(&self) -> Self {
        let url = match &self.redis {
            Some(server) => {
                let connection = &mut redis::connect(&self.url);
                for key in redis::ask_on::<Vec<String>>(connection, &["KEYS", "*"]) {
                    redis::ask_on::<()>(connection, &["COPY", &key, &key, "DB", "4"]);
                }
                server.url(4)
            }
            None => postgres::new_database(Some(&self.url)),
        };
        Self { framework: self.framework, url, site: Site::new(""), redis: self.redis.clone() }
    }

    pub fn dlqx(&self, command: &str, arguments: &[&str]) -> Command {
        self.site.dlqx(&[&[command, &self.url], arguments].concat())
    }

    pub fn run(&self, command: &str, arguments: &[&str]) -> Ran {
        run(self.dlqx(command, arguments))
    }

    pub fn replay(&self, arguments: &[&str]) -> Command {
        let usual = ["--yes", "--json", "--reason", "fixed", "--accept", "still-failing,permanent,strategy"];
        self.dlqx("replay", &[&usual, arguments].concat())
    }

    /// The newest death of this order, with its record.
    pub fn task_of(&self, order: u64) -> Value {
        let tasks = self.run("tasks", &["--json"]).json_lines();
        tasks
            .into_iter()
            .find(|task| task["error_message"].as_str().unwrap().ends_with(&format!("order {order}")))
            .unwrap()
    }

    pub fn id_of(&self, order: u64) -> String {
        self.task_of(order)["id"].as_str().unwrap().to_owned()
    }

    /// The counts of its patterns, the largest first.
    pub fn patterns(&self) -> Vec<u64> {
        let summary = self.run("summary", &["--json"]).json();
        summary["patterns"].as_array().unwrap().iter().map(|pattern| pattern["count"].as_u64().unwrap()).collect()
    }
}
