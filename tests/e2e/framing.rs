//! Seeded property tests: any JSON, in any legal framing, cut at any byte, arrives as it was sent.

use packhost::ToolCall;
use packhost_tests::*;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::json;

const SEEDS: u64 = 500;
const SCALARS: [&str; 14] = [
    "null",
    "true",
    "-0",
    "1.0",
    "1E+400",
    "0.10000000000000000001",
    "1180591620717411303425",
    r#""""#,
    r#""\ud800""#,
    r#""\u0000\/\\""#,
    r#""é😀\u2028""#,
    r#""data: \"id\":1}]""#,
    r#""result""#,
    r#""$serde_json::private::RawValue""#,
];

struct Generator(ChaCha8Rng);

impl Generator {
    fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options.choose(&mut self.0).unwrap()
    }

    fn spaced(&mut self, token: &str) -> String {
        format!(
            "{}{token}{}",
            self.pick(&["", "", " ", "\t", "\n"]),
            self.pick(&["", "", "  ", "\n"])
        )
    }

    fn object(&mut self, depth: usize) -> String {
        let member = |this: &mut Self| {
            let key = this.pick(&SCALARS[7..]);
            format!("{}:{}", this.spaced(key), this.value(depth))
        };
        format!(
            "{{{}}}",
            (0..self.0.random_range(0..5)).map(|_| member(self)).collect::<Vec<_>>().join(",")
        )
    }

    fn value(&mut self, depth: usize) -> String {
        let value = match self.0.random_range(0..if depth == 0 { 1 } else { 3 }) {
            0 => self.pick(&SCALARS).to_owned(),
            1 => self.object(depth - 1),
            _ => format!(
                "[{}]",
                (0..self.0.random_range(0..4))
                    .map(|_| self.value(depth - 1))
                    .collect::<Vec<_>>()
                    .join(",")
            ),
        };
        self.spaced(&value)
    }

    fn envelope(&mut self, id: &str, result: &str) -> String {
        let mut members = [
            r#""jsonrpc":"2.0""#.into(),
            format!(r#""id":{}"#, self.spaced(id)),
            format!(r#""result":{}"#, self.spaced(result)),
        ];
        members.shuffle(&mut self.0);
        self.spaced(&format!("{{{}}}", members.join(",")))
    }

    fn event_stream(&mut self, message: &str) -> String {
        let mut lines = Vec::new();
        for _ in 0..self.0.random_range(0..4) {
            let noise = [
                ": ping",
                "id: 1\ndata:",
                "event: other\ndata: {}",
                "retry: 5",
                "unknown: field",
                r#"data: {"jsonrpc":"2.0","method":"n"}"#,
            ];
            lines.extend(self.pick(&noise).split('\n').chain([""]).map(str::to_owned));
        }
        lines.push(self.pick(&["event: message", "event:message", ":"]).into());
        for line in message.split('\n') {
            lines.push(format!(
                "data:{}{line}",
                if line.starts_with(' ') { " " } else { self.pick(&["", " "]) }
            ));
        }
        let ending = self.pick(&["\n", "\r\n", "\r"]);
        format!("{}{}{ending}{ending}", self.pick(&["", "\u{feff}"]), lines.join(ending))
    }

    fn reply(&mut self, id: &str) -> Act {
        let result = self.object(4);
        let message = self.envelope(id, &result);
        let media_type = self.pick(&[
            "application/json",
            "text/event-stream",
            "Text/Event-Stream; charset=utf-8",
        ]);
        let body =
            if media_type == "application/json" { message } else { self.event_stream(&message) };
        let (mut rest, mut chunks, longest) =
            (body.as_bytes(), Vec::new(), self.0.random_range(1..60));
        while !rest.is_empty() {
            chunks.push(
                rest.split_off(..self.0.random_range(1..=longest.min(rest.len())))
                    .unwrap()
                    .to_vec(),
            );
        }
        Act::Chunks { media_type, chunks: Box::new(chunks.into_iter()) }
    }
}

#[tokio::test]
async fn over_http() {
    let server = Scripted::on_call(|request| {
        Generator::new(request.args()["seed"].as_u64().unwrap())
            .reply(&request.json["id"].to_string())
    });
    let project = Project::new(server.config());
    let host = project.host_builder().build().await.unwrap();
    let tenant = host.tenant("local").await.unwrap();
    for seed in 0..SEEDS {
        let answer = tenant
            .call(ToolCall::new("s", "read").arguments(json!({ "seed": seed })))
            .await
            .unwrap();
        assert_eq!(
            answer.map(|result| result.to_string()),
            Ok(Generator::new(seed).object(4)),
            "seed {seed}"
        );
    }
    host.shutdown().await;
}

#[test]
fn over_stdio_through_the_ledger_and_a_pack() {
    let results: Vec<_> =
        (0..SEEDS).map(|seed| Generator::new(seed).object(4).replace('\n', " ")).collect();
    let calls = results
        .iter()
        .enumerate()
        .map(|(seed, text)| keyed("raw", json!({ "text": text }), &seed.to_string()));
    let (project, step) = (Project::new(faulty_stdio(&["noisy"])), batch(calls));
    for source in ["the server", "the ledger"] {
        let seen = project.step(step.clone());
        results.iter().enumerate().for_each(|(seed, text)| {
            assert_eq!(seen[seed].raw(), text, "seed {seed}, from {source}")
        });
    }
    assert_eq!(project.read("starts.log").lines().count(), 1);
}
