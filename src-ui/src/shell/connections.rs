//! Choosing where the desktop app gets its dead tasks: the first screen, and later a dialog.

use dlqx_model::{
    Result,
    desktop::{ConnectRequest, Connection, Pick, ShellState},
};
use leptos::{ev::SubmitEvent, prelude::*};

use crate::app::{Remote, api, browser};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Folder,
    Bucket,
    Broker,
    Config,
    Server,
}

/// What the shell said of the last request. On success it reloads the page itself.
#[derive(Clone, Copy)]
struct Attempt(Remote<Option<String>>);

impl Attempt {
    fn connect(self, connection: Connection, token: Option<String>) {
        self.0.load(async move { api::post("desktop/connect", &ConnectRequest { connection, token }).await });
    }
}

#[component]
pub fn Welcome(shell: ShellState) -> impl IntoView {
    Effect::new(|| browser::focus(".connections [autofocus]"));
    view! {
        <main class="welcome">
            <h1>"DLQ Explorer"</h1>
            <p class="t2">"Where are your dead tasks?"</p>
            <Connections shell />
        </main>
    }
}

#[component]
pub fn Connections(shell: ShellState) -> impl IntoView {
    let attempt = Attempt(Remote::new());
    let form = RwSignal::new(None);
    let remembered = RwSignal::new(shell.remembered);
    let starts_on_recent = !remembered.read_untracked().is_empty();
    let recent = move |(index, connection): (usize, Connection)| {
        let name = connection.label();
        let held = StoredValue::new(connection);
        let place = if held.read_value().is_local() { "this machine" } else { "team server" };
        let forget = move |_| {
            let connection = held.get_value();
            remembered.update(|all| all.retain(|other| *other != connection));
            attempt.0.load(async move { api::post::<()>("desktop/forget", &connection).await.map(|()| None) });
        };
        view! {
            <li class="row">
                <button class="option choice" autofocus=index == 0 on:click=move |_| attempt.connect(held.get_value(), None)>
                    <span class="cut">{name.clone()}</span><span class="t3 sm end">{place}</span>
                </button>
                <button class="btn small quiet" aria-label=format!("Forget {name}") on:click=forget>"Forget"</button>
            </li>
        }
    };
    let opener = move |kind: Form, title: &'static str, hint: &'static str| {
        view! {
            <button class="option choice" aria-expanded=move || (form.get() == Some(kind)).to_string() on:click=move |_| form.set(Some(kind))>
                <b>{title}</b><span class="t3 sm end">{hint}</span>
            </button>
            {move || (form.get() == Some(kind)).then(|| fields(kind, attempt))}
        }
    };
    let outcome = move || match (attempt.0.loading.get(), attempt.0.error(), attempt.0.value()) {
        (true, ..) => Some(("t2", "Opening…".to_owned())),
        (_, Some(error), _) => Some(("no", error.message)),
        (_, _, Some(note)) => Option::clone(&note).map(|note| ("t2", note)),
        _ => shell.problem.clone().map(|problem| ("no", problem)),
    };
    view! {
        <div class="connections">
            <Show when=move || !remembered.read().is_empty()>
                <h2>"Recent"</h2>
                <ul>{move || remembered.get().into_iter().enumerate().map(recent).collect_view()}</ul>
                <h2>"New"</h2>
            </Show>
            <button class="option choice" autofocus=!starts_on_recent on:click=move |_| attempt.connect(Connection::Demo, None)>
                <b>"Try the demo"</b><span class="t3 sm end">"a generated incident"</span>
            </button>
            {opener(Form::Folder, "Open a folder", "or drop one on this window")}
            {opener(Form::Bucket, "Open an S3 URL", "with your own AWS profile")}
            {opener(Form::Broker, "Open a broker or a queue", "RabbitMQ, SQS, Kafka, Redis or PostgreSQL")}
            {opener(Form::Config, "Open a config file", "several cells")}
            {opener(Form::Server, "Connect to a team server", "shared history, no bucket credentials")}
            <div role="status">{move || outcome().map(|(tone, text)| view! { <p class=format!("problem {tone}")>{text}</p> })}</div>
        </div>
    }
}

fn fields(form: Form, attempt: Attempt) -> impl IntoView {
    let [place, errors, profile, destination, token] = [(); 5].map(|()| RwSignal::new(String::new()));
    let given = |text: RwSignal<String>| Some(text.get_untracked().trim().to_owned()).filter(|text| !text.is_empty());
    let connection = move || {
        let location = given(place).unwrap_or_default();
        match form {
            Form::Folder | Form::Bucket | Form::Broker => Connection::Archive {
                location,
                profile: given(profile),
                destination: given(destination),
                errors: given(errors),
            },
            Form::Config => Connection::Config { path: location },
            Form::Server => Connection::Server { url: location },
        }
    };
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        attempt.connect(connection(), given(token));
    };
    let browse = move |pick: Pick| {
        attempt.0.load(async move {
            let picked: Result<Option<String>> = api::post("desktop/pick", &pick).await;
            if let Some(path) = picked? {
                place.try_set(path);
            }
            browser::focus(".connections form input");
            Ok(None)
        });
    };
    let profiles = Remote::<Vec<String>>::new();
    profiles.load(api::get("desktop/profiles"));
    Effect::new(|| browser::focus(".connections form input"));

    let field = |label: &'static str, hint: &'static str, text: RwSignal<String>| {
        let kind = if text == token { "password" } else { "text" };
        let list = (text == profile).then_some("profiles");
        view! { <label>{label}<span class="input"><input type=kind list=list placeholder=hint spellcheck="false" required=text == place bind:value=text /></span></label> }
    };
    let (label, hint, pick) = match form {
        Form::Folder => ("Folder or file", "/var/dead-tasks", Some(Pick::Folder)),
        Form::Bucket => ("S3 URL", "s3://bucket/prefix", None),
        Form::Broker => ("Its URL", "amqp://user:password@host/vhost", None),
        Form::Config => ("Config file", "dlqx.toml", Some(Pick::Config)),
        Form::Server => ("Server", "https://dlq.example.com", None),
    };
    let is_archive = matches!(form, Form::Folder | Form::Bucket | Form::Broker);
    let kinds = "Also sqs://REGION or kafka://host:9092. For one queue: ?queue=NAME, ?stream=NAME, kafka://host/topic, or an SQS queue's URL.";
    view! {
        <form on:submit=submit>
            {field(label, hint, place)}
            {(form == Form::Broker).then(|| view! { <p class="t3 sm">{kinds}</p> })}
            {(form == Form::Broker).then(|| field("Errors from (optional)", "Your workers' logs: a path, s3://, cloudwatch:// or redis://", errors))}
            {is_archive.then(|| field("Replay to (optional)", "A queue's or topic's URL, or a URL to POST to", destination))}
            {is_archive.then(|| field("AWS profile (optional)", "default", profile))}
            {(form == Form::Server).then(|| field("Token (optional)", "Leave empty to sign in with your browser", token))}
            <datalist id="profiles">{move || profiles.value().map(|names| names.iter().map(|name| view! { <option value=name.clone()></option> }).collect_view())}</datalist>
            <div class="row">
                {pick.map(|pick| view! { <button type="button" class="btn" on:click=move |_| browse(pick)>"Browse…"</button> })}
                <button class="btn primary end">"Open"<kbd aria-hidden="true">"Enter"</kbd></button>
            </div>
        </form>
    }
}
