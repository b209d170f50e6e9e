//! Splits a server's stdout into lines, with memory bounded however long one is.

use memchr::memmem;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use crate::mcp::intake::Intake;
use crate::mcp::message::{Message, ReplyId};

/// How much of each end of an oversize line is searched for its id.
const END_SIZE: usize = 128;

#[derive(Debug, PartialEq)]
pub(in crate::mcp) enum Line {
    Whole(Vec<u8>),
    /// A message has just passed the limit. The rest of it will be skipped.
    TooLong {
        id: Option<u64>,
    },
    /// The end of such a message, where some servers put the id.
    EndOfTooLong {
        id: Option<u64>,
    },
}

pub(in crate::mcp) struct Lines<R> {
    reader: BufReader<R>,
    limit: usize,
    line: Vec<u8>,
    skipping: bool,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub(in crate::mcp) fn new(reader: R, limit: usize) -> Self {
        Self {
            reader: BufReader::with_capacity(64 << 10, reader),
            limit,
            line: Vec::new(),
            skipping: false,
        }
    }

    pub(in crate::mcp) async fn next(&mut self, intake: Option<&Intake>) -> Option<Line> {
        loop {
            if let Some(intake) = intake {
                intake.admit(self.line.len(), self.limit).await;
            }
            let available = self.reader.fill_buf().await.ok()?;
            if available.is_empty() {
                return (!self.line.is_empty()).then(|| self.finish());
            }
            let line_end = memchr::memchr(b'\n', available);
            let taken = line_end.unwrap_or(available.len());
            self.line.extend_from_slice(&available[..taken]);
            self.reader.consume(taken);
            if self.skipping || self.line.len() > self.limit {
                let tail = self.line.split_off(self.line.len().saturating_sub(END_SIZE));
                let mut head = std::mem::replace(&mut self.line, tail);
                if !std::mem::replace(&mut self.skipping, true) {
                    head.extend_from_slice(&self.line);
                    if head.trim_ascii_start().starts_with(b"{") {
                        return Some(Line::TooLong {
                            id: leading_id(&head[..head.len().min(END_SIZE)]),
                        });
                    }
                }
            }
            if line_end.is_some() {
                self.reader.consume(1);
                return Some(self.finish());
            }
        }
    }

    fn finish(&mut self) -> Line {
        let line = std::mem::take(&mut self.line);
        if std::mem::take(&mut self.skipping) {
            Line::EndOfTooLong { id: trailing_id(&line) }
        } else {
            Line::Whole(line)
        }
    }
}

/// Whatever is not JSON-RPC is noise, such as a banner or a stray log line.
pub(in crate::mcp) fn messages_in(mut line: Vec<u8>, max_depth: usize) -> Vec<Message> {
    if let Some(result) = Message::take_result(&mut line, |_| true, max_depth) {
        return vec![result];
    }
    let Some(start) = memchr::memchr(b'{', &line) else { return Vec::new() };
    let (before, object) = line.split_at(start);
    let before = before.strip_prefix("\u{feff}".as_bytes()).unwrap_or(before);
    if !matches!(before.trim_ascii(), b"" | b"[") {
        // A reply may follow a print with no line break. A request there is only the server's log of ours.
        let mut messages = Message::parse_bytes(object, max_depth);
        let is_marked = memmem::find(object, b"\"jsonrpc\"").is_some();
        messages.retain(|message| {
            is_marked && matches!(message, Message::Response { id: ReplyId::Number(_), .. })
        });
        return messages;
    }
    let messages = Message::parse_bytes(&line, max_depth);
    if let [Message::Noise(fault)] = &messages[..]
        && let Some(id) = id_of_broken_reply(&line)
    {
        let outcome = Err(fault.clone().into());
        return vec![Message::Response { id: ReplyId::Number(id), outcome }];
    }
    messages
}

/// The id of a line that was meant as a reply, so that its call need not wait for the timeout.
fn id_of_broken_reply(line: &[u8]) -> Option<u64> {
    let has = |word: &str| memmem::find(line, word.as_bytes()).is_some();
    if !has("\"jsonrpc\"") || !has("\"result\"") && !has("\"error\"") {
        return None;
    }
    let head = &line[..line.len().min(END_SIZE)];
    let tail = &line[line.len().saturating_sub(END_SIZE)..];
    leading_id(head).or_else(|| trailing_id(tail))
}

/// The id of a response that starts `{…"id":7,…"result"`.
fn leading_id(head: &[u8]) -> Option<u64> {
    let payload = memmem::find(head, b"\"result\"")
        .into_iter()
        .chain(memmem::find(head, b"\"error\""))
        .min()?;
    number_after_id(&head[memmem::find(&head[..payload], b"\"id\"")?..])
}

/// The id of a response that ends `"id":7…}` with no deeper object closing in between.
fn trailing_id(tail: &[u8]) -> Option<u64> {
    let rest = &tail[memmem::rfind(tail, b"\"id\"")?..];
    number_after_id(rest).filter(|_| memchr::memchr_iter(b'}', rest).count() == 1)
}

fn number_after_id(member: &[u8]) -> Option<u64> {
    let value = member.get(4..)?.trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
    let digits = value.iter().take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&value[..digits]).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use tokio::io::AsyncWriteExt;

    use super::*;

    #[tokio::test]
    async fn lines_and_ids_are_found_however_the_stream_is_cut() {
        let padding = "x".repeat(1000);
        let stream = format!(
            "noise\r\n{{\"id\": 7,\"result\":{{\"a\":\"{padding}\",\"id\":1}}}}\n\
             {{\"result\":{{\"id\":1,\"a\":\"{padding}\"}},\"id\":8}}\n{padding}\n{{}}"
        );
        for seed in 0..200 {
            let cut = rand::rngs::ChaCha8Rng::seed_from_u64(seed).random_range(1..1500);
            let (mut writer, reader) = tokio::io::duplex(cut);
            let bytes = stream.clone();
            tokio::spawn(async move { writer.write_all(bytes.as_bytes()).await });
            let mut lines = Lines::new(reader, 500);
            let mut found = Vec::new();
            while let Some(line) = lines.next(None).await {
                found.push(line);
            }
            let expected = [
                Line::Whole(b"noise\r".into()),
                Line::TooLong { id: Some(7) },
                Line::EndOfTooLong { id: None },
                Line::TooLong { id: None },
                Line::EndOfTooLong { id: Some(8) },
                Line::EndOfTooLong { id: None },
                Line::Whole(b"{}".into()),
            ];
            assert_eq!(found, expected, "seed {seed}");
        }
    }
}
