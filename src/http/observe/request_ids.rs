//! The ids that tie a request's log lines to its caller's. A malformed one is ignored, so that a
//! caller can put nothing else in the log.

use axum::http::HeaderMap;
use uuid::Builder;

const MAX_REQUEST_ID_BYTES: usize = 128;

/// The caller's `x-request-id`, or else a new one.
pub fn request_id(headers: &HeaderMap) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:/+=@|".contains(&byte);
    let sent = header(headers, "x-request-id")
        .filter(|id| (1..=MAX_REQUEST_ID_BYTES).contains(&id.len()) && id.bytes().all(is_plain));
    match sent {
        Some(id) => id.to_owned(),
        // The id is no secret, so a fast generator without a system call is enough.
        None => Builder::from_random_bytes(fastrand::u128(..).to_le_bytes())
            .into_uuid()
            .to_string(),
    }
}

/// The four parts of a W3C `traceparent`: version, trace id, parent id and flags. Versions after
/// `00` may add more, which is left out.
pub fn traceparent(headers: &HeaderMap) -> Option<&str> {
    let (known, rest) = header(headers, "traceparent")?.split_at_checked(55)?;
    let is_hex = |part: &str| (part.bytes()).all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let is_zero = |part: &str| part.bytes().all(|byte| byte == b'0');
    let parts = || known.split('-');
    let is_valid = parts().map(str::len).eq([2, 32, 16, 2])
        && parts().all(is_hex)
        && !parts().skip(1).take(2).any(is_zero)
        && !known.starts_with("ff")
        && (rest.is_empty() || (rest.starts_with('-') && !known.starts_with("00")));
    is_valid.then_some(known)
}

fn header<'a>(headers: &'a HeaderMap, name: &'static str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::{HeaderMap, request_id, traceparent};

    const TRACE: &str = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";

    fn headers(name: &'static str, value: &str) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(name, value.parse().unwrap());
        headers
    }

    #[test]
    fn only_a_well_formed_traceparent_is_kept() {
        let later = TRACE.replacen("00", "01", 1);
        for (sent, kept) in [
            (TRACE.to_owned(), Some(TRACE)),
            (format!("{later}-more"), Some(&later)),
            (format!("{TRACE}-more"), None),
            (TRACE.replacen("00", "ff", 1), None),
            (
                TRACE.replace("-0123456789abcdef-", "-0000000000000000-"),
                None,
            ),
            (TRACE.to_uppercase(), None),
            (TRACE.replace('-', " "), None),
            (TRACE[1..].to_owned(), None),
        ] {
            assert_eq!(traceparent(&headers("traceparent", &sent)), kept, "{sent}");
        }
    }

    #[test]
    fn a_request_id_that_is_long_or_not_plain_is_replaced() {
        let id = |sent: &str| request_id(&headers("x-request-id", sent));
        assert_eq!(id("web-1/4711"), "web-1/4711");
        for sent in ["", "two words", "\"quoted\"", "}: forged", &"x".repeat(129)] {
            assert!(id(sent).parse::<uuid::Uuid>().is_ok(), "{sent}");
        }
    }
}
