//! TLS to the database, against a Postgres with certificates of the test's own making.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::PathBuf;
use std::process::Command;

use fencepost::embedded::{Embedded, Options};
use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, DnType,
    IsCa, KeyIdMethod, KeyPair, RevokedCertParams, date_time_ymd,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::database::{CLUSTER, admin};
use crate::support::{Database, Node, eventually, fencepost, without_settings};

type Authority = CertifiedIssuer<'static, KeyPair>;

const SERVER_SERIAL: u64 = 7;
/// Each role logs in by the method that it is named after.
const ACCESS: &str = "local all all trust
    hostssl all clear 127.0.0.1/32 password
    hostssl all trusted 127.0.0.1/32 trust
    hostssl all certified 127.0.0.1/32 cert
    hostssl all scram 127.0.0.1/32 scram-sha-256
    host all plain 127.0.0.1/32 trust
";

struct Server {
    db: Database,
    port: u16,
    authority: Authority,
    _postgres: Embedded,
    /// The clients' home and working folder.
    home: TempDir,
}

fn named(common_name: &str, alternative_names: &[&str]) -> CertificateParams {
    let names: Vec<_> = alternative_names.iter().map(ToString::to_string).collect();
    let mut params = CertificateParams::new(names).unwrap();
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    params
}

fn authority(mut params: CertificateParams) -> Authority {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    // Not the usual hash, since channel binding must follow it.
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    CertifiedIssuer::self_signed(params, key).unwrap()
}

impl Server {
    async fn start() -> Self {
        let home = TempDir::new().unwrap();
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        // The embedded cluster is looked for at its usual port's socket.
        let sockets = home.path().join("postgres");
        fs::create_dir(&sockets).unwrap();
        symlink(format!(".s.PGSQL.{port}"), sockets.join(".s.PGSQL.5432")).unwrap();
        let options = Options {
            binaries: Some(CLUSTER.binaries.clone()),
            settings: vec![
                "listen_addresses=127.0.0.1".to_owned(),
                format!("port={port}"),
            ],
        };
        let server = Self {
            _postgres: Embedded::start(home.path(), &options).unwrap(),
            db: Database {
                name: "postgres".to_owned(),
                url: format!("postgres://fencepost@/postgres?host={}", sockets.display()),
            },
            authority: authority(named("Ours", &[])),
            port,
            home,
        };
        for role in ["clear", "trusted", "certified", "scram", "plain"] {
            let create = format!("create role {role} superuser login password 'p@ss word'");
            server.db.run(&create).await;
        }
        server.write("ours.pem", &server.authority.pem());
        server.write("other.pem", &authority(named("Other", &[])).pem());
        server.give("pg_hba.conf", ACCESS);
        server.give("clients.pem", &server.authority.pem());
        let mut params = named("server", &["localhost"]);
        params.serial_number = Some(SERVER_SERIAL.into());
        let (certificate, key) = server.issue(&params);
        server.db.run("alter system set ssl = on").await;
        server
            .db
            .run("alter system set ssl_ca_file = 'clients.pem'")
            .await;
        server.show(&certificate, &key).await;
        server
    }

    fn issue(&self, params: &CertificateParams) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &self.authority).unwrap();
        (certificate.pem(), key.serialize_pem())
    }

    fn revocation_list(&self, serial: u64) -> String {
        let list = CertificateRevocationListParams {
            this_update: date_time_ymd(2020, 1, 1),
            next_update: date_time_ymd(2200, 1, 1),
            crl_number: 1.into(),
            issuing_distribution_point: None,
            revoked_certs: vec![RevokedCertParams {
                serial_number: serial.into(),
                revocation_time: date_time_ymd(2020, 1, 1),
                reason_code: None,
                invalidity_date: None,
            }],
            key_identifier_method: KeyIdMethod::Sha256,
        };
        list.signed_by(&self.authority).unwrap().pem().unwrap()
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        path
    }

    /// Writes a file of the server's.
    fn give(&self, name: &str, text: &str) {
        let path = self.write(&format!("postgres/data/{name}"), text);
        let owner = fs::metadata(path.parent().unwrap()).unwrap().uid();
        chown(path, Some(owner), None).unwrap();
    }

    async fn show(&self, certificate: &str, key: &str) {
        self.give("server.crt", certificate);
        self.give("server.key", key);
        self.reload().await;
    }

    async fn reload(&self) {
        let loaded_at = async || self.db.value("select pg_conf_load_time()").await;
        let before = loaded_at().await;
        self.db.run("select pg_reload_conf()").await;
        eventually("the server reloads", async || loaded_at().await != before).await;
    }

    fn url(&self, login: &str, query: &str) -> String {
        let (user, host) = login.split_once('@').unwrap();
        format!(
            "postgres://{user}:p%40ss%20word@{host}:{}/postgres?{query}",
            self.port
        )
    }

    /// A case is `[VARIABLE=value ...] user@host query`. Returns the complaint, if it fails.
    fn attempt(&self, mut command: Command, case: &str) -> Option<String> {
        let words: Vec<_> = case.split(' ').collect();
        let (variables, [login, query]) = words.split_last_chunk().unwrap();
        command
            .arg(self.url(login, query))
            .current_dir(self.home.path())
            .env("HOME", self.home.path())
            .env_remove("SSL_CERT_FILE")
            .envs(variables.iter().map(|word| word.split_once('=').unwrap()));
        let output = command.output().unwrap();
        (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap())
    }

    fn complaint(&self, case: &str) -> Option<String> {
        let mut command = fencepost();
        command.args(["admin", "plan", "list", "--database-url"]);
        self.attempt(command, case)
    }

    #[track_caller]
    fn accepts(&self, case: &str) {
        assert_eq!(self.complaint(case), None, "{case}");
    }

    #[track_caller]
    fn accepts_like_libpq(&self, case: &str) {
        self.accepts(case);
        let mut psql = without_settings(Command::new(CLUSTER.binaries.join("psql")));
        psql.args(["--no-password", "--command=select", "--dbname"]);
        assert_eq!(self.attempt(psql, case), None, "{case}");
    }

    #[track_caller]
    fn refuses(&self, case: &str, words: &str) {
        let complaint = self
            .complaint(case)
            .unwrap_or_else(|| panic!("accepted {case}"));
        assert!(
            complaint.contains(words)
                && complaint.lines().count() == 1
                && !complaint.contains("word@"),
            "{case}: {complaint}"
        );
    }
}

#[tokio::test]
async fn the_certificate_is_checked_as_strictly_as_by_libpq() {
    let server = Server::start().await;
    server.write("junk.pem", "not a certificate");
    server.write("revoked.crl", &server.revocation_list(SERVER_SERIAL));
    server.write("clean.crl", &server.revocation_list(SERVER_SERIAL + 1));
    for case in [
        "scram@127.0.0.1 ",
        "scram@127.0.0.1 sslmode=require",
        "scram@127.0.0.1 ssl=true",
        "scram@127.0.0.1 sslrootcert=ours.pem",
        "scram@127.0.0.1 sslmode=require&sslrootcert=ours.pem",
        "scram@127.0.0.1 sslmode=verify-ca&sslrootcert=ours.pem&sslcrl=clean.crl",
        "scram@localhost sslmode=verify-full&sslrootcert=ours.pem&hostaddr=127.0.0.1&sslsni=0",
        "PGSSLMODE=verify-full PGSSLROOTCERT=ours.pem clear@localhost ",
    ] {
        server.accepts_like_libpq(case);
    }
    server.accepts("SSL_CERT_FILE=ours.pem scram@localhost sslrootcert=system");

    let wrong_authority = "not signed by an authority in sslrootcert other.pem; set sslrootcert";
    let wrong_name = "does not list 127.0.0.1";
    for (case, words) in [
        (
            "scram@localhost sslmode=require&sslrootcert=other.pem",
            wrong_authority,
        ),
        ("scram@localhost sslrootcert=other.pem", wrong_authority),
        (
            "scram@localhost sslmode=prefer&sslrootcert=other.pem",
            wrong_authority,
        ),
        (
            "plain@localhost sslmode=allow&sslrootcert=other.pem",
            wrong_authority,
        ),
        (
            "PGSSLROOTCERT=other.pem scram@localhost ",
            "PGSSLROOTCERT other.pem",
        ),
        (
            "PGSSLROOTCERT=ours.pem plain@localhost sslmode=disable",
            "PGSSLROOTCERT cannot be checked with sslmode=disable",
        ),
        (
            "scram@localhost sslrootcert=ours.pem&sslcrl=revoked.crl",
            "revoked in sslcrl",
        ),
        (
            "scram@localhost sslcrl=revoked.crl",
            "sslcrl needs sslrootcert",
        ),
        (
            "scram@localhost ssl=true&sslrootcert=other.pem",
            wrong_authority,
        ),
        (
            "SSL_CERT_FILE=ours.pem scram@localhost sslmode=verify-ca&sslrootcert=other.pem",
            wrong_authority,
        ),
        (
            "PGSSLROOTCERT=other.pem scram@localhost sslmode=require",
            "PGSSLROOTCERT other.pem",
        ),
        (
            "scram@localhost sslmode=verify-full",
            "not signed by a public authority",
        ),
        (
            "scram@localhost sslmode=verify-full&ssl=true",
            "not signed by a public authority",
        ),
        (
            "SSL_CERT_FILE=other.pem scram@localhost sslrootcert=system",
            "system's authorities",
        ),
        (
            "scram@127.0.0.1 sslmode=verify-full&sslrootcert=ours.pem",
            wrong_name,
        ),
        (
            "SSL_CERT_FILE=ours.pem scram@127.0.0.1 sslmode=require&sslrootcert=system",
            wrong_name,
        ),
        (
            "SSL_CERT_FILE=ours.pem scram@127.0.0.1 sslmode=prefer&sslrootcert=system",
            wrong_name,
        ),
        ("scram@localhost sslmode=verify-ca", "needs sslrootcert"),
        (
            "scram@localhost sslmode=require&sslrootcert=absent.pem",
            "cannot read sslrootcert absent.pem",
        ),
        (
            "scram@localhost sslmode=require&sslrootcert=junk.pem",
            "junk.pem has no certificate",
        ),
        (
            "scram@localhost sslmode=require&sslrootcert=ours.pem&sslcrl=revoked.crl",
            "revoked in sslcrl",
        ),
    ] {
        server.refuses(case, words);
    }

    server.write(
        ".postgresql/root.crt",
        &authority(named("Third", &[])).pem(),
    );
    server.refuses("scram@localhost sslmode=require", ".postgresql/root.crt");
    server.write(".postgresql/root.crt", &server.authority.pem());
    server.accepts_like_libpq("scram@localhost sslmode=verify-full");
    server.write(
        ".postgresql/root.crl",
        &server.revocation_list(SERVER_SERIAL),
    );
    server.refuses("scram@localhost sslmode=require", ".postgresql/root.crl");
    fs::remove_dir_all(server.home.path().join(".postgresql")).unwrap();

    // As Postgres's manual has it made: an authority that is its own server.
    let own = authority(named("own", &["localhost"]));
    server.write("own.pem", &own.pem());
    server.show(&own.pem(), &own.key().serialize_pem()).await;
    server.accepts_like_libpq("scram@localhost sslmode=verify-full&sslrootcert=own.pem");
    server.refuses(
        "scram@127.0.0.1 sslmode=verify-full&sslrootcert=own.pem",
        wrong_name,
    );
    server.refuses(
        "scram@localhost sslmode=require&sslrootcert=other.pem",
        wrong_authority,
    );
    let mut expired = named("own", &["localhost"]);
    expired.not_after = date_time_ymd(2020, 1, 1);
    let expired = authority(expired);
    server.write("own.pem", &expired.pem());
    server
        .show(&expired.pem(), &expired.key().serialize_pem())
        .await;
    server.refuses(
        "scram@localhost sslmode=require&sslrootcert=own.pem",
        "expired",
    );
}

#[tokio::test]
async fn every_other_demand_is_met_or_refused() {
    let server = Server::start().await;
    let (certificate, key) = server.issue(&named("certified", &[]));
    server.write("client.pem", &certificate);
    server.write("client.key", &key);
    let certified = "certified@127.0.0.1 sslmode=verify-ca&sslrootcert=ours.pem&sslcert=client.pem";
    for case in [
        "scram@127.0.0.1 sslmode=require&channel_binding=require",
        "scram@127.0.0.1 channel_binding=require",
        "clear@127.0.0.1 sslmode=require&channel_binding=prefer&gssencmode=disable",
        "scram@127.0.0.1 sslmode=require&ssl_min_protocol_version=TLSv1.3",
        &format!("{certified}&sslkey=client.key"),
    ] {
        server.accepts_like_libpq(case);
    }
    server.accepts("scram@127.0.0.1 sslmode=require&require_auth=scram-sha-256");
    server.accepts("clear@127.0.0.1 sslmode=require&require_auth=!md5,!none");

    let unbound = "without the channel binding";
    for (case, words) in [
        (
            "clear@127.0.0.1 sslmode=require&channel_binding=require",
            unbound,
        ),
        (
            "trusted@127.0.0.1 sslmode=require&channel_binding=require",
            unbound,
        ),
        // Had the password been sent, Postgres would have been the one to refuse.
        (
            "PGCHANNELBINDING=require clear@127.0.0.1 password=wrong",
            unbound,
        ),
        (
            "scram@127.0.0.1 channel_binding=require&password=wrong",
            "password authentication failed",
        ),
        (
            "plain@127.0.0.1 sslmode=disable&channel_binding=require",
            "needs TLS",
        ),
        (
            "clear@127.0.0.1 sslmode=require&require_auth=scram-sha-256",
            "is password, which require_auth",
        ),
        (
            "PGREQUIREAUTH=!none trusted@127.0.0.1 sslmode=require",
            "is none, which require_auth",
        ),
        (
            "scram@127.0.0.1 sslmode=require&require_auth=scram",
            "require_auth must list",
        ),
        ("scram@127.0.0.1 require_auth=scram-sha-256", "needs TLS"),
        ("scram@127.0.0.1 gssencmode=require", "GSSAPI"),
        ("scram@127.0.0.1 sslnegotiation=direct", "needs TLS"),
        (
            "scram@127.0.0.1 sslmode=require&sslcrldir=lists",
            "name it with sslcrl",
        ),
        (
            "scram@127.0.0.1 sslmode=require&sslcertmode=require",
            "sslcertmode",
        ),
        (
            "scram@127.0.0.1 sslmode=no-verify",
            "sslmode must be one of",
        ),
        (
            "PGSSLMODE=verify_full scram@127.0.0.1 ",
            "PGSSLMODE must be one of",
        ),
        (
            "scram@127.0.0.1 sslMode=verify-full",
            "sslMode is not understood",
        ),
        ("scram@127.0.0.1 service=main", "service files"),
        (certified, "sslcert and sslkey"),
        (
            &format!("{certified}&sslkey=ours.pem"),
            "sslkey ours.pem has no unencrypted private key",
        ),
        (
            &format!("{certified}&sslkey=client.key&sslcertmode=disable"),
            "client certificate",
        ),
    ] {
        server.refuses(case, words);
    }

    let direct = "scram@127.0.0.1 sslmode=require&sslnegotiation=direct";
    if server
        .db
        .value("select current_setting('server_version_num')::integer < 170000")
        .await
        == true
    {
        server.refuses(direct, "remove sslnegotiation");
    } else {
        server.accepts(direct);
    }

    server
        .db
        .run("alter system set ssl_max_protocol_version = 'TLSv1.2'")
        .await;
    server.reload().await;
    server.accepts_like_libpq("scram@127.0.0.1 channel_binding=require");
    server.refuses(
        "scram@127.0.0.1 sslmode=require&ssl_min_protocol_version=TLSv1.3",
        "TLS versions",
    );

    server.db.run("alter system set ssl = off").await;
    server.reload().await;
    server.accepts_like_libpq("plain@127.0.0.1 ");
    for case in [
        "plain@127.0.0.1 ssl=true",
        "plain@127.0.0.1 requiressl=1",
        "plain@127.0.0.1 sslrootcert=ours.pem",
        "PGREQUIRESSL=1 plain@127.0.0.1 ",
        "plain@127.0.0.1 channel_binding=require",
    ] {
        server.refuses(case, "TLS");
    }
    // As with libpq, a Unix socket needs none.
    admin(
        &format!("{}&sslmode=require&sslrootcert=absent.pem", server.db.url),
        &["plan", "list"],
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_serves_over_checked_tls_and_leaves_no_backend_behind() {
    let server = Server::start().await;
    let roots = server.home.path().join("ours.pem");
    let query = format!(
        "sslmode=verify-full&channel_binding=require&sslrootcert={}",
        roots.display()
    );
    let node = Node::start(&server.url("scram@localhost", &query), &[]);
    let api = node.api(&server.db.project("main", "unlimited"));
    let lease = api.hold("job", 600).await;
    let waiter = api
        .enqueue(json!({"resource": "job", "ttl_seconds": 600}), 1)
        .await;
    api.release(&lease, Value::Null).await.is(200, "RELEASED");
    let lease = waiter.await.unwrap().is(200, "GRANTED");

    let backends = "pg_stat_activity join pg_stat_ssl using (pid) where usename = 'scram'";
    assert_eq!(server.db.count(&format!("{backends} and not ssl")).await, 0);
    server
        .db
        .run(&format!("select pg_terminate_backend(pid) from {backends}"))
        .await;
    eventually("the node connects anew", async || {
        api.renew(&lease, Value::Null).await["status"] == "RENEWED"
    })
    .await;
    drop(node);
    server.db.await_count(backends, 0).await;
}
