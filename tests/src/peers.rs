//! Servers on the official SDKs.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::{binary, in_repository};

/// The Node that `make test` set up.
pub fn node() -> PathBuf {
    in_repository(".tools/node/bin/node")
}

/// `[servers.s]` for the scripted stdio server, with these quirks.
pub fn faulty_stdio(quirks: &[&str]) -> String {
    let script = in_repository("tests/peers/faulty-stdio.mjs").display().to_string();
    format!(
        "[servers.s]\ncommand = {:?}\nargs = {:?}\n",
        node(),
        [&[script.as_str()], quirks].concat()
    )
}

/// A real server. One that speaks HTTP runs until this is dropped.
pub struct Peer {
    /// The keys of its table in the config.
    pub keys: String,
    process: Option<Child>,
}

impl Peer {
    /// `name` is a script in `tests/peers`, an npm server, or a role of `rmcp-peer`. The host
    /// starts it if `mode` is `stdio`, or `.` for the server that takes a folder.
    pub fn start(name: &str, mode: &str) -> Self {
        let script =
            |path: String| in_repository(&format!("tests/peers/{path}")).display().to_string();
        let (program, first) = match name {
            "typescript-1" | "typescript-2" | "protected" | "tasks" => {
                (node(), script(format!("{name}.mjs")))
            }
            "everything" | "filesystem" => {
                (node(), script(format!("node_modules/.bin/mcp-server-{name}")))
            }
            "python" => (in_repository(".tools/python/bin/python"), script("python.py".into())),
            role => (binary("rmcp-peer"), role.to_owned()),
        };
        if matches!(mode, "stdio" | ".") {
            return Self {
                keys: format!("command = {program:?}\nargs = {:?}\n", [&first, mode]),
                process: None,
            };
        }
        let mut process = Command::new(program)
            .args([&first, mode])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut url = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        assert!(url.starts_with("http://127.0.0.1:"), "{name} did not start");
        Self { keys: format!("url = {:?}\n", url.trim()), process: Some(process) }
    }

    /// `[servers.s]` for it.
    pub fn config(&self) -> String {
        format!("[servers.s]\n{}", self.keys)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
