//! Real proxies, each on a loopback port until it is dropped.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use rustix::process::Signal;

use crate::{Authority, Project, Running, eventually, in_repository};

/// nginx with its default limits, which speaks HTTP/2 over TLS and forwards to its upstreams in turn.
pub struct Nginx {
    process: Running,
    folder: Project,
    port: u16,
}

impl Nginx {
    /// Its certificate is for `localhost`.
    pub fn start(upstream_port: u16, authority: &Authority) -> Self {
        Self::balancing(&[&format!("127.0.0.1:{upstream_port}")], authority)
    }

    /// Likewise, in front of several addresses.
    pub fn balancing(upstreams: &[&str], authority: &Authority) -> Self {
        let upstream = format!("upstream all {{ server {}; }}", upstreams.join("; server "));
        let location = "location / { proxy_pass http://all; proxy_set_header Host $http_host; }";
        Self::serving(&upstream, location, authority)
    }

    /// With these directives in its `http` block, and these in its `server`.
    pub fn serving(in_http: &str, in_server: &str, authority: &Authority) -> Self {
        let folder = Project::empty();
        let port = free_port();
        let (certificate, key) = authority.issue("localhost");
        folder.write("server.pem", certificate + &key);
        folder.write(
            "nginx.conf",
            format!(
                "daemon off; user root; pid nginx.pid; error_log stderr;
                 events {{ worker_connections 1000; }}
                 http {{
                     log_format connections '$server_protocol $connection';
                     access_log access.log connections;
                     client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
                     uwsgi_temp_path temp; scgi_temp_path temp;
                     {in_http}
                     server {{
                         listen 127.0.0.1:{port} ssl http2;
                         ssl_certificate server.pem; ssl_certificate_key server.pem;
                         {in_server}
                     }}
                 }}"
            ),
        );
        let mut command = Command::new(in_repository(".tools/nginx"));
        command.arg("-p").arg(folder.folder()).args(["-c", "nginx.conf", "-e", "stderr"]);
        Self { process: start_listening(&mut command, port), folder, port }
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The URL of the upstream's `/mcp`.
    pub fn url(&self) -> String {
        format!("https://localhost:{}/mcp", self.port)
    }

    /// Has it start new workers, and close its connections gracefully.
    pub fn reload(&self) {
        self.process.signal(Signal::HUP);
    }

    /// The protocol and the number of each connection that it has served.
    pub fn connections(&self) -> std::collections::BTreeSet<String> {
        self.folder.read("access.log").lines().map(str::to_owned).collect()
    }
}

impl Drop for Nginx {
    /// Killing it would leave its workers.
    fn drop(&mut self) {
        self.process.signal(Signal::TERM);
        eventually("nginx stops", || self.process.has_ended());
    }
}

/// A SOCKS5 proxy, whose user is `me`.
pub struct Socks {
    _process: Running,
    /// Where it listens.
    pub port: u16,
}

impl Socks {
    /// Starts it, and waits until it listens.
    pub fn start(password: &str) -> Self {
        let port = free_port();
        let mut command = Command::new(in_repository(".tools/microsocks"));
        command.args(["-i", "127.0.0.1", "-p", &port.to_string(), "-u", "me", "-P", password]);
        Self { _process: start_listening(&mut command, port), port }
    }
}

/// A loopback port that nothing listens on just now.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Starts a program, and waits until it listens on this port.
pub fn start_listening(command: &mut Command, port: u16) -> Running {
    let mut process = Running::start(command);
    eventually("it listens", || {
        assert!(!process.has_ended(), "{}", process.output(None).stderr);
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    process
}
