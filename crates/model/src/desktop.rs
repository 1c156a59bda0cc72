//! What the page and the desktop shell say to each other, under `/api/v1/desktop`.

use serde::{Deserialize, Serialize};

/// Where the app gets its dead tasks. It is stored in the user's settings, and holds no token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Connection {
    Demo,
    /// A folder, a file, or the URL of a bucket or a broker, read with the user's own credentials.
    Archive {
        location: String,
        profile: Option<String>,
        destination: Option<String>,
        /// Where the errors of messages that carry none are.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        errors: Option<String>,
    },
    Config {
        path: String,
    },
    Server {
        url: String,
    },
}

impl Connection {
    pub fn is_local(&self) -> bool {
        !matches!(self, Self::Server { .. })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Demo => "Demo",
            Self::Archive { location: name, .. } | Self::Config { path: name } | Self::Server { url: name } => name,
        }
    }

    /// Its name without a login, and without the options of a broker's URL, which may hold another.
    pub fn label(&self) -> String {
        let Some((scheme, rest)) =
            self.name().split_once("://").filter(|(scheme, _)| !matches!(*scheme, "s3" | "file"))
        else {
            return self.name().to_owned();
        };
        let (address, options) = rest.split_once('?').unwrap_or((rest, ""));
        let names = options.split('&').filter(|option| option.starts_with("queue=") || option.starts_with("stream="));
        let names = Vec::from_iter(names).join("&");
        let address = address.rsplit('@').next().unwrap_or(address);
        format!("{scheme}://{address}{}{names}", if names.is_empty() { "" } else { "?" })
    }

    /// The same place, whatever profile or destination goes with it.
    pub fn is_same_place(&self, other: &Self) -> bool {
        self.label() == other.label()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShellState {
    pub current: Option<Connection>,
    /// The most recent first.
    pub remembered: Vec<Connection>,
    /// Why the connection that the app was started or dropped on did not open.
    pub problem: Option<String>,
    /// Set when there is no keychain, so that the token will be gone after quitting.
    pub token_in_memory: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConnectRequest {
    pub connection: Connection,
    pub token: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pick {
    Folder,
    Config,
}

/// A file for the user, who chooses where it goes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SaveRequest {
    pub name: String,
    pub text: String,
}

/// Something that happened outside the page, which it collects when the shell nudges it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ShellEvent {
    /// A menu item, by the name of its command.
    Command(String),
    /// The path and query of a `dlqx://` link. Untrusted: it is only ever parsed into a view.
    Link(String),
    Notice(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_shows_no_password() {
        let location = "amqp://me:secret@mq/shop?management_url=http://ops:secret@mq:15672&queue=dead".to_owned();
        assert_eq!(
            Connection::Archive { location, profile: None, destination: None, errors: None }.label(),
            "amqp://mq/shop?queue=dead"
        );
    }
}
