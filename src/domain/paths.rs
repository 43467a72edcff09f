//! Normalizes the paths that a lease covers, so that two spellings of a path compare as equal.

use unicode_normalization::UnicodeNormalization;

use super::{Error, Result};

pub const MAX_PATHS: usize = 100;
pub const MAX_PATHS_BYTES: usize = 16 * 1024;
pub const WHOLE_TREE: &str = ".";
const SHOWN_CHARS: usize = 200;

/// Keeps the order and drops repeats. `field` is the list's name in error messages.
pub fn normalize_all(field: &str, sent: &[String]) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for path in sent {
        let normal = normalize(path).map_err(|fault| {
            let shown: String = path.chars().take(SHOWN_CHARS).collect();
            Error::invalid(field, format!("{field} has {shown:?}, which {fault}"))
        })?;
        if !paths.contains(&normal) {
            paths.push(normal);
        }
    }
    let bytes: usize = paths.iter().map(String::len).sum();
    if bytes > MAX_PATHS_BYTES {
        let message = format!(
            "{field} has {bytes} bytes in all; the limit is {MAX_PATHS_BYTES}, so name their folders"
        );
        return Err(Error::invalid(field, message));
    }
    Ok(paths)
}

/// Refuses a path that could be granted but would protect nothing, such as a pattern or an absolute path.
pub fn normalize(sent: &str) -> std::result::Result<String, &'static str> {
    let path = sent.nfc().collect::<String>().replace('\\', "/");
    if path.trim().is_empty() {
        return Err("is blank; the whole tree is \".\"");
    }
    if path.chars().any(char::is_control) {
        return Err("contains a control character, such as a line end");
    }
    if path.trim() != path {
        return Err(
            "begins or ends with a space; if the name really does, put ./ before it and / after it",
        );
    }
    if let [b'/', ..] | [b'~', b'/', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'/', ..] =
        path.as_bytes()
    {
        return Err("is absolute; give it from the root of the tree, such as src/main.rs");
    }
    let mut segments: Vec<&str> = path
        .split('/')
        .filter(|segment| !matches!(*segment, "" | "."))
        .collect();
    segments.pop_if(|last| *last == "**");
    if segments.contains(&"..") {
        return Err("has a .. segment; give it from the root of the tree");
    }
    if segments.iter().any(|segment| segment.contains('*')) {
        return Err("has a *; patterns are not matched, so name the files or their folder");
    }
    Ok(match segments.is_empty() {
        true => WHOLE_TREE.to_owned(),
        false => segments.join("/"),
    })
}
