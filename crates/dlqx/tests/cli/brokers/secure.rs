//! TLS and SASL.

use std::{io, sync::Arc};

use reqwest::Method;
use serde_json::json;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs::default_provider,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use super::doctor::assert_fails;
use crate::support::{
    Site,
    kafka::Kafka,
    mail::Mail,
    rabbit::{Rabbit, manage},
    run, services,
};

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn rabbitmq_is_reached_over_tls_by_password_or_by_certificate() {
    let rabbit = Rabbit::new().await;
    let folder = services("certificates");
    rabbit.declare("dead", "stream", json!({})).await;
    rabbit.declare("jobs", "classic", json!({})).await;
    rabbit.put("dead", &Mail::numbered([1])).await;
    manage(Method::PUT, "users/localhost", json!({"password_hash": "", "tags": ""})).await;
    let rights = json!({"configure": ".*", "read": ".*", "write": ".*"});
    manage(Method::PUT, &format!("permissions/{}/localhost", rabbit.vhost), rights).await;
    let site = |login: &str, options: &str, tls: &str| {
        let keys = format!("url = 'amqps://{login}localhost:5671/{}{options}', tls = {{ {tls} }}", rabbit.vhost);
        Site::reading(
            &format!("kind = 'rabbitmq-stream', stream = 'dead', {keys}"),
            &format!("kind = 'rabbitmq', queue = 'jobs', {keys}"),
        )
    };
    let authority = format!("ca_file = '{folder}/ca.pem'");
    let identity = format!("{authority}, cert_file = '{folder}/localhost.pem', key_file = '{folder}/localhost.key'");

    assert_fails(&site("guest:guest@", "", ""), &[("read", "certificate"), ("replay", "certificate")]);
    run(site("guest:guest@", "", &authority).replay_now(&[])).text();
    run(site("", "?auth_mechanism=external", &identity).replay_now(&[])).text();
    assert_eq!(rabbit.depth("jobs").await, 2);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the certificates of scripts/services"]
async fn kafka_is_reached_over_tls_with_sasl() {
    let kafka = Kafka::mock();
    let folder = services("certificates");
    let dead = kafka.topic().await;
    let jobs = kafka.topic().await;
    kafka.put(&dead, &Mail::numbered([1])).await;
    let port = guard(&kafka.brokers, &folder).await;
    let keys = |topic: &str, password: &str| {
        let sasl = format!("sasl = {{ mechanism = 'plain', username = 'me', password = '{password}' }}");
        format!(
            "kind = 'kafka', brokers = '127.0.0.1:{port}', topic = '{topic}', tls = {{ ca_file = '{folder}/ca.pem' }}, {sasl}"
        )
    };
    let site = |password| Site::reading(&keys(&dead, password), &(keys(&jobs, password) + ", purpose = 'write'"));

    assert_fails(&site("wrong"), &[("read", "Wrong password"), ("replay", "Wrong password")]);
    run(site("secret").replay_now(&[])).text();
    assert_eq!(kafka.contents(&jobs).len(), 1);
}

/// The mock cluster has neither TLS nor SASL, so this stands in front of it and asks for both. Returns its port.
async fn guard(broker: &str, folder: &str) -> u16 {
    let certificate = CertificateDer::from_pem_file(format!("{folder}/localhost.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(format!("{folder}/localhost.key")).unwrap();
    let config =
        ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions().unwrap();
    let tls =
        TlsAcceptor::from(Arc::new(config.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let broker = broker.to_owned();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let accepted = tls.accept(client);
            let broker = TcpStream::connect(broker.clone());
            tokio::spawn(async move { relay(accepted.await?, broker.await?, port).await });
        }
    });
    port
}

async fn relay(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    mut broker: TcpStream,
    own_port: u16,
) -> io::Result<()> {
    const HANDSHAKE: u8 = 17;
    const VERSIONS: u8 = 18;
    const AUTHENTICATE: u8 = 36;
    let address = |port: u16| [&b"127.0.0.1\0\0"[..], &port.to_be_bytes()].concat();
    let inner = address(broker.peer_addr()?.port());
    let mut is_known = false;
    loop {
        let request = read_frame(&mut client).await?;
        let kind = request[1];
        let version = request[3];
        let id = &request[4..8];
        let answer = match kind {
            // Unsupported, so that the client asks again in the simplest version.
            VERSIONS if version > 0 => [id, &[0, 35, 0, 0, 0, 0]].concat(),
            HANDSHAKE => [id, &[0, 0, 0, 0, 0, 1, 0, 5], b"PLAIN"].concat(),
            AUTHENTICATE => {
                is_known = request.ends_with(b"\0me\0secret");
                [id, &[0, if is_known { 0 } else { 58 }, 0, 14], b"Wrong password", &[0; 4]].concat()
            }
            _ if kind != VERSIONS && !is_known => return Ok(()),
            _ => {
                write_frame(&mut broker, &request).await?;
                let mut answer = read_frame(&mut broker).await?;
                if kind == VERSIONS {
                    answer[9] += 2;
                    answer.extend([0, HANDSHAKE, 0, 0, 0, 1, 0, AUTHENTICATE, 0, 0, 0, 0]);
                }
                while let Some(at) = answer.windows(inner.len()).position(|window| window == inner) {
                    answer[at..][..inner.len()].copy_from_slice(&address(own_port));
                }
                answer
            }
        };
        write_frame(&mut client, &answer).await?;
    }
}

async fn read_frame(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; from.read_u32().await? as usize];
    from.read_exact(&mut frame).await.map(|_| frame)
}

async fn write_frame(to: &mut (impl AsyncWrite + Unpin), frame: &[u8]) -> io::Result<()> {
    to.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat()).await?;
    to.flush().await
}
