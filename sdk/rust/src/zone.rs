//! This host's time zone. Every Fencepost client reads it by the same rules, so that all make the
//! same run ids.

use std::{env, fs};

use jiff::tz::TimeZone;

use crate::{Error, Result};

const SYSTEM_ZONE: &str = "/etc/localtime";

pub(crate) fn local() -> Result<TimeZone> {
    let (zone, source) = match env::var_os("TZ") {
        Some(text) => (
            text.to_str().and_then(read),
            format!("TZ is {text:?}, which"),
        ),
        // Many containers have no zone file, and use UTC. Windows stores its zone elsewhere.
        None if fs::symlink_metadata(SYSTEM_ZONE).is_err() => {
            return Ok(TimeZone::try_system().unwrap_or(TimeZone::UTC));
        }
        None => (read(SYSTEM_ZONE), SYSTEM_ZONE.to_owned()),
    };
    zone.ok_or_else(|| {
        Error::Configuration(format!(
            "cannot tell the local time: {source} is not a time zone that can be read here; \
             set TZ to a name such as Europe/London, and install tzdata"
        ))
    })
}

pub(crate) fn read(text: &str) -> Option<TimeZone> {
    let text = text.strip_prefix(':').unwrap_or(text);
    if !text.starts_with('/') {
        return named(text);
    }
    let from_file = (fs::read(text).ok()).and_then(|data| TimeZone::tzif(text, &data).ok());
    // An image without tzdata may still have the link.
    from_file.or_else(|| {
        named(
            fs::read_link(text)
                .ok()?
                .to_str()?
                .rsplit_once("zoneinfo/")?
                .1,
        )
    })
}

fn named(name: &str) -> Option<TimeZone> {
    if let "" | "UTC" | "GMT" | "ETC/UTC" | "ETC/GMT" = name.to_ascii_uppercase().as_str() {
        return Some(TimeZone::UTC);
    }
    // A fixed POSIX offset, such as JST-9. Daylight saving rules are refused, since not every SDK
    // can apply them.
    if let Some(offset) = (TimeZone::posix(name).ok()).filter(|_| !name.contains(',')) {
        return Some(offset);
    }
    // Require the exact letter case, as the C library does, so that the zone is the one that cron
    // uses.
    (TimeZone::get(name).ok()).filter(|zone| zone.iana_name() == Some(name))
}
