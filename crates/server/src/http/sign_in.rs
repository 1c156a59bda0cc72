//! The routes under `/auth`: OpenID Connect's code flow with PKCE, for the browser and for the desktop app.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Query, Request, State},
    http::{HeaderMap, HeaderName, header},
    middleware::Next,
    response::{AppendHeaders, Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use chrono::TimeDelta;
use cookie::{Cookie, SameSite};
use dlqx_model::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Failure, Site};
use crate::{
    Actor,
    auth::{self, Issuer, Purpose, Refusal, SESSION_COOKIE, challenge_of, random_token},
};

const DEFAULT_SESSION: TimeDelta = TimeDelta::hours(12);
const TIME_TO_SIGN_IN: TimeDelta = TimeDelta::minutes(10);
const TIME_TO_HAND_OVER: TimeDelta = TimeDelta::minutes(2);
/// Cookies end at 4 KB.
const LONGEST_RETURN: usize = 2000;

pub(super) fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route("/login", get(async |site, query| begin(site, query).await.unwrap_or_else(failure_page)))
        .route(
            "/callback",
            get(async |site, headers, query| complete(site, headers, query).await.unwrap_or_else(failure_page)),
        )
        .route("/token", post(hand_over))
        .route(
            "/logout",
            post(async |State(site): State<Arc<Site>>| {
                ([site.cookie(SESSION_COOKIE, "", TimeDelta::zero())], Json(()))
            }),
        )
}

/// Sends a browser that opens the page without a session straight to sign-in. A frame gets its token from its host.
pub(super) async fn invite(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let is_own_tab = head.headers.get("sec-fetch-dest").is_some_and(|destination| destination == "document");
    // The issuer would sign someone who has just left straight in again.
    let is_invited = is_own_tab && site.explorer.auth.has_sign_in() && head.uri.query() != Some("signed_out");
    if is_invited && site.identify(&head).await.is_err() {
        let view = head.uri.path_and_query().map_or("", |view| view.as_str().trim_start_matches('/'));
        let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("next", view).finish();
        return Redirect::to(&site.public(&format!("auth/login?{query}"))).into_response();
    }
    next.run(Request::from_parts(head, body)).await
}

#[derive(Default, Serialize, Deserialize)]
struct Wish {
    /// The view to come back to, relative to the page.
    #[serde(default)]
    next: String,
    /// The desktop app's PKCE challenge, when it is the one that signs in.
    desktop: Option<String>,
}

/// Kept in a cookie, which ties the issuer's answer to the browser that asked.
#[derive(Serialize, Deserialize)]
struct Attempt {
    nonce: String,
    verifier: String,
    wish: Wish,
}

#[derive(Deserialize)]
struct Callback {
    #[serde(default)]
    state: String,
    code: Option<String>,
    #[serde(flatten)]
    refusal: Refusal,
}

#[derive(Serialize, Deserialize)]
pub struct Handover {
    pub code: String,
    pub verifier: String,
}

async fn begin(State(site): State<Arc<Site>>, Query(mut wish): Query<Wish>) -> Result<Response> {
    if wish.next.len() > LONGEST_RETURN || !wish.next.bytes().all(|byte| byte.is_ascii_graphic()) {
        wish.next.clear();
    }
    let state = random_token();
    let attempt = Attempt { nonce: random_token(), verifier: random_token(), wish };
    let url =
        site.issuer()?.sign_in_url(&site.public("auth/callback"), &state, &attempt.nonce, &attempt.verifier).await?;
    let signed = site.explorer.signer().await?.sign(Purpose::SignIn, TIME_TO_SIGN_IN, &attempt)?;
    Ok(([site.cookie(&attempt_cookie(&state), &signed, TIME_TO_SIGN_IN)], Redirect::to(url.as_str())).into_response())
}

async fn complete(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    Query(callback): Query<Callback>,
) -> Result<Response> {
    let issuer = site.issuer()?;
    let signer = site.explorer.signer().await?;
    let name = attempt_cookie(&callback.state);
    let attempt: Attempt = signer.open(Purpose::SignIn, &auth::cookie(&headers, &name).unwrap_or_default())?;
    let Some(code) = callback.code else {
        let refusal = Error::unauthenticated(format!("The issuer refused: {}.", callback.refusal.describe()));
        return Ok(failure_page_for(&attempt.wish, refusal));
    };
    let actor = issuer.redeem(&site.public("auth/callback"), &code, &attempt.nonce, &attempt.verifier).await?;
    let actor = site.explorer.policy.trimmed(actor);
    tracing::info!(target: "dlqx_audit", action = "signed_in", actor = actor.name, "audit");

    let spent = site.cookie(&name, "", TimeDelta::zero());
    if let Some(challenge) = attempt.wish.desktop {
        let code = signer.sign(Purpose::Handover, TIME_TO_HAND_OVER, &(challenge, actor))?;
        return Ok(([spent], way_back_to_app(&code)).into_response());
    }
    let lifetime = issuer.config.session.unwrap_or(DEFAULT_SESSION);
    let session = site.cookie(SESSION_COOKIE, &signer.sign(Purpose::Session, lifetime, &actor)?, lifetime);
    // After our own origin and a slash, no text can lead to another site.
    Ok((AppendHeaders([spent, session]), Redirect::to(&site.public(&attempt.wish.next))).into_response())
}

async fn hand_over(State(site): State<Arc<Site>>, Json(handover): Json<Handover>) -> Result<Json<String>, Failure> {
    let lifetime = site.issuer()?.config.session.unwrap_or(DEFAULT_SESSION);
    let signer = site.explorer.signer().await?;
    let (challenge, actor): (String, Actor) = signer.open(Purpose::Handover, &handover.code)?;
    if challenge != challenge_of(&handover.verifier) {
        return Err(Error::unauthenticated("This sign-in was started by another app. Sign in again.").into());
    }
    Ok(Json(signer.sign(Purpose::Session, lifetime, &actor)?))
}

/// A page and not a redirect, as some browsers open another program only on a click.
fn way_back_to_app(code: &str) -> impl IntoResponse {
    let link = format!("dlqx://signed-in?code={code}");
    let page = page("You are signed in", "You can close this tab.", &link, "Return to DLQ Explorer");
    ([(header::REFRESH, format!("0; url={link}"))], page)
}

fn failure_page(error: Error) -> Response {
    failure_page_for(&Wish::default(), error)
}

/// A person reads these answers, not a program.
fn failure_page_for(wish: &Wish, error: Error) -> Response {
    let again = format!("login?{}", serde_urlencoded::to_string(wish).unwrap_or_default());
    let page = page("You are not signed in", &error.message, &again, "Sign in again");
    (Failure(error).status(), page).into_response()
}

fn page(title: &str, text: &str, link: &str, label: &str) -> impl IntoResponse + use<> {
    let policy = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";
    let html = format!(
        include_str!("sign_in.html"),
        title = title,
        text = html_escape::encode_text(text),
        link = html_escape::encode_double_quoted_attribute(link),
        label = label,
    );
    ([(header::CACHE_CONTROL, "no-store"), (header::CONTENT_SECURITY_POLICY, policy)], Html(html))
}

/// Named after the state, so that several tabs can sign in at once.
fn attempt_cookie(state: &str) -> String {
    format!("dlqx_attempt_{state}")
}

impl Site {
    fn issuer(&self) -> Result<&Issuer> {
        let issuer = self.authenticator.issuer.as_ref().filter(|_| self.explorer.auth.has_sign_in());
        issuer.ok_or_else(|| Error::not_found("This server has no sign-in page. It takes a token, or a proxy's word."))
    }

    fn public(&self, path: &str) -> String {
        let server = &self.explorer.server;
        format!("{}{}/{path}", server.public_origin().unwrap_or_default(), server.base_path())
    }

    fn cookie(&self, name: &str, value: &str, lifetime: TimeDelta) -> (HeaderName, String) {
        let cookie = Cookie::build((name, value))
            .path(format!("{}/", self.explorer.server.base_path()))
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(self.public("").starts_with("https:"))
            .max_age(cookie::time::Duration::seconds(lifetime.num_seconds()));
        (header::SET_COOKIE, cookie.to_string())
    }
}
