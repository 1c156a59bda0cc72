//! Finds BullMQ's queues under any prefix, and Sidekiq's dead set under any namespace.

use std::{collections::BTreeSet, sync::Arc};

use async_trait::async_trait;
use dlqx_model::Result;
use toml::Table;
use url::Url;

use super::{
    bullmq::{BullConfig, USUAL_PREFIX},
    link::{Link, is_redis},
    sidekiq::SidekiqConfig,
};
use crate::{
    BrokerConfig, Discover, Discovered, Found, broker::keys, dead_set::check_names_whole_store, tls::TlsConfig,
};

/// Keys that end in `meta`, `failed`, `dead` or `queues`, and few others. One pass then finds them all.
const TELLING_KEYS: &str = "*[mide][elu][tea][ads]";
const KEYS_A_REQUEST: usize = 500;
/// Each by the key of its set of queues.
const OTHER_FRAMEWORKS: [(&str, &str); 3] =
    [("rq:queues", "RQ"), ("asynq:queues", "Asynq"), ("resque:queues", "Resque")];

struct Database {
    url: Url,
    tls: Option<TlsConfig>,
    link: Arc<Link>,
}

pub fn open(broker: &BrokerConfig) -> Result<Option<Box<dyn Discover>>> {
    if !is_redis(&broker.url) {
        return Ok(None);
    }
    check_names_whole_store(&broker.url)?;
    let tls = TlsConfig::of(broker)?;
    Ok(Some(Box::new(Database { link: Link::shared(&broker.url, tls.as_ref())?, url: broker.url.clone(), tls })))
}

#[async_trait]
impl Discover for Database {
    fn label(&self) -> String {
        format!("Redis {}", self.link.address)
    }

    fn place(&self) -> String {
        format!("redis {}", crate::place_of(&self.canonical_url()))
    }

    async fn discover(&self) -> Result<Discovered> {
        let keys = self.telling_keys().await?;
        let mut discovered = Discovered::default();
        let bases = keys.iter().filter_map(|key| key.strip_suffix(":meta").or(key.strip_suffix(":failed")));
        for base in BTreeSet::from_iter(bases) {
            let Some((prefix, queue)) = base.rsplit_once(':') else { continue };
            // The `failed` of a flow's parent lies under a queue, and there may be millions.
            if keys.contains(&format!("{prefix}:meta")) && !keys.contains(&format!("{base}:meta")) {
                continue;
            }
            match self.is_bull_queue(base).await {
                Ok(is_one) => discovered.found.extend(is_one.then(|| self.bull_queue(prefix, queue))),
                Err(error) => discovered.unseen.push(format!("{base} is passed over. {error}")),
            }
        }
        let namespaces = keys.iter().filter_map(|key| key.strip_suffix("dead").or(key.strip_suffix("queues")));
        for namespace in BTreeSet::from_iter(namespaces.filter(|start| start.is_empty() || start.ends_with(':'))) {
            if let Some((_, name)) = OTHER_FRAMEWORKS.iter().find(|(key, _)| *key == format!("{namespace}queues")) {
                discovered
                    .unseen
                    .push(format!("This database has queues of {name}, whose dead jobs cannot be read yet."));
                continue;
            }
            match self.sidekiq_queues(namespace).await {
                Ok(queues) => discovered.found.extend(queues.map(|queues| self.sidekiq(namespace, queues))),
                Err(error) => discovered.unseen.push(format!("{namespace}dead is passed over. {error}")),
            }
        }
        if discovered.found.is_empty() {
            discovered.unseen.push(format!(
                "{} has no keys of BullMQ or Sidekiq that this login may see. Check the database number at the end of the URL.",
                self.link.address
            ));
        }
        discovered.existing = discovered.found.iter().map(|found| found.name.clone()).collect();
        Ok(discovered)
    }
}

impl Database {
    /// The same however the usual port and database are spelt.
    fn canonical_url(&self) -> Url {
        let mut url = self.url.clone();
        url.set_query(None);
        _ = url.set_port(Some(self.url.port().unwrap_or(6379)));
        url.set_path(Some(self.url.path().trim_matches('/')).filter(|number| !number.is_empty()).unwrap_or("0"));
        url
    }

    async fn telling_keys(&self) -> Result<BTreeSet<String>> {
        let mut keys = BTreeSet::new();
        let mut cursor = "0".to_owned();
        loop {
            let mut request = redis::cmd("SCAN");
            request.arg(&cursor).arg("MATCH").arg(TELLING_KEYS).arg("COUNT").arg(KEYS_A_REQUEST);
            let page: Vec<Vec<u8>>;
            (cursor, page) = self.link.ask_one(&request).await?;
            keys.extend(page.into_iter().filter_map(|key| String::from_utf8(key).ok()));
            if cursor == "0" {
                return Ok(keys);
            }
        }
    }

    /// Bull 4 has no `meta`, but counts its jobs under `id` as BullMQ does.
    async fn is_bull_queue(&self, base: &str) -> Result<bool> {
        let mut requests = redis::pipe();
        for key in ["meta", "failed", "id", "events"] {
            requests.cmd("TYPE").arg(format!("{base}:{key}"));
        }
        let (meta, failed, id, events): (String, String, String, String) = self.link.ask(&requests).await?;
        let has_had_jobs = id == "string" || events == "stream";
        let is_new = meta == "hash" && !has_had_jobs;
        if is_new {
            return self.link.ask_one(redis::cmd("HEXISTS").arg(format!("{base}:meta")).arg("opts.maxLenEvents")).await;
        }
        Ok(has_had_jobs && (failed == "zset" || (meta == "hash" && failed == "none")))
    }

    /// Nothing unless Sidekiq uses this namespace. An empty dead set has no key.
    async fn sidekiq_queues(&self, namespace: &str) -> Result<Option<Vec<String>>> {
        let [dead, queues, processed] = ["dead", "queues", "stat:processed"].map(|key| format!("{namespace}{key}"));
        let kinds: (String, String, String) = self
            .link
            .ask(redis::pipe().cmd("TYPE").arg(&dead).cmd("TYPE").arg(&queues).cmd("TYPE").arg(processed))
            .await?;
        let has_queues = kinds.1 == "set";
        let is_sidekiq = match &*kinds.0 {
            "zset" => has_queues || self.begins_with_a_job(&dead).await?,
            "none" => has_queues && (namespace.is_empty() || kinds.2 == "string"),
            _ => false,
        };
        if !is_sidekiq || !has_queues {
            return Ok(is_sidekiq.then(Vec::new));
        }
        let names: BTreeSet<String> =
            self.link.ask_one(redis::cmd("SRANDMEMBER").arg(queues).arg(KEYS_A_REQUEST)).await?;
        Ok(Some(names.into_iter().collect()))
    }

    async fn begins_with_a_job(&self, key: &str) -> Result<bool> {
        let first: Vec<Vec<u8>> = self.link.ask_one(redis::cmd("ZRANGE").arg(key).arg(0).arg(9)).await?;
        Ok(first.iter().any(|member| String::from_utf8_lossy(member).contains("\"jid\"")))
    }

    fn bull_queue(&self, prefix: &str, queue: &str) -> Found {
        // `dead` is the name of Sidekiq's set.
        let name =
            if prefix == USUAL_PREFIX && queue != "dead" { queue.to_owned() } else { format!("{prefix}:{queue}") };
        let config =
            BullConfig { url: self.url.clone(), tls: self.tls.clone(), prefix: prefix.into(), queue: queue.into() };
        self.found(name, &format!("{prefix}:{queue}"), vec![queue.to_owned()], keys("bullmq", &config))
    }

    fn sidekiq(&self, namespace: &str, queues: Vec<String>) -> Found {
        let config = SidekiqConfig {
            url: self.url.clone(),
            tls: self.tls.clone(),
            namespace: namespace.strip_suffix(':').map(Into::into),
        };
        self.found(format!("{namespace}dead"), &format!("sidekiq {namespace}"), queues, keys("sidekiq", &config))
    }

    /// `identity` tells it from the database's others.
    fn found(&self, name: String, identity: &str, origins: Vec<String>, source: Table) -> Found {
        let mut url = self.canonical_url();
        url.query_pairs_mut().append_pair("queue", identity);
        Found { name, origins, oldest: None, url, source, needs_archive: true, way_back: None }
    }
}
