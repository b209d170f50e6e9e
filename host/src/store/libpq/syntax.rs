//! The two forms of a connection string. No error quotes a value, which may be a password.

use percent_encoding::percent_decode_str;

use super::options::Options;

/// Reads a URL, or `keyword=value` pairs.
pub(super) fn parse(text: &str) -> Result<Options, String> {
    match text.strip_prefix("postgresql://").or_else(|| text.strip_prefix("postgres://")) {
        Some(rest) => parse_url(rest),
        None => parse_pairs(text),
    }
}

/// `[user[:password]@][host[:port],…][/dbname][?keyword=value&…]`
fn parse_url(mut rest: &str) -> Result<Options, String> {
    let mut options = Options::default();
    let mut set_unless_empty = |keyword, value: &str| match value {
        "" => Ok(()),
        _ => options.set(keyword, decode(value)?),
    };
    if let Some((login, after)) = rest.split_once('@').filter(|(login, _)| !login.contains('/')) {
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        set_unless_empty("user", user)?;
        set_unless_empty("password", password)?;
        rest = after;
    }
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (addresses, dbname) = place.split_once('/').unwrap_or((place, ""));
    // The rest of a password would otherwise be shown as a host or a database.
    if addresses.contains('@') || dbname.contains('@') && dbname.contains(['/', ':']) {
        return Err(MALFORMED_URL.into());
    }
    let addresses = addresses.split(',').map(split_address).collect::<Result<Vec<_>, _>>()?;
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses.into_iter().unzip();
    set_unless_empty("host", &hosts.join(","))?;
    set_unless_empty("port", &ports.join(","))?;
    set_unless_empty("dbname", dbname)?;

    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (keyword, value) = pair.split_once('=').ok_or(MALFORMED_URL)?;
        match (decode(keyword)?.as_str(), decode(value)?) {
            ("ssl", value) if value == "true" => options.set("sslmode", "require".into())?,
            (keyword, value) => options.set(keyword, value)?,
        }
    }
    Ok(options)
}

const MALFORMED_URL: &str = "the URL is malformed; write postgres://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, and percent-encode any `@`, `/` or `%` in the password";

fn split_address(address: &str) -> Result<(&str, &str), String> {
    let (host, port) = match address.strip_prefix('[') {
        Some(ipv6) => {
            let (host, after) = ipv6.split_once(']').ok_or(MALFORMED_URL)?;
            (host, after.strip_prefix(':').unwrap_or(after))
        }
        None => address.split_once(':').unwrap_or((address, "")),
    };
    if !port.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(MALFORMED_URL.into());
    }
    Ok((host, port))
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8().map_err(|_| MALFORMED_URL)?;
    Ok(decoded.into_owned())
}

fn parse_pairs(text: &str) -> Result<Options, String> {
    let mut options = Options::default();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (keyword, after) = rest
            .split_once('=')
            .ok_or("a word has no `=` after it; put a value that has spaces in single quotes")?;
        let (value, after) = split_value(after.trim_start())?;
        options.set(keyword.trim_end(), value)?;
        rest = after.trim_start();
    }
    Ok(options)
}

/// The value at the start of the text, and what follows it.
fn split_value(text: &str) -> Result<(String, &str), String> {
    let is_quoted = text.starts_with('\'');
    let mut value = String::new();
    let mut characters = text.chars();
    if is_quoted {
        characters.next();
    }
    loop {
        match characters.next() {
            Some('\\') => value.extend(characters.next()),
            Some('\'') if is_quoted => break,
            Some(space) if space.is_ascii_whitespace() && !is_quoted => break,
            Some(character) => value.push(character),
            None if is_quoted => return Err("a quoted value has no closing quote".into()),
            None => break,
        }
    }
    Ok((value, characters.as_str()))
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha20Rng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn show(text: &str) -> String {
        let options = parse(text).unwrap_or_else(|why| panic!("{text}: {why}"));
        let keywords = ["user", "password", "host", "port", "dbname", "sslmode"];
        keywords.map(|keyword| options.get(keyword).unwrap_or("-")).join("|")
    }

    #[test]
    fn both_forms_are_read_as_libpq_reads_them() {
        for (text, read) in [
            ("postgresql://", "-|-|-|-|-|-"),
            ("postgres://u:p%40+s@h:1/d%20b?ssl=true", "u|p@+s|h|1|d b|require"),
            ("postgres://u:p?#:w@[::1]:1,b/d", "u|p?#:w|::1,b|1,|d|-"),
            ("postgres://%2Fvar%2Frun/d", "-|-|/var/run|-|d|-"),
            ("postgres://a:1/d?host=/run&port=2&user=u@x", "u@x|-|/run|2|d|-"),
            (r"host = h  password='a \'b\\' dbname=a\ b user=''", r"-|a 'b\|h|-|a b|-"),
            ("requiressl=1 sslmode=", "-|-|-|-|-|require"),
            ("host=a\nhost=b\r\nport=1", "-|-|b|1|-|-"),
        ] {
            assert_eq!(show(text), read);
        }
    }

    #[test]
    fn an_error_names_the_option_and_never_the_password() {
        let error = |text| parse(text).err().unwrap();
        assert!(error("postgres://h/d?sslmod=require").contains("`sslmod`"));
        for text in [
            "postgres://u:hunter2/x@h/d",
            "postgres://u:1/hunter2@h/d",
            "postgres://u:a@hunter2@h/d",
            "password=a hunter2",
            "password=a hunter2 host=h",
            "password='hunter2",
        ] {
            assert!(!error(text).contains("hunter2"), "{text}");
        }
    }

    #[test]
    fn any_password_survives_either_form() {
        let mut random = ChaCha20Rng::seed_from_u64(1);
        let alphabet: Vec<char> = "a1 '\\=@:/?&%#,[]é\n".chars().collect();
        for _ in 0..2000 {
            let length = random.random_range(1..12);
            let password: String =
                (0..length).filter_map(|_| alphabet.choose(&mut random)).collect();
            let quoted = password.replace('\\', r"\\").replace('\'', r"\'");
            let encoded = percent_encoding::utf8_percent_encode(
                &password,
                percent_encoding::NON_ALPHANUMERIC,
            );
            for text in [format!("password='{quoted}' host=h"), format!("postgres://:{encoded}@h")]
            {
                assert_eq!(show(&text), format!("-|{password}|h|-|-|-"));
            }
            let _ = (parse(&password), parse(&format!("postgres://{password}")));
        }
    }

    #[test]
    fn fuzz_connection_strings() {
        let seeds = [
            "postgres://u:p%40@[::1]:1,b/d?ssl=true&port=2",
            r"host = h password='a \'b' dbname=a\ b",
        ];
        crate::fuzz::run(&seeds, |input| parse(&String::from_utf8_lossy(input)).is_ok());
    }
}
