//! Reaching a host's ports is not enough to use them.

use sqlx::{Connection, PgConnection};

use super::Patroni;
use super::configured::Configured;
use super::host::Host;

impl Patroni {
    pub(super) async fn assert_closed_to_strangers(&self, host: &Host) {
        let strangers = [
            ("no certificate", self.configured.client()),
            (
                "another cluster's certificate",
                (self.configured.client()).identity(Configured::new().identity()),
            ),
        ]
        .map(|(what, client)| (what, client.build().unwrap()));
        for place in ["2379/version", "2380/version", "8008/cluster"] {
            let url = format!("https://{}:{place}", host.ip);
            self.await_some("a host's certificate is let in", || self.get(url.clone()))
                .await;
            for (what, stranger) in &strangers {
                let reply = stranger.get(&url).send().await;
                assert!(reply.is_err(), "{url} answers a client with {what}");
            }
        }

        let right = self.configured.superuser_password();
        for (login, mode, complaint) in [
            ("postgres:change-me", "require", "authentication failed"),
            ("replicator:change-me", "require", "authentication failed"),
            (&format!("postgres:{right}"), "disable", "no encryption"),
        ] {
            let url = format!("postgres://{login}@{}/postgres?sslmode={mode}", host.ip);
            let refusal = PgConnection::connect(&url).await.expect_err(&url);
            assert!(refusal.to_string().contains(complaint), "{url}: {refusal}");
        }
    }
}
