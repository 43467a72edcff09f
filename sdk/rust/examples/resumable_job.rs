//! A job that runs once, however many workers start it, and that a successor resumes.
//!
//! Set `FENCEPOST_URL` and `FENCEPOST_API_KEY`, then `cargo run --example resumable_job`.

use std::time::Duration;

use fencepost_client::{Client, Error, LeaseGuard};

type Failure = Box<dyn std::error::Error>;

const PAGES: u32 = 5;

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let client = Client::from_env()?;
    let hold = client.hold("examples/rust-export").ttl_seconds(30);
    let lease = match hold.wait_seconds(600).unless_completed().acquire().await {
        Ok(lease) => lease,
        Err(Error::Completed(_)) => {
            println!("already done");
            return Ok(());
        }
        Err(error) => return Err(error.into()),
    };

    let exported = lease.while_held(export(&lease)).await;
    match exported.unwrap_or_else(|loss| Err(loss.into())) {
        Ok(()) => lease.complete(None).await?,
        Err(error) => {
            lease.fail(None).await.ok();
            return Err(error);
        }
    }
    println!("done");
    Ok(())
}

async fn export(lease: &LeaseGuard) -> Result<(), Failure> {
    let pages_done: u32 = match &lease.grant().checkpoint {
        Some(checkpoint) => checkpoint.data.parse()?,
        None => 0,
    };
    for page in pages_done + 1..=PAGES {
        lease.until_safe().await?;
        println!("page {page} with token {}", lease.fencing_token());
        tokio::time::sleep(Duration::from_millis(50)).await;
        lease.save_checkpoint(&page).await?;
    }
    Ok(())
}
