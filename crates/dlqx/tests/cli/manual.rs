//! The manual's links, and its guide to an archive. The other guides are followed beside their workers.

use std::{
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;

use crate::{
    reading::upload,
    support::{Site, guide::Guide, receiver::Receiver, recent},
};

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files = ["", "docs", "docs/guides", "testdata"].map(|folder| fs::read_dir(root.join(folder)).unwrap());
    let paths = files.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect()
}

fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let headings = text.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    let is_dropped = |letter: char| !letter.is_alphanumeric() && letter != '-';
    headings.map(|heading| heading.to_lowercase().replace(' ', "-").replace(is_dropped, "")).collect()
}

#[test]
fn every_link_leads_to_a_file_and_to_one_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap();
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let is_once =
                |anchor: regex::Match| anchors(&target).iter().filter(|own| *own == anchor.as_str()).count() == 1;
            if !target.exists() || !found.get(2).is_none_or(is_once) {
                broken.push(format!("{:?}: {}", page.file_name().unwrap(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn the_guide_to_an_archive() {
    let site = Site::new("");
    site.add("part", (60..68).map(|minutes| recent("TimeoutError", minutes)).chain([recent("KeyError", 90)]));
    let worker = Receiver::answering(|_| (200, String::new()));
    let bucket = upload(&site.path("dead")).await;
    let guide = Guide::read("s3").with("s3://dlq/dead", &bucket).with("https://workers.example.com/tasks", &worker.url);
    guide.follow(&site, "TimeoutError").await;
    assert_eq!(worker.received().len(), 8);
}
