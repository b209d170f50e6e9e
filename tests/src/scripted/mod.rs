//! An HTTP server that does exactly what a test says, down to the bytes and the socket, and
//! records all that it receives and sends.

mod act;
mod gate;
mod received;

use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

pub use act::Act;
pub use gate::Gate;
pub use received::Received;

type Script = dyn Fn(&Received) -> Act + Send + Sync;

/// Listens on loopback until it is dropped.
pub struct Scripted {
    address: SocketAddr,
    state: Arc<State>,
}

struct State {
    script: Mutex<Arc<Script>>,
    received: Mutex<Vec<Received>>,
    sent: Mutex<Vec<String>>,
    hang_ups: AtomicUsize,
    stopped: AtomicBool,
}

impl Scripted {
    /// `script` says what to do with each request. It may block.
    pub fn start(script: impl Fn(&Received) -> Act + Send + Sync + 'static) -> Self {
        Self::listen(None, Arc::new(script))
    }

    /// A modern server whose tools all answer `call <n>`, counting the calls of that tool.
    pub fn plain() -> Self {
        Self::start(|_| Act::Default)
    }

    /// `script` is asked only about `tools/call`.
    pub fn on_call(script: impl Fn(&Received) -> Act + Send + Sync + 'static) -> Self {
        Self::start(
            move |request| {
                if request.method() == "tools/call" { script(request) } else { Act::Default }
            },
        )
    }

    /// Like [`Scripted::plain`], over TLS.
    pub fn with_tls(config: Arc<rustls::ServerConfig>) -> Self {
        Self::listen(Some(config), Arc::new(|_| Act::Default))
    }

    fn listen(tls: Option<Arc<rustls::ServerConfig>>, script: Arc<Script>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (received, sent, hang_ups, stopped) = Default::default();
        let state =
            Arc::new(State { script: Mutex::new(script), received, sent, hang_ups, stopped });
        let server = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        std::thread::spawn(move || {
            let sockets =
                listener.incoming().flatten().take_while(|_| !state.stopped.load(Ordering::SeqCst));
            for (connection, socket) in sockets.enumerate() {
                let (state, tls) = (state.clone(), tls.clone());
                socket.set_nodelay(true).unwrap();
                std::thread::spawn(move || match tls {
                    None => state.converse(&socket, &socket, connection),
                    Some(config) => {
                        let session = rustls::ServerConnection::new(config).unwrap();
                        state.converse(
                            rustls::StreamOwned::new(session, &socket),
                            &socket,
                            connection,
                        )
                    }
                });
            }
        });
        server
    }

    /// Changes the script.
    pub fn rewrite(&self, script: impl Fn(&Received) -> Act + Send + Sync + 'static) {
        *self.state.script.lock().unwrap() = Arc::new(script);
    }

    /// From now on it behaves well, but holds each request with this method or tool at the gate.
    pub fn hold_at(&self, method_or_tool: &'static str) -> Gate {
        let gate = Gate::default();
        let held = gate.clone();
        self.rewrite(move |request| {
            if [request.method(), request.tool()].contains(&method_or_tool) {
                held.pass();
            }
            Act::Default
        });
        gate
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Its URL, over plain HTTP.
    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    /// `[servers.s]` for it, where the tool `read` is a read and all others are writes.
    pub fn config(&self) -> String {
        format!("[servers.s]\nurl = {:?}\ntools.read.safety_tier = 'read'\n", self.url())
    }

    /// Every request so far.
    pub fn received(&self) -> Vec<Received> {
        self.state.received.lock().unwrap().clone()
    }

    /// The requests with this JSON-RPC method.
    pub fn requests(&self, method: &str) -> Vec<Received> {
        self.received().into_iter().filter(|request| request.method() == method).collect()
    }

    /// How often this tool was called.
    pub fn calls(&self, tool: &str) -> usize {
        self.requests("tools/call").iter().filter(|request| request.tool() == tool).count()
    }

    /// The text of every result that it sent.
    pub fn sent(&self) -> Vec<String> {
        self.state.sent.lock().unwrap().clone()
    }

    /// How often a client hung up on [`Act::Hang`].
    pub fn hang_ups(&self) -> usize {
        self.state.hang_ups.load(Ordering::SeqCst)
    }
}

impl Drop for Scripted {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

impl State {
    fn converse(
        &self,
        stream: impl Read + Write,
        socket: &TcpStream,
        connection: usize,
    ) -> Option<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let mut request = Received::read(&mut stream, connection)?;
            {
                let mut received = self.received.lock().unwrap();
                let is_alike = |earlier: &&Received| {
                    (earlier.method(), earlier.tool()) == (request.method(), request.tool())
                };
                request.count =
                    received.iter().rfind(is_alike).map_or(0, |earlier| earlier.count) + 1;
                received.push(request.clone());
            }
            let script = self.script.lock().unwrap().clone();
            self.perform(script(&request), &request, stream.get_mut(), socket)?;
        }
    }

    /// `None` ends the connection.
    fn perform(
        &self,
        act: Act,
        request: &Received,
        stream: &mut (impl Read + Write),
        socket: &TcpStream,
    ) -> Option<()> {
        let mut send = |bytes: &[u8]| stream.write_all(bytes).and_then(|()| stream.flush()).ok();
        match act {
            Act::Default => self.perform(Act::usual(request), request, stream, socket),
            Act::Result(result) => {
                let act = Act::json(200, request.answer(&result));
                self.sent.lock().unwrap().push(result);
                self.perform(act, request, stream, socket)
            }
            Act::Http { status, headers, body } => {
                let headers: String =
                    headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
                send(
                    format!(
                        "HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n{body}",
                        body.len()
                    )
                    .as_bytes(),
                )
            }
            Act::Chunks { media_type, mut chunks } => {
                send(format!("HTTP/1.1 200 OK\r\ncontent-type: {media_type}\r\ntransfer-encoding: chunked\r\n\r\n").as_bytes())?;
                chunks.try_for_each(|chunk| {
                    send(&[format!("{:x}\r\n", chunk.len()).as_bytes(), &chunk, b"\r\n"].concat())
                })?;
                send(b"0\r\n\r\n")
            }
            Act::Encoded { media_type, encoding, body } => {
                send(format!("HTTP/1.1 200 OK\r\ncontent-type: {media_type}\r\ncontent-encoding: {encoding}\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes())?;
                send(&body)
            }
            Act::CloseAfter(bytes) => send(bytes.as_bytes()).and(None),
            Act::Reset => {
                rustix::net::sockopt::set_socket_linger(socket, Some(std::time::Duration::ZERO))
                    .ok()
                    .and(None)
            }
            Act::Hang => {
                let _ = stream.read(&mut [0]);
                self.hang_ups.fetch_add(1, Ordering::SeqCst);
                None
            }
        }
    }
}
