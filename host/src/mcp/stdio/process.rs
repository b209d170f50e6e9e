//! One running server process, and the task that watches over it.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use super::crashes::Crashes;
use super::lines::{Line, Lines, messages_in};
use super::stderr::Tail;
use crate::config::{Secret, Server, StdioEndpoint};
use crate::json::Json;
use crate::mcp::context::CallContext;
use crate::mcp::fault::{Delivery, Fault, McpError};
use crate::mcp::inbox::Inbox;
use crate::mcp::intake::Intake;
use crate::mcp::on_abandon::OnAbandon;
use crate::mcp::outgoing::OutgoingBody;
use crate::mcp::process_group::{ProcessGroup, locate};
use crate::mcp::resources::ClientResources;
use crate::mcp::wire::RpcRequest;
use crate::share::Share;
use crate::sync::lock;

/// What a server inherits of the host's environment, beside [`TRUST_SETTINGS`].
const INHERITED: [&str; 9] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER"];
/// Behind a proxy that inspects TLS, runtimes and installers need these. They hold no secret.
const TRUST_SETTINGS: [&str; 16] = [
    "AWS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "DENO_TLS_CA_STORE",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_SYSTEM_CA",
    "NPM_CONFIG_CAFILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "UV_NATIVE_TLS",
    "UV_SYSTEM_CERTS",
    "npm_config_cafile",
];
/// How long a server has to exit after its stdin closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// How long the pipes of a dead server are read, in case a grandchild holds them open.
const DRAIN_TIME: Duration = Duration::from_millis(200);
const MAX_QUEUED_MESSAGES: usize = 1024;

pub(super) type Environment = Vec<(String, Secret)>;

/// The process is stopped when this is dropped.
pub(in crate::mcp) struct Process {
    inbox: Arc<Inbox>,
    outbox: mpsc::Sender<OutgoingBody>,
    pub(super) environment: Environment,
    _stop: DropGuard,
}

impl Process {
    pub(super) fn start(
        server: &Arc<Server>,
        config: &StdioEndpoint,
        environment: Environment,
        slot: OwnedSemaphorePermit,
        resources: &ClientResources,
        share: &Arc<Share>,
        crashes: &Arc<Mutex<Crashes>>,
    ) -> Result<Self, Fault> {
        let cannot_start = |why: &dyn std::fmt::Display| {
            let place = if config.cwd.is_dir() {
                String::new()
            } else {
                format!(" in {}", config.cwd.display())
            };
            Fault::not_sent("spawn-failed", "it cannot be started")
                .because(format!("`{}`{place}: {why}", config.command))
        };
        let inherited = INHERITED.iter().chain(&TRUST_SETTINGS);
        let mut command = Command::new(locate(&config.command, &config.cwd));
        command
            .args(config.args.iter().map(Secret::expose))
            .current_dir(&config.cwd)
            .env_clear()
            .envs(inherited.filter_map(|name| Some((name, std::env::var_os(name)?))))
            .envs(environment.iter().map(|(name, value)| (name, value.expose())))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (group, mut child) =
            ProcessGroup::spawn(&mut command).map_err(|why| cannot_start(&why))?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(cannot_start(&"it has no pipes"));
        };

        let inbox = Inbox::new(server.clone());
        let (outbox, queue) = mpsc::channel(MAX_QUEUED_MESSAGES);
        let secrets = environment.iter().map(|(_, value)| value).chain(&config.secret_args);
        let tail = Tail::new(secrets.map(Secret::expose));
        let stop = resources.stop.child_token();
        resources.processes.register(&inbox, stop.clone());
        let intake = Intake::new(share.clone(), inbox.clone(), None);
        let read = read_lines(stdout, server.clone(), inbox.clone(), intake, outbox.clone());
        let supervisor = Supervisor {
            server: server.clone(),
            inbox: inbox.clone(),
            crashes: crashes.clone(),
            writer: spawn(share.cpu.run_write(write_lines(queue, stdin))),
            reader: spawn(share.cpu.run_write(read)),
            stderr: spawn(tail.clone().drain(stderr)),
            tail,
            child,
            group,
            _slot: slot,
        };
        resources.keepers.spawn(supervisor.run(stop.clone()));
        Ok(Self { inbox, outbox, environment, _stop: stop.drop_guard() })
    }

    pub(in crate::mcp) fn is_running(&self) -> bool {
        !self.inbox.is_closed()
    }

    pub(in crate::mcp) fn tell(&self, message: Bytes) {
        let _ = self.outbox.try_send(OutgoingBody::new(message));
    }

    pub(in crate::mcp) async fn exchange(
        &self,
        request: &RpcRequest,
        context: &CallContext,
    ) -> Result<Json, McpError> {
        let mut pending = self.inbox.expect(request, context)?;
        let outgoing = OutgoingBody::new(request.body.clone());
        let abandon = OnAbandon::new(|| {
            if let Some(cancellation) = request.cancellation().filter(|_| !outgoing.withdraw()) {
                self.tell(cancellation);
            }
        });
        let exchange = async {
            // If the queue is gone the process is dying, and the inbox will say why.
            let _ = self.outbox.send(outgoing.clone()).await;
            pending.reply().await
        };
        let outcome = context.deadline.bound(exchange).await;
        match outcome.unwrap_or_else(|| Err(pending.timeout().into())) {
            Err(McpError::Fault(fault)) if outgoing.withdraw() => {
                abandon.disarm();
                Err(Fault { delivery: Delivery::NotSent, ..fault }.into())
            }
            Err(error) if error.has_reason("timeout") => Err(error),
            answered => {
                abandon.disarm();
                answered
            }
        }
    }
}

fn spawn(task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}

async fn write_lines(mut queue: mpsc::Receiver<OutgoingBody>, mut stdin: ChildStdin) {
    while let Some(outgoing) = queue.recv().await {
        let Some(message) = outgoing.take() else { continue };
        // In JSON a raw line break can only be white space, as in pretty-printed arguments.
        let flatten = |byte: &u8| if matches!(byte, b'\n' | b'\r') { b' ' } else { *byte };
        let line: Vec<u8> = message.iter().map(flatten).chain([b'\n']).collect();
        if stdin.write_all(&line).await.is_err() {
            return;
        }
    }
}

async fn read_lines(
    stdout: ChildStdout,
    server: Arc<Server>,
    inbox: Arc<Inbox>,
    intake: Arc<Intake>,
    outbox: mpsc::Sender<OutgoingBody>,
) {
    let mut lines = Lines::new(stdout, server.max_reply_size);
    while let Some(line) = lines.next(Some(&intake)).await {
        let oversize = match line {
            Line::TooLong { id } => id.or_else(|| inbox.only_waiting()),
            Line::EndOfTooLong { id } => id,
            Line::Whole(bytes) => {
                intake.expect_parsing(bytes.len()).await;
                let messages = messages_in(bytes, server.max_json_depth);
                intake.hand_over(&messages);
                for message in messages {
                    let outbox = outbox.clone();
                    inbox.receive(message, None, |response| async move {
                        drop(outbox.send(OutgoingBody::new(response)).await)
                    });
                }
                None
            }
        };
        // A line that was too long has no further use for its room.
        intake.hand_over(&[]);
        if let Some(id) = oversize {
            inbox.deliver(id, Err(Fault::too_large().into()));
        }
    }
}

struct Supervisor {
    server: Arc<Server>,
    inbox: Arc<Inbox>,
    crashes: Arc<Mutex<Crashes>>,
    writer: AbortOnDropHandle<()>,
    reader: AbortOnDropHandle<()>,
    stderr: AbortOnDropHandle<()>,
    tail: Tail,
    child: Child,
    group: ProcessGroup,
    _slot: OwnedSemaphorePermit,
}

impl Supervisor {
    async fn run(mut self, stop: CancellationToken) {
        let started = Instant::now();
        let died = tokio::select! {
            () = stop.cancelled() => false,
            () = idle(&self.inbox, self.server.idle_timeout) => false,
            _ = &mut self.reader => true,
            _ = self.child.wait() => {
                let _ = timeout(DRAIN_TIME, &mut self.reader).await;
                true
            }
        };
        if died {
            let fault = self.cause_of_death().await;
            tracing::info!(server = self.server.id, "{}", McpError::from(fault.clone()));
            lock(&self.crashes).record(started.elapsed(), fault.clone());
            self.inbox.close(fault);
        } else {
            self.inbox.close(Fault::new("stopped", "its process was stopped"));
        }
        self.writer.abort();
        if timeout(GRACE, self.child.wait()).await.is_err() {
            self.group.terminate();
            let _ = timeout(GRACE, self.child.wait()).await;
        }
        drop(self.group);
        let _ = timeout(GRACE, self.child.kill()).await;
    }

    async fn cause_of_death(&mut self) -> Fault {
        let (status, _) = tokio::join!(
            timeout(DRAIN_TIME, self.child.wait()),
            timeout(DRAIN_TIME, &mut self.stderr)
        );
        let status = match status {
            Ok(Ok(status)) => status.to_string(),
            _ => "it closed its stdout".into(),
        };
        let detail = match self.tail.text() {
            tail if tail.is_empty() => status,
            tail => format!("{status}; its stderr ends:\n{tail}"),
        };
        Fault::new("process-exited", "its process exited").because(detail)
    }
}

async fn idle(inbox: &Inbox, limit: Duration) {
    loop {
        tokio::time::sleep(limit.saturating_sub(inbox.idle_time().unwrap_or_default())).await;
        if inbox.close_if_idle(limit) {
            return;
        }
    }
}
