use std::{collections::BTreeMap, fs, path::Path, process::Command};

use object_store::{ObjectStoreExt, aws::AmazonS3Builder};
use serde_json::{Value, json};

use crate::support::{DAY, MINIO, Site, cell, receiver::Receiver, run, task, unique_name};

const WEEK: [&str; 4] = ["--from", "2026-12-01T00:00:00Z", "--to", "2026-12-08T00:00:00Z"];

pub fn generated() -> Site {
    let site = Site::new("");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/make-archive.py");
    let mut command = Command::new("python3");
    command.arg(script).arg(site.path("dead")).args(["--tasks", "20000", "--per-file", "500"]);
    run(command).text();
    site
}

fn assert_matches_truth(site: &Site, source: &str) {
    let truth: Value = serde_json::from_slice(&fs::read(site.path("dead/_truth.json")).unwrap()).unwrap();
    let expected = |key: &str| serde_json::from_value::<BTreeMap<String, u64>>(truth[key].clone()).unwrap();
    let counts = |rows: &Value, key: &str| -> BTreeMap<String, u64> {
        let entry =
            |row: &Value| (row[key].as_str().unwrap().replace(":00Z", ":00.000Z"), row["count"].as_u64().unwrap());
        rows.as_array().unwrap().iter().map(entry).collect()
    };
    let summary = run(site.dlqx(&[&["summary", source, "--json"], &WEEK[..]].concat())).json();
    let facet = |name: &str| {
        counts(
            &summary["facets"].as_array().unwrap().iter().find(|facet| facet["facet"] == name).unwrap()["values"],
            "value",
        )
    };

    assert_eq!((&summary["total"], &summary["unreadable"]), (&truth["total"], &0.into()));
    assert_eq!(counts(&summary["histogram"], "start"), expected("by_hour"));
    assert_eq!(facet("event"), expected("by_event"));
    for (workspace, count) in expected("top_workspaces") {
        assert_eq!(facet("workspace_id")[&workspace], count);
    }
    let sizes = |counts: BTreeMap<String, u64>| {
        let mut sizes: Vec<_> = counts.into_values().collect();
        sizes.sort();
        sizes
    };
    assert_eq!(sizes(counts(&summary["patterns"], "id")), sizes(expected("by_cause")));
}

/// A new bucket that holds the folder under `dead/`.
pub async fn upload(folder: &Path) -> String {
    let bucket = unique_name();
    let builder = AmazonS3Builder::new().with_endpoint(MINIO).with_allow_http(true).with_bucket_name(&bucket);
    let store = builder.with_access_key_id("testkey").with_secret_access_key("testsecret").build().unwrap();
    // A PUT to the bucket's own path creates it. The answer has no ETag, which the client reports as an error.
    _ = store.put(&"".into(), "".into()).await;
    let mut waiting = vec![folder.to_owned()];
    while let Some(path) = waiting.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => waiting.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => {
                let key = Path::new("dead").join(path.strip_prefix(folder).unwrap());
                store.put(&key.to_str().unwrap().into(), fs::read(&path).unwrap().into()).await.unwrap();
            }
        }
    }
    format!("s3://{bucket}/dead")
}

#[test]
fn a_generated_archive_in_a_folder_matches_its_truth() {
    assert_matches_truth(&generated(), "dead");
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn a_generated_archive_in_s3_matches_its_truth() {
    let site = generated();
    assert_matches_truth(&site, &upload(&site.path("dead")).await);
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn s3_is_read_with_a_profile_and_its_endpoint_and_as_a_single_object() {
    let site = Site::new("");
    site.add("part.json", (0..3).map(task));
    let url = upload(&site.path("dead")).await;
    let profile = format!(
        "[profile ops]\naws_access_key_id = testkey\naws_secret_access_key = testsecret\nendpoint_url = {MINIO}\n"
    );
    fs::write(site.path(".aws/config"), profile).unwrap();
    site.configure(&cell("a", &format!("url = '{url}/part.json', profile = 'ops'"), ""));

    let mut command = site.on_day(&["tasks", "--json"]);
    command.env("AWS_SECRET_ACCESS_KEY", "wrong").env_remove("AWS_ENDPOINT_URL");
    assert_eq!(run(command).json_lines().len(), 3);
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn s3_failures_name_their_cause_and_the_fix() {
    let site = Site::new("");
    let url = upload(&site.path("dead")).await;
    let summary = |url: &str| site.dlqx(&["summary", url, "--since", "1h"]);
    run(summary("s3://no-such-bucket/dead")).fails_with(&["s3://no-such-bucket", "does not exist", "Check its name"]);

    let mut wrong_key = summary(&url);
    wrong_key.env("AWS_SECRET_ACCESS_KEY", "wrong");
    run(wrong_key).fails_with(&["rejected the credentials", "AWS_PROFILE"]);

    let mut no_keys = summary(&url);
    no_keys.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    run(no_keys).fails_with(&["no usable AWS credentials", "aws sso login"]);
}

/// One stand-in plays the SSO portal, STS and S3.
#[test]
fn a_profile_signs_in_through_sso_and_assumes_its_role() {
    let aws = Receiver::answering(|request| {
        let answer = if request.headers.contains_key("x-amz-sso_bearer_token") {
            json!({"roleCredentials": {"accessKeyId": "from-sso", "secretAccessKey": "x", "sessionToken": "x", "expiration": 4_102_444_800_000_u64}}).to_string()
        } else if request.body.starts_with(b"Action=AssumeRole") {
            "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>from-role</AccessKeyId>\
             <SecretAccessKey>x</SecretAccessKey><SessionToken>x</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>\
             </Credentials></AssumeRoleResult></AssumeRoleResponse>"
                .to_owned()
        } else {
            "<ListBucketResult></ListBucketResult>".to_owned()
        };
        (200, answer)
    });
    let site = Site::new("");
    let start_url = "https://sso.example.test/start";
    site.configure(&cell("a", "url = 's3://bucket', profile = 'reader'", ""));
    fs::create_dir_all(site.path(".aws/sso/cache")).unwrap();
    let profiles = format!(
        "[profile me]\nsso_start_url = {start_url}\nsso_region = eu-west-1\nsso_account_id = 123456789012\nsso_role_name = oncall\n\
         [profile reader]\nsource_profile = me\nrole_arn = arn:aws:iam::123456789012:role/reader\nregion = eu-west-1\n"
    );
    fs::write(site.path(".aws/config"), profiles).unwrap();
    let summary = || {
        let mut command = site.on_day(&["summary"]);
        command.envs(["", "_SSO", "_STS"].map(|service| (format!("AWS_ENDPOINT_URL{service}"), &aws.url)));
        run(command)
    };
    summary().fails_with(&["aws sso login"]);

    // Where `aws sso login` leaves its token.
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA1_FOR_LEGACY_USE_ONLY, start_url.as_bytes());
    let name: String = digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    let token = json!({"accessToken": "signed-in", "expiresAt": "2100-01-01T00:00:00Z"});
    fs::write(site.path(&format!(".aws/sso/cache/{name}.json")), token.to_string()).unwrap();
    summary().text();
    let requests = aws.received();
    assert_eq!(requests[0].header("x-amz-sso_bearer_token"), "signed-in");
    assert!(requests[1].header("authorization").contains("Credential=from-sso/"));
    assert!(
        requests[2].header("authorization").contains("Credential=from-role/")
            && requests[2].header("authorization").contains("/eu-west-1/s3/")
    );
}

#[test]
fn a_cell_that_cannot_be_reached_is_named_and_the_rest_still_shows() {
    let site = Site::new("");
    site.add("part", (0..3).map(task));
    let closed_port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let down = format!("url = 's3://bucket', endpoint = 'http://{closed_port}'");
    site.configure(
        &[cell("a", "url = 'dead'", ""), cell("down", &down, ""), cell("moved", "url = 'nowhere'", "")].concat(),
    );

    let ran = run(site.on_day(&["summary", "--json", "--cell", "down,moved"]));
    assert!(ran.err.contains("2 cells") && ran.err.contains("refused") && ran.err.contains("nowhere"), "{}", ran.err);
    let summary = ran.json();
    assert_eq!((&summary["total"], &summary["gaps"]["problems"][0]["cell"]), (&3.into(), &"down".into()));
}

#[test]
fn a_single_file_is_a_source_and_looking_creates_only_a_cache() {
    let site = Site::new("");
    site.add("part one#1.json", (0..3).map(task));
    let entries =
        || fs::read_dir(site.path("")).unwrap().flatten().filter(|entry| entry.file_name() != ".cache").count();
    let before = entries();
    assert_eq!(
        run(site.dlqx(&[&["tasks", "dead/part one#1.json", "--json"], &DAY[..]].concat())).json_lines().len(),
        3
    );
    assert_eq!(run(site.on_day(&["summary", "--json"])).json()["total"], 3);
    assert_eq!((site.history().len(), entries()), (0, before));
}

#[cfg(target_os = "linux")]
#[test]
fn odd_entries_in_a_folder_cost_only_themselves_and_no_file_counts_twice() {
    use std::os::unix::{ffi::OsStrExt, fs::symlink};
    let site = Site::new("");
    for (number, name) in ["plain", "x#1", "line\nbreak", "../outside"].into_iter().enumerate() {
        site.add(name, [task(number)]);
    }
    fs::write(site.path("dead").join(std::ffi::OsStr::from_bytes(b"bad\xff")), "{}").unwrap();
    let links = [
        ("plain", "latest"),
        (".", "current"),
        ("..", "up"),
        ("../outside", "one"),
        ("../outside", "two"),
        ("gone", "dangling"),
    ];
    for (target, name) in links {
        symlink(target, site.path("dead").join(name)).unwrap();
    }

    let ran = run(site.on_day(&["tasks", "--json"]));
    assert!(
        ran.err.contains("2 objects") && ran.err.contains("not UTF-8") && ran.err.contains("dangling"),
        "{}",
        ran.err
    );
    assert_eq!(
        ran.json_lines().iter().map(|task| task["id"].clone()).collect::<Vec<_>>(),
        ["t-3", "t-2", "t-1", "t-0"]
    );
}
