//! A real nginx in front of nodes.

use std::fs;
use std::process::{Child, Command};

use tempfile::TempDir;

use super::{Proxy, eventually};

/// Killed when dropped.
pub struct Nginx {
    /// With the path prefix `/fencepost`.
    pub url: String,
    child: Child,
    _bridge: Proxy,
    _folder: TempDir,
}

impl Nginx {
    /// `http` is the inside of that block, with `listen 80;` where the test's address goes.
    pub async fn start(http: &str) -> Self {
        let folder = TempDir::new().unwrap();
        // nginx cannot report a port that the system chose, so it listens on a file.
        let socket = folder.path().join("socket");
        let http = http.replace("listen 80;", &format!("listen unix:{};", socket.display()));
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        let settings = format!(
            "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary} {http} }}"
        );
        fs::write(folder.path().join("nginx.conf"), settings).unwrap();
        let mut command = Command::new("nginx");
        command
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(folder.path());
        let bridge = Proxy::to_socket(&socket, "fencepost").await;
        let mut nginx = Self {
            url: format!("http://{}", bridge.url.split_once('@').unwrap().1),
            child: command.spawn().expect("nginx is installed"),
            _bridge: bridge,
            _folder: folder,
        };
        eventually("nginx listens", async || {
            assert!(nginx.child.try_wait().unwrap().is_none(), "nginx ended");
            std::os::unix::net::UnixStream::connect(&socket).is_ok()
        })
        .await;
        nginx
    }

    /// A careless gateway, which tidies paths and drops the body of a DELETE.
    pub async fn careless(node_url: &str) -> Self {
        let node = node_url.trim_start_matches("http://");
        Self::start(&format!(
            r#"upstream nodes {{ server {node}; }}
            server {{
                listen 80;
                location /fencepost/ {{
                    error_page 418 = @without_body;
                    if ($request_method = DELETE) {{ return 418; }}
                    proxy_pass http://nodes/;
                }}
                location @without_body {{
                    rewrite ^/fencepost(/.*) $1 break;
                    proxy_pass_request_body off;
                    proxy_set_header Content-Length "";
                    proxy_pass http://nodes;
                }}
            }}"#
        ))
        .await
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
