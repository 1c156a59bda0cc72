//! The configuration: read from a TOML file, or made up for a single source.

mod ad_hoc;
mod cell;
mod discovery;
mod document;
mod generated;
mod links;
mod secrets;
mod server;

mod triage;

use std::{collections::HashSet, fs::File, path::Path};

use chrono::TimeDelta;
use dlqx_cell::EventRule;
use dlqx_connectors::{ErrorsConfig, archive::ArchiveConfig};
use dlqx_journal::Location;
use dlqx_model::{Error, Labels, Result};
use dlqx_query::DiskCacheOptions;
use dlqx_query::Rules;
use dlqx_records::MasksConfig;
use encoding_rs_io::DecodeReaderBytes;
use regex::Regex;
use serde::Deserialize;
use std::path::PathBuf;
use toml::de::DeTable;

use crate::access::Grant;
pub(crate) use ad_hoc::AD_HOC_ENVIRONMENT;
pub(crate) use cell::CellConfig;
pub(crate) use discovery::{DiscoverConfig, Discovery};
use document::{expand, repeat_cells, resolve, resolve_tls_files};
pub(crate) use links::LinkConfig;
pub(crate) use server::{AuthConfig, OidcConfig, ProxyConfig, ServerConfig, is_loopback};
pub(crate) use triage::{TriageConfig, WebhookConfig, WebhookFormat};

const DEFAULT_CACHE_MB: u32 = 1024;
const DEFAULT_DISK_CACHE_MB: u32 = 2048;
const LEAST_RETENTION: TimeDelta = TimeDelta::days(14);
/// These separate cells in locators and links.
const NOT_IN_NAMES: [char; 2] = [':', ','];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(default)]
    pub(crate) journal: Location,
    cache_mb: Option<u32>,
    disk_cache_mb: Option<u32>,
    #[serde(default, deserialize_with = "dlqx_model::time::optional_duration")]
    pub(crate) retention: Option<TimeDelta>,
    #[serde(default)]
    pub(crate) cells: Vec<CellConfig>,
    #[serde(default)]
    pub(crate) discover: Vec<DiscoverConfig>,
    #[serde(default)]
    pub(crate) labels: Labels,
    #[serde(default)]
    pub(crate) events: Vec<EventRule>,
    #[serde(default)]
    pub(crate) server: ServerConfig,
    #[serde(default)]
    pub(crate) auth: AuthConfig,
    #[serde(default)]
    pub(crate) roles: Vec<Grant>,
    #[serde(default)]
    pub(crate) masking: MasksConfig,
    #[serde(default)]
    pub(crate) patterns: Rules,
    #[serde(default)]
    pub(crate) triage: TriageConfig,
    #[serde(default)]
    pub(crate) webhooks: Vec<WebhookConfig>,
    #[serde(default)]
    pub(crate) links: Vec<LinkConfig>,
    /// Made up for a single source.
    #[serde(skip)]
    pub(crate) is_ad_hoc: bool,
    /// Opened by one user, not by the team's server, so no queue is moved unasked.
    #[serde(skip)]
    pub(crate) is_personal: bool,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let in_file = |cause: String| {
            Error::invalid(format!("{}: {}", path.display(), secrets::without_passwords(cause.trim_end())))
        };
        let text = File::open(path).and_then(|file| std::io::read_to_string(DecodeReaderBytes::new(file)));
        let text = text.map_err(|error| in_file(error.to_string()))?;
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut config = Self::parse(&text, folder, |name| std::env::var(name).ok()).map_err(in_file)?;
        config.resolve_paths(folder);
        config.check_archives().map_err(in_file)?;
        Ok(config)
    }

    /// For a user who opens a team's file with their own credentials: there is no server, so nobody signs in
    /// and the team is not alerted.
    pub fn without_server(self) -> Self {
        let server = ServerConfig { read_only: self.server.read_only, ..ServerConfig::default() };
        Self { server, auth: AuthConfig::default(), roles: Vec::new(), webhooks: Vec::new(), is_personal: true, ..self }
    }

    pub fn make_read_only(&mut self) {
        self.server.read_only = true;
    }

    /// Declares that nothing writes new deaths to any of the sources.
    pub fn make_snapshot(&mut self) {
        for cell in &mut self.cells {
            cell.source.snapshot = Some(true);
        }
        for broker in &mut self.discover {
            broker.source.insert("snapshot".to_owned(), true.into());
        }
    }

    /// Has every source look there too for the errors of tasks that carry none.
    pub fn add_errors(&mut self, location: &str, change: impl FnOnce(&mut ErrorsConfig)) -> Result<()> {
        let mut errors = ErrorsConfig::at(location, None)?;
        change(&mut errors);
        for cell in &mut self.cells {
            cell.source.errors.push(errors.clone());
        }
        for broker in &mut self.discover {
            broker.errors.push(errors.clone());
        }
        Ok(())
    }

    pub fn turn_disk_cache_off(&mut self) {
        self.disk_cache_mb = Some(0);
    }

    /// Nothing if it is turned off, or the user has no folder for caches.
    pub(crate) fn disk_cache(&self) -> Option<DiskCacheOptions> {
        let most_bytes = u64::from(self.disk_cache_mb.unwrap_or(DEFAULT_DISK_CACHE_MB)) << 20;
        let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let caches = named.or_else(|| Some(directories::BaseDirs::new()?.cache_dir().to_owned()))?;
        (most_bytes > 0).then(|| DiskCacheOptions { folder: caches.join("dlq-explorer/counts"), most_bytes })
    }

    pub(crate) fn cache_bytes(&self) -> u64 {
        u64::from(self.cache_mb.unwrap_or(DEFAULT_CACHE_MB)) << 20
    }

    fn parse(text: &str, folder: &Path, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let mut document = DeTable::parse(text).map_err(|error| error.to_string())?;
        repeat_cells(document.get_mut())?;
        // After parsing, so that a variable's value can never be read as TOML.
        let reference = Regex::new(r"\$\{([^}]*)\}").map_err(|error| error.to_string())?;
        document.get_mut().iter_mut().try_for_each(|(_, value)| expand(value.get_mut(), &reference, &variable))?;
        resolve_tls_files(document.get_mut(), folder, false);
        let config = Self::deserialize(toml::de::Deserializer::from(document)).map_err(|mut error| {
            error.set_input(Some(text));
            error.to_string()
        })?;
        config.check()?;
        Ok(config)
    }

    fn check(&self) -> Result<(), String> {
        if self.cells.is_empty() && self.discover.is_empty() {
            return Err("there are no cells. Add a [[cells]] or a [[discover]] section.".to_owned());
        }
        if [&self.labels.cell, &self.labels.workspace, &self.labels.event].iter().any(|label| label.trim().is_empty()) {
            return Err("a word in [labels] is empty. Give it one, or leave the key out.".to_owned());
        }
        if self.retention.is_some_and(|retention| retention < LEAST_RETENTION) {
            return Err("`retention` must be 14d or more, since a task's return is looked for until then.".to_owned());
        }
        self.discover.iter().try_for_each(DiscoverConfig::check)?;
        self.server.check(&self.auth)?;
        let is_environment = |name: &str| {
            self.cells.iter().any(|cell| cell.environment == name)
                || self.discover.iter().any(|broker| broker.environment == name)
        };
        // Any name may be that of a queue which is yet to be found.
        let may_be_cell = |name: &str| !self.discover.is_empty() || self.cells.iter().any(|cell| cell.name == name);
        self.triage.check(&self.webhooks, is_environment)?;
        self.links.iter().try_for_each(|link| link.check(is_environment))?;
        if self.auth.is_on() && self.roles.is_empty() {
            return Err("with [auth] and no [[roles]], nobody could see anything. Add a role.".to_owned());
        }
        if !self.auth.is_on() && !self.roles.is_empty() {
            return Err("[[roles]] need [auth], which says who is in which group.".to_owned());
        }
        for grant in &self.roles {
            grant.check(is_environment, may_be_cell)?;
        }
        for CellConfig { environment, name, .. } in &self.cells {
            if environment.is_empty() || name.is_empty() || name.contains(NOT_IN_NAMES) {
                return Err(format!("the cell {name:?} needs an environment, and a name without colons or commas."));
            }
        }
        self.check_names()
    }

    fn check_names(&self) -> Result<(), String> {
        let mut seen = HashSet::new();
        for CellConfig { environment, name, .. } in &self.cells {
            if !seen.insert((environment, name)) {
                return Err(format!("{environment} has two cells named {name}. Rename one."));
            }
        }
        Ok(())
    }

    /// Two queues in one archive would take each other's messages for their own.
    fn check_archives(&self) -> Result<(), String> {
        let mut seen = HashSet::new();
        for url in self.cells.iter().filter_map(|cell| cell.source.config.collects_into()) {
            if !seen.insert(Path::new(url)) {
                return Err(format!("two queues are collected into {url}. Give each an archive of its own."));
            }
        }
        Ok(())
    }

    fn resolve_paths(&mut self, folder: &Path) {
        if let Location::Sqlite(path) = &mut self.journal {
            *path = resolve(folder, path);
        }
        let mut urls = Vec::new();
        for CellConfig { source, .. } in &mut self.cells {
            urls.extend(source.config.archive_url());
            urls.extend(source.errors.iter_mut().map(|errors| &mut errors.url));
        }
        for broker in &mut self.discover {
            urls.push(&mut broker.archives);
            urls.extend(broker.errors.iter_mut().map(|errors| &mut errors.url));
        }
        for url in urls.into_iter().filter(|url| !url.is_empty()) {
            if let Some(path) = (ArchiveConfig { url: url.clone(), ..ArchiveConfig::default() }).local_path() {
                *url = resolve(folder, &path).display().to_string();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(source_keys: &str) -> Result<Config, String> {
        let text =
            format!("[[cells]]\nenvironment = 'prod'\nname = 'a'\nsource = {{ kind = 'archive', {source_keys} }}");
        Config::parse(&text, Path::new(""), |name| (name == "BUCKET").then(|| "b\"'".to_owned()))
    }

    fn url(config: &mut Config) -> String {
        config.cells[0].source.config.archive_url().unwrap().clone()
    }

    #[test]
    fn variables_are_read_as_text_and_a_missing_one_is_named() {
        assert_eq!(url(&mut parse("url = 's3://${BUCKET}/$x'").unwrap()), "s3://b\"'/$x");
        assert!(parse("url = '${OTHER}'").err().unwrap().contains("${OTHER}"));
    }

    #[test]
    fn an_unknown_key_is_named_with_its_line() {
        let message = parse("url = 'dead', profil = 'x'").err().unwrap();
        assert!(message.contains("profil") && message.contains("line 4"), "{message}");
    }

    #[test]
    fn a_destination_refuses_unknown_keys_too() {
        let with =
            |keys: &str| parse(&format!("url = 'dead' }}\ndestination = {{ kind = 'http', url = 'http://a', {keys}"));
        assert!(with("purpose = 'read', lossy = true").is_ok());
        assert!(with("porpose = 'read'").err().unwrap().contains("porpose"));
        assert!(with("purpose = 'reed'").err().unwrap().contains("reed"));
    }

    #[test]
    fn a_sources_numbers_reach_its_connector_as_toml_has_them() {
        let open = |limit: &str| {
            let source = format!(
                "kind = 'athena', location = 's3://a/b', database = 'dlq', workgroup = 'w', max_scan_gb = {limit}"
            );
            let text = format!("[[cells]]\nenvironment = 'prod'\nname = 'a'\nsource = {{ {source} }}");
            crate::Explorer::new(Config::parse(&text, Path::new(""), |_| None).unwrap()).map(drop)
        };
        assert_eq!(open("inf"), Ok(()));
        assert!(open("-inf").unwrap_err().message.contains("above zero"));
    }

    #[test]
    fn one_section_can_stand_for_many_cells() {
        let parse = |names: &str| {
            let text = format!(
                "[[cells]]\nenvironment = 'prod'\n{names}\nsource = {{ kind = 'archive', url = '${{cell}}/{{cell}}' }}"
            );
            Config::parse(&text, Path::new(""), |name| Some(format!("the variable {name}")))
        };
        let mut config = parse("names = ['a', 'b']").unwrap();
        assert_eq!((&*url(&mut config), &*config.cells[1].name), ("the variable cell/a", "b"));
        assert!(parse("names = []").err().unwrap().contains("`names`"));
        assert!(parse("name = 'c'\nnames = ['a']").err().unwrap().contains("`names`"));
    }

    #[test]
    fn environments_keep_their_order_for_someone_who_cannot_see_the_first_cell() {
        let cells = [("prod", "a"), ("staging", "x"), ("prod", "b")].map(|(environment, name)| {
format!("[[cells]]\nenvironment = '{environment}'\nname = '{name}'\nsource = {{ kind = 'archive', url = 'dead' }}\n")
});
        let mut config = Config::parse(&cells.concat(), Path::new(""), |_| None).unwrap();
        config.roles.push(toml::from_str("group = '*'\nrole = 'viewer'\ncells = ['x', 'b']").unwrap());
        let actor = crate::Actor::signed_in("viewer".to_owned(), Vec::new());
        let setup = crate::Explorer::new(config).unwrap().setup(&actor).unwrap();
        assert_eq!(Vec::from_iter(setup.environments.iter().map(|environment| &environment.name)), ["prod", "staging"]);
    }

    #[test]
    fn relative_paths_start_at_the_file() {
        let mut config = parse("url = 'dead'").unwrap();
        config.resolve_paths(Path::new("/etc/dlqx"));
        assert_eq!((&*url(&mut config), &*config.journal.to_string()), ("/etc/dlqx/dead", "/etc/dlqx/journal.db"));
    }

    #[test]
    fn the_examples_in_the_docs_load() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let pages = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
        let pages =
            pages.chain([root.join("README.md")]).filter(|page| page.extension().is_some_and(|end| end == "md"));
        let docs: String = pages.map(|page| std::fs::read_to_string(page).unwrap()).collect();
        let examples: Vec<_> = docs.split("```toml").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
        assert!(!examples.is_empty());
        for example in examples {
            let cell = "[[cells]]\nenvironment = 'prod'\nname = 'cell-1'\nsource = { kind = 'archive', url = 'dead' }";
            let whole = if example.contains("[[cells]]") { example.to_owned() } else { format!("{example}\n{cell}") };
            crate::Explorer::new(
                Config::parse(&whole, Path::new(""), |name| {
                    Some(if name.ends_with("URL") { "https://example.com".into() } else { "x".repeat(32) })
                })
                .unwrap(),
            )
            .unwrap();
        }
    }
}
