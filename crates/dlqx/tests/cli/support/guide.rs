//! Follows a guide of the manual, as a user would who has typed their own addresses into it.

use std::{fs, path::Path, process::Command};

use super::{Site, run, server::Server};

/// A script cannot be asked, these tasks have only just died, and their workers fail at once if at all.
const UNATTENDED: &str = "--yes --accept still-failing,permanent,strategy --watch 2s --delivery-lag 0s";

pub struct Guide {
    text: String,
    aws_endpoint: Option<&'static str>,
}

impl Guide {
    pub fn read(name: &str) -> Self {
        let path = format!("{}/../../docs/guides/{name}.md", env!("CARGO_MANIFEST_DIR"));
        Self { text: fs::read_to_string(path).unwrap(), aws_endpoint: None }
    }

    pub fn with(self, example: &str, own: &str) -> Self {
        assert!(self.text.contains(example), "the guide has no {example}");
        Self { text: self.text.replace(example, own), ..self }
    }

    pub fn with_aws_at(self, endpoint: &'static str) -> Self {
        Self { aws_endpoint: Some(endpoint), ..self }
    }

    /// Saves its configuration and runs each of its commands. The summary must name the cause, and the history the replay.
    pub async fn follow(&self, site: &Site, cause: &str) {
        for configuration in self.blocks("toml") {
            fs::write(site.path("dlqx.toml"), configuration).unwrap();
        }
        let mut printed = String::new();
        for line in self.blocks("sh").flat_map(str::lines) {
            match line.split(' ').nth(1).unwrap() {
                "open" => {
                    let server = Server::start(self.shell(site, &format!("{line} --no-browser")));
                    assert!(server.get("setup").await["environments"][0]["cells"][0].is_string(), "{line}");
                }
                "replay" => printed = run(self.shell(site, &format!("{line} {UNATTENDED}"))).text(),
                command => {
                    printed = run(self.shell(site, line)).text();
                    assert!(command != "summary" || printed.contains(cause), "{line}\n{printed}");
                }
            }
        }
        assert!(printed.contains("R-1") && printed.contains("is back"), "{printed}");
    }

    fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        self.text.split("```").filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
    }

    /// More arguments may follow.
    fn shell(&self, site: &Site, line: &str) -> Command {
        let dlqx = site.dlqx(&[]);
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("exec {line} \"$@\""), "sh"]).current_dir(site.path("")).env_clear();
        shell.envs(dlqx.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("PATH", Path::new(dlqx.get_program()).parent().unwrap());
        shell.envs(self.aws_endpoint.map(|endpoint| ("AWS_ENDPOINT_URL", endpoint)));
        shell
    }
}
