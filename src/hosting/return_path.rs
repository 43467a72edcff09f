//! The page that someone asked for before they had signed in.

use serde::Deserialize;

/// The path must fit in a cookie after it is hex-encoded.
const MAX_BYTES: usize = 1_900;

/// A path within the console, so that signing in cannot lead to another site.
#[derive(Clone, Debug, Deserialize)]
pub struct ReturnPath(String);

impl ReturnPath {
    pub fn parse(text: &str) -> Option<Self> {
        let is_plain = text
            .bytes()
            .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let path = text.split('?').next()?;
        let is_within = path.starts_with("/console/") && !path.contains(['.', '%']);
        (is_plain && is_within && text.len() <= MAX_BYTES).then(|| Self(text.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::ReturnPath;

    #[test]
    fn only_a_page_of_the_console_is_returned_to() {
        assert!(ReturnPath::parse("/console/projects/1/resource?resource=a.b%20c").is_some());
        for text in [
            "//other.example",
            "https://other.example/console/",
            "/console/..//other.example",
            "/console/%2e%2e/v1",
            "/console/\r\nx",
        ] {
            assert!(ReturnPath::parse(text).is_none(), "{text}");
        }
    }
}
