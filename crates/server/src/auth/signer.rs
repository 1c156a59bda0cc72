//! What this server signs with the journal's secret, so that it need keep no sessions.

use aws_lc_rs::{digest, hmac};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::{TimeDelta, Utc};
use dlqx_model::{Error, Result};
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

const ALGORITHM: Algorithm = Algorithm::HS256;

/// A token that was signed for one purpose is good for no other.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Session,
    SignIn,
    Handover,
}

pub struct Signer {
    encoding: EncodingKey,
    decoding: DecodingKey,
    digests: hmac::Key,
}

#[derive(Serialize, Deserialize)]
struct Claims<T> {
    aud: String,
    exp: i64,
    value: T,
}

impl Signer {
    pub fn new(secret: &[u8]) -> Result<Self> {
        // A key for each use, since callers choose the text that `digest` is taken of.
        let derive = |usage: &str| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), usage.as_bytes());
        let tokens = derive("tokens");
        Ok(Self {
            encoding: EncodingKey::from_secret(tokens.as_ref()).map_err(cannot_sign)?,
            decoding: DecodingKey::from_secret(tokens.as_ref()).map_err(cannot_sign)?,
            digests: hmac::Key::new(hmac::HMAC_SHA256, derive("digests").as_ref()),
        })
    }

    /// Issuers' tokens are never symmetric, which tells the two kinds apart.
    pub fn may_have_signed(token: &str) -> bool {
        jsonwebtoken::decode_header(token).is_ok_and(|header| header.alg == ALGORITHM)
    }

    pub fn sign(&self, purpose: Purpose, lifetime: TimeDelta, value: &impl Serialize) -> Result<String> {
        let claims = Claims {
            aud: format!("{purpose:?}"),
            exp: Utc::now().timestamp().saturating_add(lifetime.num_seconds()),
            value,
        };
        jsonwebtoken::encode(&Header::new(ALGORITHM), &claims, &self.encoding).map_err(cannot_sign)
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: Purpose, token: &str) -> Result<T> {
        let mut validation = Validation::new(ALGORITHM);
        validation.set_audience(&[format!("{purpose:?}")]);
        validation.leeway = 0;
        let opened = jsonwebtoken::decode::<Claims<T>>(token, &self.decoding, &validation);
        opened
            .map(|token| token.claims.value)
            .map_err(|_| Error::unauthenticated("The sign-in has expired or is not valid. Sign in again."))
    }

    /// A number that only this server can work out from the text.
    pub fn digest(&self, text: &str) -> u64 {
        let tag = hmac::sign(&self.digests, text.as_bytes());
        u64::from_be_bytes(*tag.as_ref().first_chunk().expect("SHA-256 has 32 bytes"))
    }
}

fn cannot_sign(error: jsonwebtoken::errors::Error) -> Error {
    Error::unavailable(format!("The journal's secret cannot sign: {error}."))
}

pub fn random_token() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

/// PKCE's S256.
pub fn challenge_of(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(digest::digest(&digest::SHA256, verifier.as_bytes()))
}
