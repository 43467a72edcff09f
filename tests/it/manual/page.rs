//! Reads the manual. `<!-- test: NAME -->` on the line before a code block names it.

use std::fs;
use std::path::{Path, PathBuf};

pub struct Block {
    pub name: Option<String>,
    pub language: String,
    pub text: String,
}

pub fn in_checkout(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(in_checkout(path)).unwrap()
}

pub fn blocks(page: &str) -> Vec<Block> {
    let text = read(page);
    let pieces: Vec<_> = text.split("\n```").collect();
    let block = |[before, code]: &[&str; 2]| {
        let (language, text) = code.split_once('\n').unwrap();
        let marker = before.lines().last().unwrap_or_default();
        let name = marker.strip_prefix("<!-- test: ");
        Block {
            name: name.map(|name| name.trim_end_matches(" -->").to_owned()),
            language: language.to_owned(),
            text: format!("{text}\n"),
        }
    };
    pieces.as_chunks().0.iter().map(block).collect()
}

pub fn example(page: &str, name: &str) -> String {
    let mut blocks = blocks(page).into_iter();
    let found = blocks.find(|block| block.name.as_deref() == Some(name));
    found.unwrap_or_else(|| panic!("no {name} in {page}")).text
}

/// A page without its code blocks.
pub fn prose(page: impl AsRef<Path>) -> String {
    read(page).split("\n```").step_by(2).collect()
}
