//! One connection to a Redis database, and the paging of its sorted sets.

use std::{ops::Range, path::PathBuf, sync::Arc, time::Duration};

use dlqx_model::{Error, ErrorKind, Result, Time, TimeRange};
use redis::{
    AsyncConnectionConfig, Client, ClientTlsConfig, Cmd, FromRedisValue, Pipeline, RedisError, TlsCertificates, Value,
    aio::MultiplexedConnection,
};
use tokio::sync::Mutex;
use url::Url;

use crate::{shared::Shared, tls::TlsConfig, urls::public};

const PATIENCE: Duration = Duration::from_secs(10);
const COUNTS_A_REQUEST: usize = 500;

static LINKS: Shared<Link> = Shared::new();

pub struct Link {
    /// Without the login.
    pub address: String,
    client: Client,
    connection: Mutex<Option<MultiplexedConnection>>,
}

pub fn is_redis(url: &Url) -> bool {
    url.scheme().starts_with("redis")
}

/// A score that is no time of ours is filed under the nearest that is.
pub fn micros_of(score: f64, micros_in_its_unit: f64) -> i64 {
    let ever = TimeRange::EVER.micros();
    ((score * micros_in_its_unit).round() as i64).clamp(ever.start, ever.end - 1_000_000)
}

pub fn time_of(milliseconds: f64) -> Time {
    dlqx_model::time::from_micros(micros_of(milliseconds, 1e3))
}

impl Link {
    /// Makes no request yet.
    pub fn shared(url: &Url, tls: Option<&TlsConfig>) -> Result<Arc<Self>> {
        let address = public(url);
        if !matches!(url.scheme(), "redis" | "rediss") {
            return Err(Error::invalid(format!("{address}: {NOT_ONE_SERVER}")));
        }
        let client = match tls {
            Some(tls) => Client::build_with_tls(url.as_str(), certificates(tls)?),
            None => Client::open(url.as_str()),
        };
        let client = client.map_err(|error| Error::invalid(format!("{address}: {error}.")))?;
        Ok(LINKS.share(format!("{url} {tls:?}"), Self { address, client, connection: Mutex::default() }))
    }

    /// For requests that change nothing. A connection that the server has closed meanwhile is made again.
    pub async fn ask<T: FromRedisValue>(&self, requests: &Pipeline) -> Result<T> {
        let was_connected = self.connection.lock().await.is_some();
        match self.ask_once(requests).await {
            Err(error) if was_connected && error.kind == ErrorKind::Unavailable => self.ask_once(requests).await,
            answer => answer,
        }
    }

    pub async fn ask_one<T: FromRedisValue>(&self, request: &Cmd) -> Result<T> {
        self.ask(redis::pipe().add_command(request.clone())).await.map(|(answer,)| answer)
    }

    pub async fn ask_once<T: FromRedisValue>(&self, requests: &Pipeline) -> Result<T> {
        let answer = requests.query_async(&mut self.connection().await?).await;
        if answer.as_ref().is_err_and(RedisError::is_io_error) {
            *self.connection.lock().await = None;
        }
        answer.map_err(|error| self.failed(error))
    }

    /// Writes nothing. Before Redis 7 it can tell only whether scripts may be run.
    pub async fn check_may_retry(&self, key: &str) -> Result<()> {
        let script = "local may = redis.acl_check_cmd \
                      return not may or (may('ZREM', KEYS[1], '') and may('LPUSH', KEYS[1], ''))";
        match self.ask_one(redis::cmd("EVAL").arg(script).arg(1).arg(key)).await {
            Ok(true) => Ok(()),
            Err(error) if error.kind != ErrorKind::Forbidden => Err(error),
            _ => Err(Error::forbidden("This login may only read. A retry needs +eval and +@write.")),
        }
    }

    async fn connection(&self) -> Result<MultiplexedConnection> {
        let mut known = self.connection.lock().await;
        if let Some(connection) = &*known {
            return Ok(connection.clone());
        }
        let limits =
            AsyncConnectionConfig::new().set_connection_timeout(Some(PATIENCE)).set_response_timeout(Some(PATIENCE));
        let connected = self.client.get_multiplexed_async_connection_with_config(&limits).await;
        let mut connection = connected.map_err(|error| self.failed(error))?;
        // Every login may ask this. Servers before Redis 6 do not know it.
        let greeting: Vec<Value> = redis::cmd("HELLO").query_async(&mut connection).await.unwrap_or_default();
        let words: Vec<_> =
            greeting.into_iter().map(|word| String::from_redis_value(word).unwrap_or_default()).collect();
        if words.windows(2).any(|pair| pair[0] == "mode" && pair[1] != "standalone") {
            return Err(Error::invalid(format!("{}: {NOT_ONE_SERVER}", self.address)));
        }
        Ok(known.insert(connection).clone())
    }

    fn failed(&self, error: RedisError) -> Error {
        let address = &self.address;
        let first_refusal = error.clone().into_server_errors().and_then(|all| Some(all.first()?.1.to_string()));
        let said = first_refusal.unwrap_or_else(|| error.to_string());
        let said = said.trim_end_matches('.');
        let has = |word| said.contains(word);
        if error.kind() == redis::ErrorKind::AuthenticationFailed || has("NOAUTH") || has("WRONGPASS") {
            Error::forbidden(format!("{address} refuses the login. Check the user and the password in the URL."))
        } else if has("NOPERM") || has("NoPerm") || has("permissions") {
            Error::forbidden(format!("{address}: this login may not do that. {said}."))
        } else if has("READONLY") || has("ReadOnly") {
            Error::forbidden(format!("{address} is a replica, which cannot be written to. Give the primary's address."))
        } else if error.is_io_error() {
            Error::unavailable(format!("{address} cannot be reached: {said}. Check the host, the port and TLS."))
        } else {
            Error::unavailable(format!("{address}: {said}."))
        }
    }

    /// How many members a sorted set has below the first bound, between each two, and from the last on.
    pub async fn counts(&self, key: &str, bounds: &[f64]) -> Result<Vec<u64>> {
        let bounds = [&[f64::NEG_INFINITY], bounds, &[f64::INFINITY]].concat();
        let runs: Vec<_> = bounds.windows(2).collect();
        let mut counts = Vec::new();
        for runs in runs.chunks(COUNTS_A_REQUEST) {
            let mut requests = redis::pipe();
            for run in runs {
                requests.cmd("ZCOUNT").arg(key).arg(run[0].to_string()).arg(format!("({}", run[1]));
            }
            counts.extend(self.ask::<Vec<u64>>(&requests).await?);
        }
        Ok(counts)
    }

    /// Pages by score, since ranks shift when the set is trimmed.
    pub async fn members(&self, key: &str, scores: Range<f64>, page_size: usize) -> Result<Vec<(Vec<u8>, f64)>> {
        let mut members = Vec::new();
        let mut from = scores.start;
        let mut skipped = 0;
        loop {
            let mut request = redis::cmd("ZRANGEBYSCORE");
            request.arg(key).arg(from.to_string()).arg(format!("({}", scores.end));
            request.arg("WITHSCORES").arg("LIMIT").arg(skipped).arg(page_size);
            let mut page: Vec<(Vec<u8>, f64)> = self.ask_one(&request).await?;
            let Some(&(_, last)) = page.get(page_size - 1) else {
                members.append(&mut page);
                return Ok(members);
            };
            if last == from {
                skipped += page_size;
            } else {
                // The next page begins with all of the last score.
                page.retain(|(_, score)| *score < last);
                (from, skipped) = (last, 0);
            }
            members.append(&mut page);
        }
    }
}

const NOT_ONE_SERVER: &str = "Redis Cluster and Sentinel are not supported. Give redis:// or rediss:// with the address of one \
    primary, such as the one that a Sentinel names.";

fn certificates(tls: &TlsConfig) -> Result<TlsCertificates> {
    let read = |path: &PathBuf| {
        std::fs::read(path).map_err(|error| Error::invalid(format!("Cannot read {}: {error}.", path.display())))
    };
    let client_tls = match (&tls.cert_file, &tls.key_file) {
        (Some(certificate), Some(key)) => {
            Some(ClientTlsConfig { client_cert: read(certificate)?, client_key: read(key)? })
        }
        (None, None) => None,
        _ => return Err(Error::invalid("`tls` takes `cert_file` and `key_file` together.")),
    };
    Ok(TlsCertificates { client_tls, root_cert: tls.ca_file.as_ref().map(read).transpose()? })
}
