fn main() {
    // The binary embeds these folders, and Cargo would not notice a file added to one.
    println!("cargo::rerun-if-changed=migrations");
    println!("cargo::rerun-if-changed=src/db/sql");
    // Says which build of Postgres to download.
    let target = std::env::var("TARGET").expect("set by Cargo");
    println!("cargo::rustc-env=TARGET={target}");
}
