//! The counting parts that one process leaves on disk for the next.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Stdio};

use serde_json::{Value, json};

use crate::support::*;

const FOLDER: &str = ".cache/dlq-explorer/counts";

fn site_with_tasks() -> Site {
    let site = Site::new("");
    let task = |number| {
        task_with(number, json!({"payload": {"note": "in the payload"}, "error_message": "no luck for secret-1"}))
    };
    site.add("first", (0..30).map(task));
    site.add("second", (30..50).map(task));
    site
}

fn files(site: &Site) -> Vec<PathBuf> {
    fs::read_dir(site.path(FOLDER)).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

fn is_on_disk(site: &Site, text: &str) -> bool {
    files(site).iter().any(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(text))
}

/// Without how long it took.
fn summary(site: &Site, more: &[&str]) -> Value {
    let mut summary = run(site.on_day(&[&["summary", "--json"], more].concat())).json();
    summary["scan"].take();
    summary
}

#[test]
fn a_second_start_answers_alike_and_a_changed_object_is_read_anew() {
    let site = site_with_tasks();
    let first = summary(&site, &[]);
    assert_eq!((&first["total"], files(&site).len()), (&json!(50), 2));
    assert_eq!(summary(&site, &[]), first);
    assert_eq!(summary(&site, &["--text", "in the payload"])["total"], 50);

    // Of the same size and time, as `cp -p` would leave it.
    let path = site.path("dead/second");
    let modified = path.metadata().unwrap().modified().unwrap();
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("TimeoutError", "AnotherError")).unwrap();
    fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    assert_eq!(summary(&site, &[])["patterns"].as_array().unwrap().len(), 2);
}

#[test]
fn it_is_private_and_holds_neither_payloads_nor_masked_values() {
    let site = site_with_tasks();
    site.configure(&format!("[masking]\npatterns = ['secret-\\d']\n{}", cell("a", "url = 'dead'", "")));
    summary(&site, &[]);
    assert!(is_on_disk(&site, "no luck for") && !is_on_disk(&site, "secret-1") && !is_on_disk(&site, "in the payload"));
    for path in files(&site).into_iter().chain([site.path(FOLDER)]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[test]
fn other_masks_rules_or_mappings_do_not_meet_what_was_cached() {
    let site = site_with_tasks();
    let plain = summary(&site, &[]);
    for configuration in [
        format!("[masking]\npatterns = ['luck']\n{}", cell("a", "url = 'dead'", "")),
        format!("[[patterns.rules]]\nmessage = 'luck'\nclass = 'permanent'\n{}", cell("a", "url = 'dead'", "")),
        cell("a", "url = 'dead', fields = { event = '/actor' }", ""),
    ] {
        site.configure(&configuration);
        let cached = summary(&site, &[]);
        assert!(cached != plain && cached == summary(&site, &["--no-cache"]), "{configuration}");
    }
}

#[test]
fn damaged_swapped_or_unwritable_files_cost_only_time() {
    let site = site_with_tasks();
    let expected = summary(&site, &[]);
    let damages: [fn(&[PathBuf]); 3] = [
        |files| _ = fs::copy(&files[0], &files[1]).unwrap(),
        |files| fs::write(&files[0], &fs::read(&files[0]).unwrap()[..100]).unwrap(),
        |files| fs::write(&files[1], Vec::from_iter(fs::read(&files[1]).unwrap().iter().map(|byte| byte ^ 1))).unwrap(),
    ];
    for damage in damages {
        damage(&files(&site));
        assert_eq!(summary(&site, &[]), expected);
    }
    fs::remove_dir_all(site.path(".cache")).unwrap();
    fs::write(site.path(".cache"), "not a folder").unwrap();
    assert_eq!(summary(&site, &[]), expected);
}

#[test]
fn processes_that_fill_it_at_once_agree_and_it_stays_within_its_size() {
    let site = Site::new("");
    site.configure(&format!("disk_cache_mb = 1\n{}", cell("a", "url = 'dead'", "")));
    for object in 0..400 {
        site.add(&format!("part-{object}"), [task(object)]);
    }
    let start = |_| site.on_day(&["summary", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    for process in Vec::from_iter((0..3).map(start)) {
        let summary: Value = serde_json::from_slice(&process.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(summary["total"], 400);
    }
    assert_eq!(summary(&site, &[])["total"], 400);
    assert!((100..=256).contains(&files(&site).len()), "{}", files(&site).len());
}

#[test]
fn no_cache_writes_nothing_and_xdg_cache_home_moves_it() {
    let site = site_with_tasks();
    assert_eq!(summary(&site, &["--no-cache"])["total"], 50);
    let mut elsewhere = site.on_day(&["summary"]);
    elsewhere.env("XDG_CACHE_HOME", site.path("elsewhere"));
    run(elsewhere).text();
    assert!(site.path("elsewhere/dlq-explorer/counts").exists() && !site.path(".cache").exists());
}
