//! A run's log: `context.log`, stdout and stderr, cut off at the limit.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use super::services::Services;
use crate::calls::Level;
use crate::sync::lock;
use crate::text::shorten;

const MAX_LINE_SIZE: usize = 16 << 10;
/// What a line costs beside its text, so that empty ones are not free.
const LINE_OVERHEAD: usize = 32;
const MAX_LAST_WORDS_SIZE: usize = 4 << 10;

#[derive(Clone)]
pub(super) struct Log(Arc<Mutex<State>>);

struct State {
    services: Arc<dyn Services>,
    /// `None` once the log is full.
    room: Option<usize>,
    /// The unfinished lines of stdout and stderr.
    partial: [Vec<u8>; 2],
    /// What the pack said last, if that was an error: a panic's message, most likely.
    last_words: String,
}

impl Log {
    pub(super) fn new(services: Arc<dyn Services>, size: usize) -> Self {
        Self(Arc::new(Mutex::new(State {
            services,
            room: Some(size),
            partial: Default::default(),
            last_words: String::new(),
        })))
    }

    pub(super) fn line(&self, level: Level, message: &str) {
        let mut state = lock(&self.0);
        state.last_words = if level == Level::Error {
            shorten(message, MAX_LAST_WORDS_SIZE).into()
        } else {
            String::new()
        };
        state.emit(level, message);
    }

    /// The pack went on after them, so they explain no later trap.
    pub(super) fn forget_last_words(&self) {
        lock(&self.0).last_words.clear();
    }

    /// Ends any unfinished line, and returns the pack's last words.
    pub(super) fn finish(&self) -> String {
        let mut state = lock(&self.0);
        for stream in [Stream::Stdout, Stream::Stderr] {
            if !state.partial[stream as usize].is_empty() {
                state.end_line(stream);
            }
        }
        state.last_words.trim().to_owned()
    }

    pub(super) fn pipe(&self, stream: Stream) -> Pipe {
        Pipe { log: self.clone(), stream }
    }
}

impl State {
    fn emit(&mut self, level: Level, message: &str) {
        let Some(room) = self.room else { return };
        let message = shorten(message, MAX_LINE_SIZE);
        self.room = room.checked_sub(message.len() + LINE_OVERHEAD);
        match self.room {
            Some(_) => self.services.log(level, &message),
            None => self
                .services
                .log(Level::Warn, "the log has reached `limits.log_size`; the rest is dropped"),
        }
    }

    fn end_line(&mut self, stream: Stream) {
        let bytes = std::mem::take(&mut self.partial[stream as usize]);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_end_matches('\r');
        if let Stream::Stdout = stream {
            return self.emit(Level::Info, line);
        }
        self.last_words.extend([line, "\n"]);
        let excess = self
            .last_words
            .ceil_char_boundary(self.last_words.len().saturating_sub(MAX_LAST_WORDS_SIZE));
        self.last_words.drain(..excess);
        self.emit(Level::Warn, line);
    }
}

#[derive(Clone, Copy)]
pub(super) enum Stream {
    Stdout,
    Stderr,
}

/// Always ready and never full, so that a chatty pack neither blocks nor traps.
#[derive(Clone)]
pub(super) struct Pipe {
    log: Log,
    stream: Stream,
}

/// The most that one write may hold, which bounds the time that it takes.
const MAX_WRITE_SIZE: usize = 64 << 10;

impl OutputStream for Pipe {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > MAX_WRITE_SIZE {
            return Err(wasmtime_wasi::p2::StreamError::trap(
                "wrote more than `check-write` allowed",
            ));
        }
        let mut state = lock(&self.log.0);
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let partial = &mut state.partial[self.stream as usize];
            partial.extend_from_slice(piece.strip_suffix(b"\n").unwrap_or(piece));
            if piece.ends_with(b"\n") || partial.len() >= MAX_LINE_SIZE {
                state.end_line(self.stream);
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_SIZE)
    }
}

#[async_trait::async_trait]
impl Pollable for Pipe {
    async fn ready(&mut self) {}
}

impl IsTerminal for Pipe {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Pipe {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 uses this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}
