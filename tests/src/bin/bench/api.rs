//! [`Api`].

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use packhost_tests::Serving;
use serde_json::Value;

use crate::bare::client;
use crate::{CALLS, work};

/// A keep-alive client of a serving host.
#[derive(Clone)]
pub struct Api {
    client: reqwest::Client,
    address: String,
    key: String,
}

impl Api {
    pub fn new(host: &Serving, key: &str) -> Self {
        Self { client: client(), address: host.address.clone(), key: key.into() }
    }

    /// For a peer, which takes no key.
    pub fn at(address: &str) -> Self {
        Self { client: client(), address: address.into(), key: "none".into() }
    }

    pub fn with_key(self, key: &str) -> Self {
        Self { key: key.into(), ..self }
    }

    pub async fn put(&self, path: &str, body: &Value) {
        let request = self.client.put(format!("http://{}{path}", self.address)).json(body);
        request.bearer_auth(&self.key).send().await.unwrap().error_for_status().unwrap();
    }

    /// A POST if there is a body.
    pub async fn send(self, path: String, body: Option<Value>) -> Value {
        let url = format!("http://{}{path}", self.address);
        let request =
            body.map_or_else(|| self.client.get(&url), |body| self.client.post(&url).json(&body));
        let response = request.bearer_auth(&self.key).send().await.unwrap();
        assert!(response.status().is_success(), "{:?}", response.text().await);
        response.json().await.unwrap()
    }

    pub async fn invoke(self, input: Value, status: &str) {
        let run = self.send(format!("/invoke/{CALLS}"), Some(input)).await;
        assert_eq!(run["status"], status, "{run}");
    }
}

/// For a crowd, whose tasks are spread over the hosts: a run with one write.
pub fn write_on(hosts: &[Api]) -> impl Fn(usize) -> BoxFuture<'static, ()> + Clone + use<> {
    let hosts = hosts.to_vec();
    move |task| {
        let host = hosts[task % hosts.len()].clone();
        host.invoke(work("write", 1, 200, 0), "completed").boxed()
    }
}

/// For a peer to listen on.
pub fn unused_address() -> std::net::SocketAddr {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}
