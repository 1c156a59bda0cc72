//! How a payload stands for the body that is shown and sent.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use dlqx_model::json;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PayloadEncoding {
    /// A string that holds a JSON object or array stands for that JSON. Any other value stands for itself.
    Json,
    /// A string stands for its content.
    Text,
    Base64,
}

impl PayloadEncoding {
    /// `written` is JSON text. Nothing if it should be base64 and is not.
    pub(crate) fn body(self, written: &str) -> Option<Vec<u8>> {
        if !written.starts_with('"') {
            return Some(if written == "null" && self != Self::Json { Vec::new() } else { written.into() });
        }
        let text = json::text(written);
        match self {
            Self::Json if json::children(&text).is_none() => Some(written.into()),
            Self::Json | Self::Text => Some(text.into_owned().into()),
            // Many tools break it into lines.
            Self::Base64 => BASE64_STANDARD_NO_PAD.decode(text.replace(['\r', '\n'], "").trim_end_matches('=')).ok(),
        }
    }
}
