//! The paths that leases name, and when two leases conflict.

use super::operations::{Mode, Scope};

/// In the form in which the service returns it.
pub type Path = &'static str;

/// Some only look related: by a prefix, by sorting between a folder and its files, by a wildcard of
/// SQL's, or by letter case.
#[rustfmt::skip]
pub const ALL: [Path; 10] = [
    ".", "src", "src/a.rs", "src/café", "src/café/b.rs", "src/café.rs", "src2", "src.md", "s_c", "SRC/a.rs",
];

/// One of the ways in which people write this path.
pub fn spelling(path: Path, choice: usize) -> String {
    match choice % 6 {
        0 => format!("./{path}"),
        1 => format!("{}/", path.replace('/', "//")),
        2 => format!("{path}/**"),
        3 => path.replace('/', "\\"),
        4 => path.replace('é', "e\u{301}"),
        _ => path.to_owned(),
    }
}

fn is_at_or_above(upper: Path, lower: Path) -> bool {
    let segments = |path: Path| {
        path.split('/')
            .filter(|segment| *segment != ".")
            .collect::<Vec<_>>()
    };
    segments(lower).starts_with(&segments(upper))
}

impl Scope {
    pub fn is_shared_or_has_paths(&self) -> bool {
        self.mode == Mode::Shared || self.paths.is_some()
    }

    pub fn is_whole_and_exclusive(&self) -> bool {
        self.mode == Mode::Exclusive && self.covers(".")
    }

    pub fn can_complete(&self) -> bool {
        !self.is_shared_or_has_paths() || self.is_whole_and_exclusive()
    }

    pub fn covers(&self, path: Path) -> bool {
        self.extent().iter().any(|own| is_at_or_above(own, path))
    }

    pub fn overlaps(&self, path: Path) -> bool {
        self.covers(path) || self.extent().iter().any(|own| is_at_or_above(path, own))
    }

    pub fn conflicts_with(&self, other: &Self) -> bool {
        let both_shared = self.mode == Mode::Shared && other.mode == Mode::Shared;
        !both_shared && other.extent().iter().any(|path| self.overlaps(path))
    }

    fn extent(&self) -> &[Path] {
        self.paths.as_deref().unwrap_or(&["."])
    }
}
