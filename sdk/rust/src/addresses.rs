//! The nodes that a client may call, and which of them it calls now.

use std::net::IpAddr;
use std::sync::atomic::{AtomicUsize, Ordering};

use reqwest::Url;

use crate::probe::Probe;
use crate::{Error, Result, transport};

const MAX_ADDRESSES: usize = 16;

#[derive(Debug)]
pub(crate) struct Addresses {
    all: Vec<Address>,
    /// Their URLs, with commas between.
    text: String,
    /// How often the client has moved to the next address. Modulo their number, it is the current
    /// index.
    moves: AtomicUsize,
}

#[derive(Debug)]
pub(crate) struct Address {
    pub(crate) http: reqwest::Client,
    base: Url,
    /// A loopback address is reached directly, whatever the proxy variables say.
    pub(crate) is_loopback: bool,
    pub(crate) probe: Probe,
}

/// The address that an attempt went to.
#[derive(Clone, Copy)]
pub(crate) struct Choice(usize);

impl Addresses {
    pub(crate) fn new(text: &str, root_certificates: Option<&[u8]>) -> Result<Self> {
        let urls = parse(text)?;
        let has_others = urls.len() > 1;
        let address = |base| {
            let is_loopback = is_loopback(&base);
            Ok(Address {
                http: transport::connect(&base, is_loopback, root_certificates, has_others)?,
                probe: Probe::default(),
                is_loopback,
                base,
            })
        };
        let all: Vec<_> = urls.into_iter().map(address).collect::<Result<_>>()?;
        let urls: Vec<_> = all.iter().map(Address::url).collect();
        Ok(Self {
            text: urls.join(","),
            all,
            moves: AtomicUsize::new(0),
        })
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn count(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn current(&self) -> (&Address, Choice) {
        let moves = self.moves.load(Ordering::Relaxed);
        (&self.all[moves % self.all.len()], Choice(moves))
    }

    /// Moves to the next address. Several calls that fail on the same choice move the client only
    /// once.
    pub(crate) fn move_on_from(&self, Choice(moves): Choice) {
        self.moves.fetch_max(moves + 1, Ordering::Relaxed);
    }
}

impl Address {
    /// With no slash at the end.
    pub(crate) fn url(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    /// This address with the path and the query of `target` added.
    pub(crate) fn locate(&self, target: &Url) -> Url {
        let (mut url, path) = (self.base.clone(), self.base.path());
        let prefix = path.strip_suffix('/').unwrap_or(path);
        url.set_path(&format!("{prefix}{}", target.path()));
        url.set_query(target.query());
        url
    }
}

fn is_loopback(server: &Url) -> bool {
    let host = server.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback(),
        Err(_) => host.trim_end_matches('.') == "localhost",
    }
}

// Errors never quote the text, because a key may have been pasted in its place.
fn parse(text: &str) -> Result<Vec<Url>> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.host_str().is_some_and(|host| !host.contains(','))
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
            && url.fragment().is_none()
    };
    let hint = match text.contains(',') {
        true => ", and each address needs its own http:// or https://",
        false => "",
    };
    let mut urls: Vec<Url> = Vec::new();
    for part in split(text) {
        let url = Url::parse(part).ok().filter(is_plain).ok_or_else(|| {
            Error::Configuration(format!(
                "the URL must look like https://host[:port], with no user or query{hint}: check FENCEPOST_URL"
            ))
        })?;
        let bare = url.as_str().trim_end_matches('/');
        if !(urls.iter()).any(|known| known.as_str().trim_end_matches('/') == bare) {
            urls.push(url);
        }
        if urls.len() > MAX_ADDRESSES {
            return Err(Error::Configuration(format!(
                "a client takes at most {MAX_ADDRESSES} addresses: check FENCEPOST_URL"
            )));
        }
    }
    Ok(urls)
}

/// Splits only where a scheme follows, because one URL may have a comma in its path.
fn split(text: &str) -> Vec<&str> {
    let is_separator = |letter: char| letter == ',' || letter.is_whitespace();
    let text = text.trim_matches(is_separator);
    let lower_case = text.to_ascii_lowercase();
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, _) in lower_case.match_indices("http") {
        let (before, rest) = lower_case.split_at(at);
        if before.ends_with(is_separator)
            && (rest.starts_with("http://") || rest.starts_with("https://"))
        {
            parts.push(text[start..at].trim_end_matches(is_separator));
            start = at;
        }
    }
    parts.push(&text[start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tidied(text: &str) -> Result<String> {
        Ok(Addresses::new(text, None)?.text)
    }

    #[test]
    fn lists_are_read_as_people_type_them() {
        for text in [
            "http://127.0.0.1:1,http://127.0.0.2:2/p",
            " http://127.0.0.1:1/ , HTTP://127.0.0.2:2/p/,\r\n",
            "http://127.0.0.1:1 http://127.0.0.2:2/p",
            "http://127.0.0.1:1\nhttp://127.0.0.2:2/p,,http://127.0.0.1:1/",
        ] {
            let expected = "http://127.0.0.1:1,http://127.0.0.2:2/p";
            assert_eq!(tidied(text).unwrap(), expected, "{text:?}");
        }
        assert_eq!(parse("http://localhost/a,b").unwrap().len(), 1);
    }

    #[test]
    fn a_bad_list_is_explained_but_not_echoed() {
        let many: Vec<_> = (1..=17)
            .map(|port| format!("http://secret:{port}"))
            .collect();
        for (text, words) in [
            ("http://a:1,secret:2", "its own http://"),
            ("http://a,secret", "its own http://"),
            ("secret:1,http://b:2", "its own http://"),
            (",", "must look like"),
            (&many.join(","), "at most 16"),
        ] {
            let message = tidied(text).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
            assert!(!message.contains("secret"), "{message}");
        }
    }

    #[test]
    fn loopback_is_known_in_each_of_its_forms() {
        for (host, expected) in [
            ("LOCALHOST", true),
            ("127.8.9.1", true),
            ("[::1]", true),
            ("[::ffff:127.0.0.1]", true),
            ("localhost.test", false),
            ("192.0.2.7", false),
        ] {
            let url = format!("http://{host}:1").parse().unwrap();
            assert_eq!(is_loopback(&url), expected, "{host}");
        }
    }

    #[test]
    fn calls_that_fail_together_move_the_client_once() {
        let addresses = Addresses::new("http://127.0.0.1:1,http://127.0.0.1:2", None).unwrap();
        let (_, first) = addresses.current();
        addresses.move_on_from(first);
        addresses.move_on_from(first);
        let (address, second) = addresses.current();
        assert_eq!(address.url(), "http://127.0.0.1:2");

        addresses.move_on_from(second);
        addresses.move_on_from(first);
        assert_eq!(addresses.current().0.url(), "http://127.0.0.1:1");
    }
}
