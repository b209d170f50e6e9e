//! A network between the host and its database or a server, which can be far, slow or dead.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, RwLock, mpsc};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

/// Forwards a loopback port to another.
pub struct Link {
    port: u16,
    state: Arc<State>,
}

struct State {
    round_trip: Duration,
    bytes_per_second: f64,
    /// A connection passes nothing once this has changed.
    era: AtomicUsize,
    /// Held for writing during a partition.
    partition: RwLock<()>,
    trips: AtomicUsize,
    /// For each of the next connections, the most bytes to read before it is closed.
    cuts: Mutex<VecDeque<usize>>,
}

impl Link {
    /// With this delay, there and back, and this speed each way.
    pub fn to(port: u16, round_trip: Duration, bytes_per_second: f64) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State {
            round_trip,
            bytes_per_second,
            era: 0.into(),
            partition: RwLock::default(),
            trips: 0.into(),
            cuts: Mutex::default(),
        });
        let link = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        spawn(move || {
            for mut client in listener.incoming().flatten() {
                if let Some(size) = state.cuts.lock().unwrap().pop_front() {
                    assert!(client.read(&mut vec![0; size]).unwrap() > 0);
                    continue;
                }
                let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { continue };
                forward(&client, &server, state.clone(), true);
                forward(&server, &client, state.clone(), false);
            }
        });
        link
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The URL of the PostgreSQL at its other end.
    pub fn store_url(&self) -> String {
        format!("postgres://packhost@127.0.0.1:{}/postgres", self.port)
    }

    /// The connections that are open pass nothing from now on, not even their closing. New ones work.
    pub fn silence(&self) {
        self.state.era.fetch_add(1, SeqCst);
    }

    /// No connection passes anything until the guard is dropped. What was sent then arrives late.
    pub fn partition(&self) -> impl Drop + '_ {
        self.state.partition.write().unwrap()
    }

    /// Closes each of the next connections after one read of up to so many bytes. Closing with bytes
    /// unread is a reset.
    pub fn cut_next(&self, read_sizes: &[usize]) {
        self.state.cuts.lock().unwrap().extend(read_sizes);
    }

    /// How often a client has spoken after a pause of half a round trip.
    pub fn trips(&self) -> usize {
        self.state.trips.load(SeqCst)
    }
}

fn forward(from: &TcpStream, to: &TcpStream, state: Arc<State>, counts_trips: bool) {
    let [mut from, mut to] = [from, to].map(|socket| socket.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    let (sender, on_the_way) = mpsc::channel::<(Instant, Vec<u8>)>();
    let era = state.era.load(SeqCst);
    let reading = state.clone();
    spawn(move || {
        let mut chunk = [0; 1 << 16];
        let mut last = None::<Instant>;
        while let Ok(read @ 1..) = from.read(&mut chunk) {
            if counts_trips && last.is_none_or(|last| last.elapsed() > reading.round_trip / 2) {
                reading.trips.fetch_add(1, SeqCst);
            }
            last = Some(Instant::now());
            let _ = sender.send((Instant::now() + reading.round_trip / 2, chunk[..read].into()));
            sleep(Duration::from_secs_f64(read as f64 / reading.bytes_per_second));
        }
    });
    spawn(move || {
        for (due, bytes) in on_the_way {
            sleep(due.saturating_duration_since(Instant::now()));
            drop(state.partition.read());
            if state.era.load(SeqCst) == era {
                let _ = to.write_all(&bytes);
            }
        }
        drop(state.partition.read());
        if state.era.load(SeqCst) == era {
            let _ = to.shutdown(Shutdown::Both);
        }
    });
}
