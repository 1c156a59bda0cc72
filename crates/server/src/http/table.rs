//! Turns one list of routes into both the router and the OpenAPI document, so that they cannot differ.
//!
//! A handler is reached only with an actor, and the body is read only once there is one.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    body::{Body, to_bytes},
    extract::{FromRequestParts, Path, Query, Request, State},
    http::{HeaderMap, Method, header},
    response::{AppendHeaders, IntoResponse, Response},
    routing::{MethodFilter, get, on},
};
use dlqx_model::{ACTOR_HEADER, Error, ErrorKind, GAPS_HEADER, Result};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::{Failure, Site};
use crate::{Actor, Explorer, File, FileFormat, Scanned, operations::StreamedFile};

pub struct Call {
    pub app: Arc<Explorer>,
    pub actor: Actor,
    /// The `{id}` of the path, if it has one.
    pub id: String,
}

/// The input of a route that takes none.
#[derive(Deserialize, JsonSchema)]
pub struct Nothing {}

pub trait Reply {
    /// As OpenAPI describes it.
    fn content(schemas: &mut SchemaGenerator) -> Value;
    fn into_reply(self) -> Response;

    /// As OpenAPI describes them.
    fn headers() -> Option<Value> {
        None
    }
}

impl<T: Reply> Reply for Scanned<T> {
    fn content(schemas: &mut SchemaGenerator) -> Value {
        T::content(schemas)
    }

    fn into_reply(self) -> Response {
        (AppendHeaders(self.gaps.describe().map(|gaps| (GAPS_HEADER, gaps))), self.answer.into_reply()).into_response()
    }

    fn headers() -> Option<Value> {
        let description = "What the answer leaves out, such as `1 object unreadable`. Absent when it is exact.";
        Some(json!({GAPS_HEADER: {"description": description, "schema": {"type": "string"}}}))
    }
}

impl<T: Serialize + JsonSchema> Reply for T {
    fn content(schemas: &mut SchemaGenerator) -> Value {
        json!({"application/json": {"schema": schemas.subschema_for::<T>()}})
    }

    fn into_reply(self) -> Response {
        Json(self).into_response()
    }
}

impl Reply for File {
    fn content(_: &mut SchemaGenerator) -> Value {
        json!({"text/csv": {}, "application/jsonl": {}})
    }

    fn into_reply(self) -> Response {
        attachment(self.format, self.text.into())
    }
}

impl Reply for StreamedFile {
    fn content(schemas: &mut SchemaGenerator) -> Value {
        File::content(schemas)
    }

    fn into_reply(self) -> Response {
        attachment(self.format, Body::from_stream(self.parts))
    }
}

fn attachment(format: FileFormat, body: Body) -> Response {
    let kind = match format {
        FileFormat::Csv => "text/csv; charset=utf-8",
        FileFormat::JsonLines => "application/jsonl",
    };
    ([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, "attachment")], body).into_response()
}

pub struct Table {
    router: Router<Arc<Site>>,
    paths: Map<String, Value>,
    schemas: SchemaGenerator,
}

impl Table {
    pub fn new() -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: Map::new(), schemas: settings.into_generator() }
    }

    /// `route` is a method and a path. A POST takes its input from the body, the others from the query.
    pub fn add<In, Out, Answer>(
        &mut self,
        route: &str,
        summary: &str,
        handler: impl Fn(Call, In) -> Answer + Copy + Send + Sync + 'static,
    ) where
        In: DeserializeOwned + JsonSchema + Send + 'static,
        Out: Reply + 'static,
        Answer: Future<Output = Result<Out>> + Send + 'static,
    {
        let (method, path) = route.split_once(' ').expect("a route is a method and a path");
        let method: Method = method.parse().expect("a route starts with a method");
        let has_body = method == Method::POST && In::schema_id() != Nothing::schema_id();
        self.describe::<In, Out>(&method, path, summary, has_body);

        let serve = move |State(site): State<Arc<Site>>, request: Request| async move {
            let (call, input) = read(&site, request, has_body).await?;
            let actor = Extension(call.actor.clone());
            let answer = handler(call, input).await.map(Reply::into_reply).map_err(Failure);
            Ok::<Response, Failure>((actor, [(header::CACHE_CONTROL, "no-store")], answer).into_response())
        };
        let filter = MethodFilter::try_from(method).expect("a route has a usual method");
        self.router = std::mem::take(&mut self.router).route(path, on(filter, serve));
    }

    fn describe<In: DeserializeOwned + JsonSchema, Out: Reply>(
        &mut self,
        method: &Method,
        path: &str,
        summary: &str,
        has_body: bool,
    ) {
        let content = |schema| json!({"application/json": {"schema": schema}});
        let mut parameters = Vec::from_iter(
            path.contains("{id}")
                .then(|| json!({"name": "id", "in": "path", "required": true, "schema": {"type": "string"}})),
        );
        let mut operation = json!({"summary": summary, "responses": {
            "200": {"description": "The answer", "content": Out::content(&mut self.schemas)},
            "default": {"description": "A failure", "content": content(self.schemas.subschema_for::<Error>())},
        }});
        if let Some(headers) = Out::headers() {
            operation["responses"]["200"]["headers"] = headers;
        }
        if has_body {
            let is_required = serde_json::from_value::<In>(Value::Null).is_err();
            operation["requestBody"] =
                json!({"required": is_required, "content": content(self.schemas.subschema_for::<In>())});
        } else if let Some(Value::Object(fields)) = In::json_schema(&mut self.schemas).get("properties") {
            parameters
                .extend(fields.iter().map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema})));
        }
        operation["parameters"] = parameters.into();
        self.paths.entry(format!("/api/v1{path}")).or_insert(json!({}))[method.as_str().to_lowercase()] = operation;
    }

    pub fn into_router(mut self) -> Router<Arc<Site>> {
        let mut document = json!({
            "openapi": "3.1.0",
            "info": {"title": "DLQ Explorer", "version": "1"},
            "servers": [{"url": "../.."}],
            "security": [{"bearer": []}, {}],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}},
            },
        });
        document.sort_all_objects();
        let no_route = async || Failure(Error::not_found("The API has no such route."));
        self.router.route("/openapi.json", get(Json(document))).fallback(no_route)
    }
}

async fn read<In: DeserializeOwned>(site: &Site, request: Request, has_body: bool) -> Result<(Call, In)> {
    let (mut head, body) = request.into_parts();
    let actor = site.identify(&head).await?;
    if head.method == Method::POST {
        check_is_expected(&actor, &head.headers)?;
    }
    let id = Path::from_request_parts(&mut head, &()).await.map(|Path(id)| id).unwrap_or_default();
    let call = Call { app: site.explorer.clone(), actor, id };
    if !has_body {
        return Ok((call, Query::try_from_uri(&head.uri).map_err(|error| Error::invalid(error.body_text()))?.0));
    }
    let limit = site.explorer.server.max_request_mb;
    let too_large = |_| {
        Error::new(
            ErrorKind::TooLarge,
            format!("The request is over this server's limit of {limit} MiB. Pick fewer tasks, or use a filter."),
        )
    };
    let bytes = to_bytes(body, usize::from(limit) << 20).await.map_err(too_large)?;
    let json = if bytes.is_empty() { b"null" } else { &bytes[..] };
    Ok((call, serde_json::from_slice(json).map_err(|error| Error::invalid(error.to_string()))?))
}

/// A portal's token or another tab's sign-in can change the user under a page that still names the earlier one.
fn check_is_expected(actor: &Actor, headers: &HeaderMap) -> Result<()> {
    let Some(expected) = headers.get(ACTOR_HEADER) else { return Ok(()) };
    let expected = percent_encoding::percent_decode(expected.as_bytes()).decode_utf8_lossy();
    if expected == actor.name {
        return Ok(());
    }
    Err(Error::conflict(format!("Nothing was done: {} is signed in now, not {expected}.", actor.name)))
}
