//! Whatever a server sends, the host does not panic, and finds what serde_json would.

use futures_util::FutureExt;
use serde_json::Value;

use super::fault::McpError;
use super::message::Message;
use super::stdio::lines::{Line, Lines, messages_in};
use crate::fuzz;
use crate::json::Json;

const SEEDS: [&str; 5] = [
    r#"{"jsonrpc":"2.0","id":7,"result":{"content":[{"type":"text","text":"a\\\"b"}], "isError":false,"n":1.5e3}}"#,
    r#"{"error":{"code":-32020,"message":"no","data":[1,{}]},"jsonrpc":"2.0","id":"7"}"#,
    r#"{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"?"}}"#,
    r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1,"progressToken":7}}"#,
    r#"[{"jsonrpc":"2.0","id":1,"result":{}}, {"jsonrpc":"2.0","id":null,"error":{}}]"#,
];

fn check_result(result: &Json, text: &str) {
    assert!(text.contains(result.as_str()) && Json::new(result.as_str()).is_ok());
    let _ = (result.digest(), result.has_duplicate_keys());
    // Where serde_json can hold the value, and has no marker of its own to trip on.
    if let (Ok(Value::Object(members)), false) = (result.parse(), text.contains('$')) {
        assert_eq!(result.to_value(), Value::Object(members.clone()));
        for (name, value) in members {
            assert_eq!(result.field::<Value>(&name), Some(value));
        }
    }
}

#[test]
fn fuzz_reply_envelopes() {
    fuzz::run(&SEEDS, |input| {
        let text = String::from_utf8_lossy(input).into_owned();
        let mut messages = Message::parse(text.clone(), 16);
        messages.retain(|message| match message {
            Message::Response { outcome, .. } => !matches!(outcome, Err(McpError::Fault(_))),
            message => !matches!(message, Message::Noise(_)),
        });
        assert!(
            messages.is_empty() || Json::new(text.trim_ascii()).is_ok(),
            "what is not JSON is never passed on"
        );
        for message in &messages {
            if let Message::Response { outcome: Ok(result), .. } = message {
                check_result(result, &text);
            }
        }
        !messages.is_empty()
    });
}

#[test]
fn fuzz_stdio_framing() {
    const LIMIT: usize = 200;
    let long = format!(r#"{{"jsonrpc":"2.0","result":{{"a":"{}"}},"id":3}}"#, "x".repeat(LIMIT));
    let stream = format!("banner\r\n{}\nWorking...{}\n{long}\n{}", SEEDS[0], SEEDS[1], SEEDS[4]);
    fuzz::run(&[&stream, SEEDS[0], SEEDS[2]], |input| {
        let mut lines = Lines::new(input, LIMIT);
        let mut found = 0;
        let mut expected = input.split(|byte| *byte == b'\n').filter(|line| line.len() <= LIMIT);
        while let Some(line) = lines.next(None).now_or_never().expect("a slice never blocks") {
            if let Line::Whole(line) = line {
                assert_eq!(Some(&line[..]), expected.next());
                found += messages_in(line, 16).len();
            }
        }
        assert!(expected.all(<[u8]>::is_empty), "no line is lost");
        found > 0
    });
}

#[test]
fn fuzz_results_taken_in_place() {
    fuzz::run(&SEEDS[..1], |input| {
        let mut left = input.to_vec();
        let Some(taken) = Message::take_result(&mut left, |_| true, 16) else {
            assert_eq!(left, input);
            return false;
        };
        let shown = |message: &Message| match message {
            Message::Response { id, outcome } => format!("{id:?} {outcome:?}"),
            _ => panic!("it is no response"),
        };
        let copied: Vec<_> = Message::parse_bytes(input, 16).iter().map(shown).collect();
        assert_eq!(copied, [shown(&taken)]);
        true
    });
}
