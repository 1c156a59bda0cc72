use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use super::{Site, cell, receiver::Receiver, server::Server, task};

/// Publishes a key and signs tokens with it. The browser tests use a real issuer.
pub struct Issuer {
    pub url: String,
    key: EncodingKey,
}

impl Issuer {
    pub fn new() -> Self {
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &SystemRandom::new()).unwrap();
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, pkcs8.as_ref()).unwrap();
        let [x, y] = [1..33, 33..65].map(|half| BASE64_URL_SAFE_NO_PAD.encode(&pair.public_key().as_ref()[half]));
        let keys = json!([{"kty": "unheard-of"}, {"kty": "EC", "crv": "P-256", "kid": "one", "x": x, "y": y}]);
        // One answer serves as both the discovery document and the key set.
        let answer = move |request: &super::receiver::Received| {
            (200, json!({"jwks_uri": format!("http://{}/keys", request.header("host")), "keys": keys}).to_string())
        };
        Self { url: Receiver::answering(answer).url, key: EncodingKey::from_ec_der(pkcs8.as_ref()) }
    }

    /// For a member of `group`, who is named after it.
    pub fn token(&self, group: &str) -> String {
        self.token_with(group, json!({}))
    }

    pub fn token_with(&self, group: &str, changes: Value) -> String {
        let mut claims = json!({
            "iss": self.url, "aud": "dlqx", "exp": chrono::Utc::now().timestamp() + 3600,
            "email": format!("{group}@example.test"), "realm": {"roles": ["staff", group]},
        });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        jsonwebtoken::encode(&Header { kid: Some("one".into()), ..Header::new(Algorithm::ES256) }, &claims, &self.key)
            .unwrap()
    }
}

/// A server that takes bearer tokens, with the cells `a` and `b` and a group for each role in `a`.
pub struct Team {
    pub site: Site,
    pub issuer: Issuer,
    pub receiver: Receiver,
}

impl Team {
    pub fn new(more_config: &str) -> Self {
        let site = Site::new("");
        let issuer = Issuer::new();
        let receiver = Receiver::accepting();
        let role = |group, role, cells| {
            format!("[[roles]]\ngroup = '{group}'\nrole = '{role}'\nenvironments = ['prod']\ncells = {cells}\n")
        };
        let config = [
            format!(
                "{more_config}\n[auth.oidc]\nissuer = '{}'\naudiences = ['dlqx']\ngroups_claim = '/realm/roles'\n",
                issuer.url
            ),
            role("viewer", "viewer", "['a']"),
            role("operator", "operator", "['a']"),
            role("admin", "admin", "['a', 'b']"),
            role("neighbour", "admin", "['b']"),
            cell("a", "url = 'dead'", &receiver.destination()) + "replay_through = 'https://dlq.example.test'\n",
            cell("b", "url = 'other'", ""),
        ];
        site.configure(&config.concat());
        site.add("part", (0..5).map(task));
        std::fs::create_dir(site.path("other")).unwrap();
        Self { site, issuer, receiver }
    }

    pub fn serve(&self) -> Server {
        Server::of(&self.site)
    }
}
