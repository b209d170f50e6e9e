//! The files that `envFile` names. As in editors, a `$` in them is only a dollar sign.

use std::collections::BTreeMap;

/// Reads `NAME=value` lines, with comments, `export`, and quotes that may span lines.
pub(super) fn parse(text: &str) -> Result<BTreeMap<String, String>, String> {
    let mut variables = BTreeMap::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if rest.starts_with('#') {
            rest = split_line(rest).1.trim_start();
            continue;
        }
        let Some((name, value, after)) = assignment(rest) else {
            let line = text[..text.len() - rest.len()].split('\n').count();
            return Err(format!(
                "line {line} is not NAME=value, or has a quote that is not closed"
            ));
        };
        variables.insert(name.to_owned(), value);
        rest = after.trim_start();
    }
    Ok(variables)
}

/// The name and value at the start of the text, and what follows their line.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let text = text.strip_prefix("export ").unwrap_or(text);
    let (name, value) = text.split_once(['=', ':'])?;
    let name = name.trim_matches([' ', '\t']);
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c)) {
        return None;
    }
    let opening = value.trim_start_matches([' ', '\t']);
    let Some(quote) = opening.chars().next().filter(|c| "\"'`".contains(*c)) else {
        let (line, after) = split_line(value);
        let uncommented = [" #", "\t#"].iter().filter_map(|mark| line.find(mark)).min();
        return Some((name, line[..uncommented.unwrap_or(line.len())].trim().to_owned(), after));
    };
    let (value, after) = quoted(&opening[1..], quote)?;
    let (trailing, after) = split_line(after);
    let trailing = trailing.trim();
    (trailing.is_empty() || trailing.starts_with('#')).then_some((name, value, after))
}

/// The text up to the closing quote, and what follows that. Only double quotes have escapes.
fn quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            c if c == quote => return Some((value, chars.as_str())),
            '\\' if quote == '"' => match chars.next()? {
                'n' => value.push('\n'),
                'r' => value.push('\r'),
                '"' => value.push('"'),
                other => value.extend(['\\', other]),
            },
            c => value.push(c),
        }
    }
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_as_people_write_them() {
        for (line, value) in [
            ("A=1", "1"),
            ("  export A = two words  # note", "two words"),
            ("# note\n\nA=\nB=2", ""),
            ("A=pa$$w#rd=${B}", "pa$$w#rd=${B}"),
            ("A='a \\n # b' # note", "a \\n # b"),
            ("A=\"a\\n\\\"b\\\"\nc\"", "a\n\"b\"\nc"),
            ("A: https://x.test", "https://x.test"),
            ("A=1\nA=é", "é"),
        ] {
            assert_eq!(parse(line).unwrap()["A"], value, "{line}");
        }
    }

    #[test]
    fn a_bad_line_is_named_and_not_quoted() {
        for text in ["A=1\nhunter2\nB=2", "A=1\nB=\"hunter2", "A=1\nB='hunter2' x"] {
            let problem = parse(text).unwrap_err();
            assert!(problem.starts_with("line 2 ") && !problem.contains("hunter2"), "{problem}");
        }
    }

    #[test]
    fn fuzz_env_files() {
        crate::fuzz::run(&["# a\nexport A=1 # b\nB=\"é\\n\n\"\nC='x'\n"], |input| {
            let Ok(variables) = parse(&String::from_utf8_lossy(input)) else { return false };
            assert!(variables.keys().all(|name| !name.is_empty() && !name.contains(['=', '\n'])));
            true
        });
    }
}
