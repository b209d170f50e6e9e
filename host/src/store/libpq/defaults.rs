//! What a connection string leaves out: from the service file, the `PG*` variables and the
//! password file, in libpq's order.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::options::{Options, USED};
use crate::text;

/// Adds the service's options, and then the variables'.
pub(super) fn fill(options: &mut Options) -> Result<(), String> {
    let mut variables = Options::default();
    for (keyword, name) in USED.iter().filter(|(_, name)| !name.is_empty()) {
        if let Ok(value) = std::env::var(name) {
            variables.set(keyword, value)?;
        }
    }
    if let Some(service) = options.get("service").or(variables.get("service")) {
        options.fill_from(find_service(service)?);
    }
    options.fill_from(variables);
    Ok(())
}

/// A file in the user's home folder, if it is there.
pub(super) fn in_home(name: &str) -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join(name)).filter(|path| path.is_file())
}

fn find_service(name: &str) -> Result<Options, String> {
    let own = std::env::var_os("PGSERVICEFILE").map(PathBuf::from);
    let own = own.or_else(|| in_home(".pg_service.conf"));
    let system_folder = std::env::var_os("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common".into());
    let shared = Some(Path::new(&system_folder).join("pg_service.conf")).filter(|it| it.is_file());
    for path in own.into_iter().chain(shared) {
        let found = read_service(&text::read_file(&path)?, name);
        if let Some(options) = found.map_err(|why| format!("{}: {why}", path.display()))? {
            return Ok(options);
        }
    }
    Err(format!("`service`: no service file defines `{name}`; set PGSERVICEFILE to one that does"))
}

fn read_service(file: &str, name: &str) -> Result<Option<Options>, String> {
    let heading = format!("[{name}]");
    let mut lines = file.lines().map(str::trim);
    if !lines.any(|line| line.starts_with(&heading)) {
        return Ok(None);
    }
    let mut options = Options::default();
    let section = lines.take_while(|line| !line.starts_with('['));
    for line in section.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (keyword, value) = line.split_once('=').ok_or("a line is not NAME=VALUE")?;
        let mut one = Options::default();
        one.set(keyword.trim_end(), value.trim_start().to_owned())?;
        options.fill_from(one);
    }
    Ok(Some(options))
}

/// The password file's, for a host, port, database and user. It is read for each connection, since
/// passwords are rotated.
pub(super) fn stored_password(file: &Path, wanted: [&str; 4]) -> Option<String> {
    if file.metadata().ok()?.permissions().mode() & 0o077 != 0 {
        tracing::warn!("{} is ignored, since others can read it; chmod it to 600", file.display());
        return None;
    }
    let text = text::read_file(file).inspect_err(|why| tracing::warn!("{why}"));
    find_password(&text.ok()?, wanted)
}

fn find_password(file: &str, wanted: [&str; 4]) -> Option<String> {
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let mut fields = split_fields(line).into_iter();
        let mut matches = |value| fields.next().is_some_and(|field| field == "*" || field == value);
        wanted.into_iter().all(&mut matches).then(|| fields.next())?
    })
}

fn split_fields(line: &str) -> Vec<String> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.push(characters.next().unwrap_or('\\')),
            ':' => fields.push(std::mem::take(&mut field)),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        let file = "# h:1:d:u:no\nh:2:d:u:no\r\n\\:\\:1:*:d:u:a\\:b\\\\\r\n*:*:*:u:any\n";
        assert_eq!(find_password(file, ["::1", "1", "d", "u"]).unwrap(), r"a:b\");
        assert_eq!(find_password(file, ["h", "1", "d", "u"]).unwrap(), "any");
        assert_eq!(find_password(file, ["h", "1", "d", "other"]), None);
    }

    #[test]
    fn a_service_is_its_own_section() {
        let file = "[a]\nhost=a\n[b]\n# note\nport=1\nport=2\n[c]\nhost=c";
        let service = read_service(file, "b").unwrap().unwrap();
        assert_eq!((service.get("host"), service.get("port")), (None, Some("1")));
        assert!(read_service(file, "d").unwrap().is_none());
    }

    #[test]
    fn fuzz_password_files() {
        crate::fuzz::run(&["# a\r\n\\:\\:1:*:d:u:a\\:b\n"], |input| {
            find_password(&String::from_utf8_lossy(input), ["::1", "1", "d", "u"]).is_some()
        });
    }
}
