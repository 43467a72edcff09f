//! What `serve` tells its operator on standard output.

use std::io::{self, IsTerminal, Write, stdout};

use serde_json::json;
use uuid::Uuid;

use crate::cli::Failure;
use crate::cli::data_dir::DataDir;
use crate::hosting::Hosting;
use crate::hosting::operator::Label;

const SIGN_IN_HINT: &str = "To sign in to the console: fencepost admin login-link\n";

/// `data_dir` is set if the database is embedded.
pub async fn print(
    hosting: &Hosting,
    url: &str,
    metrics_url: Option<&str>,
    data_dir: Option<&DataDir>,
) -> Result<(), Failure> {
    let details = match data_dir {
        Some(data_dir) => embedded_details(hosting, url, data_dir).await?,
        None => format!(
            "To make a project and its key: fencepost admin project create NAME\n{SIGN_IN_HINT}"
        ),
    };
    let metrics = metrics_url
        .map(|url| format!("Metrics: {url}/metrics\n"))
        .unwrap_or_default();
    let console = format!("Console: {}/console\n", hosting.public_url());
    let text = format!(
        "Fencepost is listening on {url}\nAPI reference: {url}/docs\n{console}{metrics}{details}"
    );
    // A closed standard output is no reason not to serve.
    let _ = stdout().write_all(text.as_bytes());
    Ok(())
}

/// Prints the details for the program that started a temporary server. The key may safely go to a
/// pipe, because it is valid only as long as that server runs.
pub async fn print_json(hosting: &Hosting, url: &str, data_dir: &DataDir) -> Result<(), Failure> {
    data_dir.save_url(url).map_err(unwritable(data_dir))?;
    let api_key = make_first_project(hosting, data_dir).await?;
    let folder = data_dir.path();
    let line = json!({ "url": url, "api_key": api_key, "data_dir": folder.to_string_lossy() });
    // A failed write is an error here, because this line is how the caller learns the port.
    writeln!(stdout(), "{line}").map_err(|error| format!("cannot print the URL: {error}").into())
}

/// Makes the project "default", and saves and returns its key.
async fn make_first_project(hosting: &Hosting, data_dir: &DataDir) -> Result<String, Failure> {
    let name = Label::parse("name", "default")?;
    let project = hosting
        .operator()
        .create_project(&name, "unlimited")
        .await?;
    (data_dir.save_key(&project.api_key)).map_err(unwritable(data_dir))?;
    Ok(project.api_key)
}

fn unwritable(data_dir: &DataDir) -> impl FnOnce(io::Error) -> String {
    move |error| format!("cannot write in {}: {error}", data_dir.path().display())
}

async fn embedded_details(
    hosting: &Hosting,
    url: &str,
    data_dir: &DataDir,
) -> Result<String, Failure> {
    let (folder, key_path) = (data_dir.path(), data_dir.key_path());
    data_dir.save_url(url).map_err(unwritable(data_dir))?;
    let details = format!("Data folder: {}\n", folder.display());
    let operator = hosting.operator();
    if !operator.projects_after(Uuid::nil()).await?.is_empty() {
        let hint = match data_dir.saved_key() {
            Some(_) => format!("Saved key: {}", key_path.display()),
            None => "To make a key: fencepost admin key create PROJECT".to_owned(),
        };
        return Ok(format!("{details}{hint}\n{SIGN_IN_HINT}"));
    }
    let key = make_first_project(hosting, data_dir).await?;
    // Output that is not a terminal probably goes to a log, so leave out the key and the sign-in link.
    if !stdout().is_terminal() {
        return Ok(format!(
            "{details}Made the project \"default\". Its key is saved in {}.\n\
             To take a lease with it: fencepost acquire hello --ttl 30\n{SIGN_IN_HINT}",
            key_path.display()
        ));
    }
    let lifetime = hosting.allowances().link_lifetime;
    let link = operator.link(hosting.public_url(), None, lifetime).await?;
    Ok(format!(
        "{details}\n\
         Made the project \"default\". Its key is shown this once, and saved in {}.\n\
         Take a lease with it:\n\n  \
         curl -H 'Authorization: Bearer {key}' {url}/v1/leases -d '{{\"resource\":\"hello\",\"ttl_seconds\":30}}'\n\n\
         Watch it in the console. This link works once; `fencepost admin login-link` prints another:\n\n  \
         {link}\n\n",
        key_path.display()
    ))
}
