fn main() {
    // `sqlx::migrate!` embeds the folder, but cannot tell Cargo when a file is added to it.
    println!("cargo::rerun-if-changed=migrations");
}
