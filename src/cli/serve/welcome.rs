//! What `serve` tells its operator on standard output.

use std::io::{IsTerminal, Write, stdout};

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

async fn embedded_details(
    hosting: &Hosting,
    url: &str,
    data_dir: &DataDir,
) -> Result<String, Failure> {
    let (folder, key_path) = (data_dir.path(), data_dir.key_path());
    let unwritable = |error| format!("cannot write in {}: {error}", folder.display());
    data_dir.save_url(url).map_err(unwritable)?;
    let details = format!("Data folder: {}\n", folder.display());
    let operator = hosting.operator();
    if !operator.projects_after(Uuid::nil()).await?.is_empty() {
        let hint = match data_dir.saved_key() {
            Some(_) => format!("Saved key: {}", key_path.display()),
            None => "To make a key: fencepost admin key create PROJECT".to_owned(),
        };
        return Ok(format!("{details}{hint}\n{SIGN_IN_HINT}"));
    }
    let key = operator
        .create_project(&Label::parse("name", "default")?, "unlimited")
        .await?
        .api_key;
    data_dir.save_key(&key).map_err(unwritable)?;
    // Anything else is likely to be a log.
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
