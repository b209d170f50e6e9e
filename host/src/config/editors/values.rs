//! Reads the loosely typed values of an editor's file.

use serde_json::Value;

/// The value at a path of keys with slashes between them. `null` counts as absent.
pub(super) fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('/').try_fold(value, |value, key| value.get(key)).filter(|found| !found.is_null())
}

pub(super) fn list<'a>(value: &'a Value, path: &str) -> Result<Option<&'a [Value]>, String> {
    let as_list = |found: &'a Value| found.as_array().ok_or_else(|| not_a(path, "a list"));
    Ok(at(value, path).map(as_list).transpose()?.map(Vec::as_slice))
}

/// A list of strings. Anything else is an error, since an exclusion must not be lost to a slip.
pub(super) fn names<'a>(value: &'a Value, path: &str) -> Result<Option<Vec<&'a str>>, String> {
    let as_name = |item: &'a Value| item.as_str().ok_or_else(|| not_a(path, "a list of names"));
    list(value, path)?.map(|items| items.iter().map(as_name).collect()).transpose()
}

/// The members of an object that are not `null`.
pub(super) fn members<'a>(
    value: &'a Value,
    path: &str,
) -> Result<Vec<(&'a String, &'a Value)>, String> {
    let Some(found) = at(value, path) else { return Ok(Vec::new()) };
    let object = found.as_object().ok_or_else(|| not_a(path, "an object"))?;
    Ok(object.iter().filter(|(_, member)| !member.is_null()).collect())
}

pub(super) fn flag(value: &Value, path: &str) -> Result<Option<bool>, String> {
    let as_flag = |found: &Value| found.as_bool().ok_or_else(|| not_a(path, "true or false"));
    at(value, path).map(as_flag).transpose()
}

/// A path as people write it.
pub(super) fn dotted(path: &str) -> String {
    path.replace('/', ".")
}

fn not_a(path: &str, kind: &str) -> String {
    format!("`{}` is not {kind}", dotted(path))
}
