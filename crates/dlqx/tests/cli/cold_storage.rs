//! Objects that S3 lists and does not hand over: those in Glacier, and those with `//` in their keys. Only moto has both.

use std::process::Command;

use serde_json::json;

use crate::support::{Site, cell, mail::Mail, run, services, sqs, task, unique_name};

pub const MOTO: &str = "http://127.0.0.1:5000";

/// `script` is Python, with a client `s3` and the bucket's name in `b`.
pub fn with_boto(bucket: &str, script: &str) {
    let client = format!(
        "import boto3; b = '{bucket}'; s3 = boto3.client('s3', endpoint_url='{MOTO}', region_name='us-east-1', \
         aws_access_key_id='testkey', aws_secret_access_key='testsecret'); s3.create_bucket(Bucket=b)"
    );
    let mut python = Command::new(services("python-path"));
    python.args(["-c", &format!("{client}\n{script}")]).env("AWS_EC2_METADATA_DISABLED", "true");
    run(python).text();
}

#[test]
#[ignore = "needs moto"]
fn each_costs_only_itself_and_is_named_with_its_own_cause() {
    let bucket = unique_name();
    let hour = "dead/dt=2026-12-01/hour=10";
    let objects = [
        (format!("{hour}/a+b é"), "STANDARD"),
        (format!("{hour}//odd"), "STANDARD"),
        (format!("{hour}/cold"), "GLACIER"),
        ("dead//odd".to_owned(), "STANDARD"),
        ("dead/plain".to_owned(), "STANDARD"),
    ];
    let put = |(key, class): &(String, &str)| {
        format!("s3.put_object(Bucket=b, Key='{key}', Body='{}', StorageClass='{class}')\n", task(0))
    };
    with_boto(&bucket, &String::from_iter(objects.iter().map(put)));
    let site = Site::new("");
    site.configure(&cell("a", &format!("url = 's3://{bucket}/dead', endpoint = '{MOTO}', requester_pays = true"), ""));
    let summary = run(site.on_day(&["summary", "--json"]));
    let said = summary.err.clone();
    let summary = summary.json();
    assert_eq!(
        json!([summary["total"], summary["gaps"]["objects"], summary["gaps"]["cold_objects"]]),
        json!([2, 3, 1])
    );
    assert!(
        said.contains("hour=10//odd: Its key") && said.contains("Glacier (S3: ") && !said.contains("s3:GetObject"),
        "{said}"
    );
}

#[tokio::test]
#[ignore = "needs moto"]
async fn collecting_goes_on_past_an_object_in_glacier_and_a_restore_tells_of_it() {
    let bucket = unique_name();
    with_boto(&bucket, "");
    let queue = sqs::Queue::new("", &[]).await;
    let site =
        Site::reading(&format!("{}, archive = 's3://{bucket}/jobs', archive_endpoint = '{MOTO}'", queue.keys()), "");
    queue.put(&Mail::numbered([1])).await;
    run(site.collect(&["--move"])).text();
    let freeze = "for key in [found['Key'] for found in s3.list_objects_v2(Bucket=b)['Contents'] if '/_' not in found['Key']]:\n  \
        s3.copy_object(Bucket=b, Key=key, CopySource={'Bucket': b, 'Key': key}, StorageClass='DEEP_ARCHIVE')";
    with_boto(&bucket, freeze);

    queue.put(&Mail::numbered([2])).await;
    assert_eq!(run(site.collect(&["--move"])).json()["added"], 1);
    run(site.collect(&["--restore"])).fails_with(&["1 object of the archive cannot be read"]);
    assert_eq!(queue.drain().await, Mail::numbered([2]));
}
