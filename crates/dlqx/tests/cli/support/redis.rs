use std::{
    collections::BTreeMap,
    net::{TcpListener, TcpStream},
    process::{Command, Stdio},
    time::Duration,
};

use redis::{Connection, FromRedisValue};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, services};

/// A server of one test's own, since discovery sees every key.
pub struct Redis {
    pub port: u16,
    _process: Process,
    _folder: TempDir,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Redis {
    pub fn start(options: &[&str]) -> Self {
        let port = free_port();
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(services("redis-path"));
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]).args(options);
        let mut process = Process(command.current_dir(&folder).stdout(Stdio::null()).spawn().unwrap());
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(process.0.try_wait().unwrap().is_none(), "Redis did not start");
            std::thread::sleep(Duration::from_millis(10));
        }
        Self { port, _process: process, _folder: folder }
    }

    pub fn url(&self, database: u8) -> String {
        format!("redis://127.0.0.1:{}/{database}", self.port)
    }
}

pub fn connect(url: &str) -> Connection {
    redis::Client::open(url).unwrap().get_connection().unwrap()
}

pub fn ask<T: FromRedisValue>(url: &str, words: &[&str]) -> T {
    ask_on(&mut connect(url), words)
}

pub fn ask_on<T: FromRedisValue>(connection: &mut Connection, words: &[&str]) -> T {
    redis::cmd(words[0]).arg(&words[1..]).query(connection).unwrap()
}

/// Every key that does not expire, with its whole value. JSON in a list is parsed.
pub fn dump(url: &str) -> Value {
    let connection = &mut connect(url);
    let mut all = BTreeMap::new();
    for key in ask_on::<Vec<String>>(connection, &["KEYS", "*"]) {
        if ask_on::<i64>(connection, &["TTL", &key]) != -1 {
            continue;
        }
        let parsed = |item: String| serde_json::from_str(&item).unwrap_or(Value::String(item));
        let value = match &*ask_on::<String>(connection, &["TYPE", &key]) {
            "hash" => json!(ask_on::<BTreeMap<String, String>>(connection, &["HGETALL", &key])),
            "zset" => json!(ask_on::<Vec<String>>(connection, &["ZRANGE", &key, "0", "-1", "WITHSCORES"])),
            "set" => json!(ask_on::<Vec<String>>(connection, &["SORT", &key, "ALPHA"])),
            "list" => ask_on::<Vec<String>>(connection, &["LRANGE", &key, "0", "-1"]).into_iter().map(parsed).collect(),
            "stream" => {
                let entries: Vec<redis::Value> = ask_on(connection, &["XRANGE", &key, "-", "+"]);
                let fields = |entry| <(String, Vec<String>)>::from_redis_value(entry).unwrap().1;
                json!(Vec::from_iter(entries.into_iter().map(fields)))
            }
            _ => json!(ask_on::<String>(connection, &["GET", &key])),
        };
        all.insert(key, value);
    }
    json!(all)
}
