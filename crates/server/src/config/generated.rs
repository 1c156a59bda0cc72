//! Writes a configuration for a broker's dead-letter queues, with no secret in it.

use std::collections::BTreeSet;

use dlqx_connectors::Found;
use dlqx_model::{Error, Result};
use toml::{Table, Value};
use url::{Position, Url};

use super::{Config, DiscoverConfig, Discovery};

pub struct Generated {
    pub text: String,
    /// The environment variables that it needs.
    pub variables: BTreeSet<String>,
    /// What discovery could not see, or passed over in doubt.
    pub unseen: Vec<String>,
}

impl Config {
    /// For one that was made up for a whole broker: a file with a cell for each queue that is there now.
    pub async fn generate(mut self, environment: &str) -> Result<Generated> {
        let not_a_broker = || {
            Error::invalid(
                "Give the URL of a whole broker: amqp://host/vhost, sqs://REGION, kafka://host:9092, redis://host or postgres://host/database.",
            )
        };
        let broker = self.discover.pop().ok_or_else(not_a_broker)?;
        let Discovery { config, finder } = DiscoverConfig { own_folder: None, ..broker }.open()?;
        let discovered = finder.discover().await?;
        if discovered.found.is_empty() {
            let unseen = discovered.unseen.join(" ");
            return Err(Error::not_found(format!("{} has no dead-letter queue. {unseen}", finder.label()).trim_end()));
        }
        let text = format!(
            "# The dead-letter queues of {}.\n# The journal and the archives lie beside this file.\n\n[labels]\ncell = \"queue\"\n",
            finder.label()
        );
        let mut generated = Generated { text, variables: BTreeSet::new(), unseen: discovered.unseen };
        for found in &discovered.found {
            generated.add_cell(environment, &config, found);
        }
        Ok(generated)
    }
}

impl Generated {
    fn add_cell(&mut self, environment: &str, config: &DiscoverConfig, found: &Found) {
        let mut source = config.source_keys(found);
        if !config.errors.is_empty() {
            source.insert("errors".to_owned(), Value::try_from(&config.errors).expect("a configuration is plain data"));
        }
        self.text += "\n[[cells]]\n";
        self.text += &format!("environment = {}\n", Value::from(environment));
        self.text += &format!("name = {}\n", Value::from(DiscoverConfig::cell_name(found)));
        self.add_keys("source", source);
        if let Some(way_back) = found.way_back.clone() {
            self.add_keys("destination", way_back);
        }
    }

    fn add_keys(&mut self, name: &str, keys: Table) {
        let mut keys = Value::Table(keys);
        self.take_out_secrets("", &mut keys);
        self.text += &format!("{name} = {keys}\n");
    }

    fn take_out_secrets(&mut self, key: &str, value: &mut Value) {
        match value {
            Value::Table(keys) => {
                for (key, value) in keys.iter_mut() {
                    self.take_out_secrets(key, value);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.take_out_secrets(key, item);
                }
            }
            Value::String(text) if ["password", "secret", "key.pem"].iter().any(|word| key.contains(word)) => {
                *text = self.variable(key);
            }
            Value::String(text) => {
                if let Ok(url) = Url::parse(text) {
                    self.take_out_of_url(key.strip_suffix("_url").unwrap_or(url.scheme()), &url, text);
                }
            }
            _ => {}
        }
    }

    /// `text` is the URL as it is written.
    fn take_out_of_url(&mut self, owner: &str, url: &Url, text: &mut String) {
        let name = format!("{owner}_password");
        if url.password().is_some() {
            *text = format!(
                "{}{}{}",
                &url[..Position::BeforePassword],
                self.variable(&name),
                &url[Position::AfterPassword..]
            );
        }
        for parameter in
            url.query().unwrap_or_default().split('&').filter(|parameter| parameter.starts_with("password="))
        {
            *text = text.replace(parameter, &format!("password={}", self.variable(&name)));
        }
    }

    fn variable(&mut self, name: &str) -> String {
        let name = format!("DLQX_{}", name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        let reference = format!("${{{name}}}");
        self.variables.insert(name);
        reference
    }
}
