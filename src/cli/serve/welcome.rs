//! What `serve` tells its operator on standard output.

use std::io::Write;

use uuid::Uuid;

use crate::cli::Failure;
use crate::cli::data_dir::DataDir;
use crate::domain::operator::Label;
use crate::service::Operator;

/// `data_dir` is set if the database is embedded. Only then is a key printed: elsewhere, standard
/// output is usually a log.
pub async fn print(
    operator: &Operator,
    url: &str,
    metrics_url: Option<&str>,
    data_dir: Option<&DataDir>,
) -> Result<(), Failure> {
    let details = match data_dir {
        Some(data_dir) => embedded_details(operator, url, data_dir).await?,
        None => "To make a project and its key: fencepost admin project create NAME\n".to_owned(),
    };
    let metrics = metrics_url
        .map(|url| format!("Metrics: {url}/metrics\n"))
        .unwrap_or_default();
    let text =
        format!("Fencepost is listening on {url}\nAPI reference: {url}/docs\n{metrics}{details}");
    // A closed standard output is no reason not to serve.
    let _ = std::io::stdout().write_all(text.as_bytes());
    Ok(())
}

async fn embedded_details(
    operator: &Operator,
    url: &str,
    data_dir: &DataDir,
) -> Result<String, Failure> {
    let (folder, key_path) = (data_dir.path(), data_dir.key_path());
    let unwritable = |error| format!("cannot write in {}: {error}", folder.display());
    data_dir.save_url(url).map_err(unwritable)?;
    let details = format!("Data folder: {}\n", folder.display());
    if !operator.projects_after(Uuid::nil()).await?.is_empty() {
        let hint = match data_dir.saved_key() {
            Some(_) => format!("Saved key: {}", key_path.display()),
            None => "To make a key: fencepost admin key create PROJECT".to_owned(),
        };
        return Ok(format!("{details}{hint}\n"));
    }
    let key = operator
        .create_project(&Label::parse("name", "default")?, "unlimited")
        .await?
        .api_key;
    data_dir.save_key(&key).map_err(unwritable)?;
    Ok(format!(
        "{details}\n\
         Made the project \"default\". Its key is shown this once, and saved in {}.\n\
         Take a lease with it:\n\n  \
         curl -H 'Authorization: Bearer {key}' {url}/v1/leases -d '{{\"resource\":\"hello\",\"ttl_seconds\":30}}'\n\n",
        key_path.display()
    ))
}
