//! Links between the manual's pages lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use super::page::{in_checkout, prose};

/// As GitHub makes them from headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        words
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let text = prose(page);
    let headings = text.lines().filter(|line| line.starts_with('#'));
    headings.map(anchor).collect()
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.to_owned(),
        file => page.with_file_name(file),
    };
    target.exists() && (anchor.is_empty() || anchors(&target).iter().any(|found| found == anchor))
}

#[test]
fn every_link_and_anchor_exists() {
    let docs = fs::read_dir(in_checkout("docs")).unwrap();
    let mut pages: Vec<PathBuf> = docs.map(|entry| entry.unwrap().path()).collect();
    pages.retain(|page| page.extension().is_some_and(|ending| ending == "md"));
    pages.extend(["README.md", "CHANGELOG.md"].map(in_checkout));

    let (mut links, mut broken) = (0, Vec::new());
    for page in &pages {
        for after in prose(page).split("](").skip(1) {
            let link = after.split(')').next().unwrap();
            links += 1;
            if !link.contains("://") && !leads_somewhere(page, link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(links > pages.len(), "only {links} links were found");
    assert!(broken.is_empty(), "{broken:#?}");
}
