//! A scripted server in front of a real registry, for faults and for seeing requests.

use std::sync::{Arc, Mutex};

use axum::body::to_bytes;
use axum::extract::Request;
use axum::response::Response;
use packhost_tests::Registry;

#[derive(Clone, Debug)]
pub struct Asked {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub authorization: Option<String>,
    pub body: String,
}

pub struct Front {
    _runtime: tokio::runtime::Runtime,
    pub address: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Front {
    /// What `script` does not answer goes to the registry.
    pub fn start(
        registry: &Registry,
        script: impl Fn(&Asked) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let asked = Arc::<Mutex<Vec<Asked>>>::default();
        let (log, script, behind) = (asked.clone(), Arc::new(script), registry.address.clone());
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();

        let handle = move |request: Request| async move {
            let (head, body) = request.into_parts();
            let body = to_bytes(body, usize::MAX).await.unwrap();
            let asked = Asked {
                method: head.method.to_string(),
                target: head.uri.to_string(),
                authorization: head
                    .headers
                    .get("authorization")
                    .map(|it| it.to_str().unwrap().into()),
                body: String::from_utf8_lossy(&body).into(),
            };
            log.lock().unwrap().push(asked.clone());
            if let Some(answer) = script(&asked) {
                return answer;
            }
            let forwarded = client.request(head.method, format!("http://{behind}{}", head.uri));
            let answer = forwarded.headers(head.headers).body(body).send().await.unwrap();
            axum::http::Response::from(answer).map(axum::body::Body::new)
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Self { _runtime: runtime, address, asked }
    }

    pub fn reference(&self, name: &str) -> String {
        format!("oci://{}/{name}", self.address)
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }
}

/// An answer with one header and no body.
pub fn answer(status: u16, name: &str, value: &str) -> Option<Response> {
    Response::builder().status(status).header(name, value).body("".into()).ok()
}
