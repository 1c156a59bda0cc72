//! The remembered connections, in `connections.json` in the user's configuration folder.

use std::{fs, io, path::PathBuf, sync::Mutex};

use dlqx_model::desktop::Connection;
use serde::{Deserialize, Serialize};

const MOST_REMEMBERED: usize = 12;

pub struct Settings {
    path: PathBuf,
    stored: Mutex<Stored>,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// The most recent first.
    connections: Vec<Connection>,
}

impl Settings {
    /// A file that cannot be read is set aside, not overwritten.
    pub fn load(path: PathBuf) -> Self {
        let stored = fs::read(&path).ok().and_then(|bytes| {
            let set_aside = |error: &serde_json::Error| {
                tracing::warn!("{} is not valid ({error}), and is now kept as .broken", path.display());
                _ = fs::rename(&path, path.with_added_extension("broken"));
            };
            serde_json::from_slice(&bytes).inspect_err(set_aside).ok()
        });
        Self { path, stored: Mutex::new(stored.unwrap_or_default()) }
    }

    pub fn recent(&self) -> Vec<Connection> {
        self.stored.lock().expect("nothing panics under this lock").connections.clone()
    }

    pub fn remember(&self, connection: &Connection) {
        self.change(|all| {
            all.retain(|other| !other.is_same_place(connection));
            all.insert(0, connection.clone());
            all.truncate(MOST_REMEMBERED);
        });
    }

    pub fn forget(&self, connection: &Connection) {
        self.change(|all| all.retain(|other| !other.is_same_place(connection)));
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Connection>)) {
        let mut stored = self.stored.lock().expect("nothing panics under this lock");
        change(&mut stored.connections);
        if let Err(error) = self.write(&stored) {
            tracing::warn!("{} cannot be written: {error}", self.path.display());
        }
    }

    /// Whole or not at all, and for the user's eyes only, since a destination's URL may hold a password.
    fn write(&self, stored: &Stored) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder)?;
        let file = tempfile::NamedTempFile::new_in(folder)?;
        serde_json::to_writer_pretty(&file, stored)?;
        file.persist(&self.path).map(drop).map_err(|failure| failure.error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `UPDATE_SNAPSHOTS=1` writes those of a new version.
    #[test]
    fn the_settings_of_each_release_open_whole() {
        let profile = Some("prod".into());
        let destination = Some("https://jobs.example.com/".into());
        let connections = [
            Connection::Demo,
            Connection::Archive { location: "s3://dlq/dead".into(), profile, destination, errors: None },
            Connection::Config { path: "/etc/dlqx/dlqx.toml".into() },
            Connection::Server { url: "https://dlq.example.com/".into() },
        ];
        let releases = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../testdata/releases");
        let own = releases.join(env!("CARGO_PKG_VERSION")).join("connections.json");
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() && !own.exists() {
            let settings = Settings::load(own);
            for connection in connections.iter().rev() {
                settings.remember(connection);
            }
        }
        for release in fs::read_dir(releases).unwrap() {
            // A copy, since a file that does not load is renamed.
            let copy = tempfile::NamedTempFile::new().unwrap();
            fs::copy(release.unwrap().path().join("connections.json"), &copy).unwrap();
            assert_eq!(Settings::load(copy.path().into()).recent(), connections);
        }
    }
}
