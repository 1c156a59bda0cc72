//! What particular issuers need. The browser tests run the whole flow against a real one.

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{Client, Method, redirect::Policy};
use serde_json::{Value, json};
use url::Url;

use crate::support::{Site, cell, receiver::Receiver, server::Server, team::Team};

/// An issuer that refuses every code, and a server that signs in with it.
fn refusing(methods: Value) -> (Receiver, Site, Server) {
    let issuer = Receiver::answering(move |request| {
        let url = format!("http://{}/", request.header("host"));
        if !request.body.is_empty() {
            return (400, json!({"error": "invalid_grant", "error_description": "The code has expired."}).to_string());
        }
        let endpoints = json!({
            "jwks_uri": url, "authorization_endpoint": url, "token_endpoint": url,
            "token_endpoint_auth_methods_supported": methods,
        });
        (200, endpoints.to_string())
    });
    let site = Site::new("");
    let auth = format!("[auth.oidc]\nissuer = '{}'\nclient_id = 'dlqx'\nclient_secret = 's3'\n", issuer.url);
    let rest = "[server]\npublic_url = 'http://localhost'\n[[roles]]\ngroup = '*'\nrole = 'viewer'\n";
    site.configure(&(cell("a", "url = 'dead'", "") + &auth + rest));
    let server = Server::of(&site);
    (issuer, site, server)
}

/// What a browser is shown when the issuer sends it back with these parameters.
async fn come_back(server: &Server, parameters: &str) -> String {
    let browser = Client::builder().redirect(Policy::none()).build().unwrap();
    let sent_off = browser.get(format!("{}auth/login", server.url)).send().await.unwrap();
    let header = |name: &str| sent_off.headers()[name].to_str().unwrap();
    let location = Url::parse(header("location")).unwrap();
    let (_, state) = location.query_pairs().find(|(name, _)| name == "state").unwrap();
    let callback = browser.get(format!("{}auth/callback?state={state}&{parameters}", server.url));
    callback
        .header("cookie", header("set-cookie").split(';').next().unwrap())
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap()
}

#[tokio::test]
async fn the_client_is_named_in_one_way_only_and_the_issuers_own_words_are_shown() {
    let (issuer, _site, server) = refusing(json!(["client_secret_basic", "client_secret_post"]));
    assert!(come_back(&server, "code=1").await.contains("invalid_grant: The code has expired"));
    let request = issuer.received().pop().unwrap();
    assert_eq!(request.header("authorization"), format!("Basic {}", BASE64_STANDARD.encode("dlqx:s3")));
    assert!(!String::from_utf8_lossy(&request.body).contains("client_"));
    let refused = come_back(&server, "error=access_denied&error_description=User+is+not+assigned").await;
    assert!(refused.contains("The issuer refused: access_denied: User is not assigned."), "{refused}");
    let hostile = come_back(&server, "error=%3Cscript%3E").await;
    assert!(hostile.contains("refused: &lt;script&gt;"), "{hostile}");

    let (issuer, _site, server) = refusing(json!(["client_secret_post"]));
    come_back(&server, "code=1").await;
    let request = issuer.received().pop().unwrap();
    assert!(
        request.body.ends_with(b"client_id=dlqx&client_secret=s3") && !request.headers.contains_key("authorization")
    );
}

#[tokio::test]
async fn another_domain_is_refused_and_groups_that_were_left_out_are_named() {
    let team = Team::new("");
    let config = std::fs::read_to_string(team.site.path("dlqx.toml")).unwrap();
    team.site.configure(&config.replace("groups_claim = '/realm/roles'", "hosted_domain = 'example.test'"));
    let server = team.serve();
    let ask = async |claims: Value| {
        let request = server.with_token(team.issuer.token_with("viewer", claims)).request(Method::GET, "api/v1/setup");
        let answer = request.send().await.unwrap();
        (answer.status().as_u16(), answer.text().await.unwrap())
    };
    assert_eq!(ask(json!({"groups": ["viewer"], "hd": "example.test"})).await.0, 200);
    assert_eq!(ask(json!({"groups": ["viewer"], "hd": "other.test"})).await.0, 401);
    assert_eq!(ask(json!({"groups": ["viewer"]})).await.0, 401);
    let (status, why) = ask(json!({"_claim_names": {"groups": "src1"}, "hd": "example.test"})).await;
    assert!(status == 403 && why.contains("left the groups out"), "{why}");
}
