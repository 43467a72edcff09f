//! Turns file names, as shells and git give them, into paths that the server takes.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::work_tree::{Source, WorkTree, exists};
use super::{Failure, merge};

const MAX_STDIN_BYTES: u64 = 64 << 20;
const MAX_NAMES: usize = 1_000_000;

/// `-` stands for the names on stdin.
pub fn paths(arguments: Vec<OsString>) -> Result<Vec<String>, Failure> {
    let tree = WorkTree::find();
    let mut paths = Vec::new();
    for argument in arguments {
        if argument == "-" {
            let mut names = listed_in(&read_stdin()?).map_err(Failure::usage)?;
            merge::leave_out_merged_files(&mut names)?;
            for name in names {
                paths.push(tree.check(&as_path(&name), Source::Listed)?);
            }
            continue;
        }
        let name = unquoted(argument.clone().into_vec());
        // Only a name that git quoted, or that of an existing file, is taken literally. Any other
        // argument may be a pattern or several names, and is left unchanged so that it can be
        // refused.
        let path = match name != argument.as_bytes() || exists(&argument) {
            true => as_path(&name),
            false => argument.to_string_lossy().into_owned(),
        };
        paths.push(tree.check(&path, Source::Typed)?);
    }
    Ok(paths)
}

fn read_stdin() -> Result<Vec<u8>, Failure> {
    let mut input = Vec::new();
    let mut stdin = io::stdin().take(MAX_STDIN_BYTES + 1);
    if stdin.read_to_end(&mut input)? as u64 > MAX_STDIN_BYTES {
        return Err(Failure::usage("stdin holds more than 64 MiB of names"));
    }
    Ok(input)
}

/// Splits the input into file names. A line break, or a space at either end, may be part of a name
/// or may come from how the list was made. Both readings are returned, unless a file has exactly
/// that name.
fn listed_in(input: &[u8]) -> Result<BTreeSet<Vec<u8>>, &'static str> {
    let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
    // The NULs in UTF-16 would split each name into single letters, and the check would wrongly pass.
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, .., 0, b'\n', 0] | [0, _, 0, .., 0, b'\n'] =
        input
    {
        return Err("stdin is in UTF-16; send the names in UTF-8");
    }
    let is_file = |name: &[u8]| exists(OsStr::from_bytes(name));
    let is_line_break = |byte: &u8| b"\r\n".contains(byte);
    let mut names = BTreeSet::new();
    let has_nuls = input.contains(&0);
    for entry in input.split(|&byte| byte == 0) {
        if entry.iter().any(is_line_break) && is_file(entry) {
            names.insert(entry.to_vec());
            continue;
        }
        for line in entry.split(is_line_break) {
            let trimmed = line.trim_ascii();
            if trimmed.is_empty() {
                continue;
            }
            if trimmed != line || has_nuls {
                names.insert(line.to_vec());
            }
            if trimmed == line || !is_file(line) {
                names.insert(unquoted(trimmed.to_vec()));
            }
            if names.len() > MAX_NAMES {
                return Err("stdin holds more than a million names; check their folders");
            }
        }
    }
    Ok(names)
}

/// A lease's path cannot contain `*`, control characters or invalid UTF-8, but a lease can cover
/// the folder of such a file. Replacing those characters gives a valid path in the same folder.
fn as_path(name: &[u8]) -> String {
    let is_refused = |character: char| character == '*' || character.is_control();
    let path = String::from_utf8_lossy(name).replace(is_refused, "\u{fffd}");
    // The server treats a space at either end as a typo, and a leading `~`, `\` or drive letter as
    // an absolute path. Writing the name as `./name/` makes the server take it literally.
    let looks_absolute = path.starts_with(['~', '\\']) || path.get(1..3) == Some(":/");
    let is_relative = || path.starts_with('~') || exists(OsStr::from_bytes(name));
    match (path.trim() != path && !path.starts_with('/')) || (looks_absolute && is_relative()) {
        true => format!("./{path}/"),
        false => path,
    }
}

/// Without `-z`, git writes an unusual name as a C string: `"caf\303\251"`.
fn unquoted(name: Vec<u8>) -> Vec<u8> {
    match &name[..] {
        [b'"', inner @ .., b'"'] if inner.contains(&b'\\') => unescaped(inner).unwrap_or(name),
        _ => name,
    }
}

fn unescaped(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut name = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] => return Some(name),
            [
                b'\\',
                high @ b'0'..=b'3',
                middle @ b'0'..=b'7',
                low @ b'0'..=b'7',
                after @ ..,
            ] => (
                (high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'),
                after,
            ),
            [b'\\', letter, after @ ..] => {
                let index = b"abtnvfr\"\\".iter().position(|known| known == letter)?;
                (b"\x07\x08\t\n\x0b\x0c\r\"\\"[index], after)
            }
            [byte, after @ ..] => (*byte, after),
        };
        name.push(byte);
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths_in(input: &[u8]) -> Vec<String> {
        let names = listed_in(input).unwrap();
        names.iter().map(|name| as_path(name)).collect()
    }

    #[test]
    fn lines_and_nuls_give_the_same_paths() {
        let expected = [
            "a b",
            "./a b /",
            "café/\"x\"",
            "src/\u{fffd}.\u{fffd}\u{fffd}",
        ];
        let lines = b"a b \r\n\"caf\\303\\251/\\\"x\\\"\"\n\n\"src/*.\\t\\377\"\n";
        assert_eq!(paths_in(lines), expected);
        let nuls = b"a b \0caf\xc3\xa9/\"x\"\0src/*.\t\xff\0";
        assert_eq!(paths_in(nuls), expected);
    }
}
