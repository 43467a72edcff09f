//! Values that appear in many bodies.

use std::fmt;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use time::format_description::well_known::Rfc3339;
use time::{OffsetDateTime, UtcOffset};

/// A fencing token: higher than every earlier token of its resource, and below 2^53. It is sent as a decimal string.
/// Compare tokens as integers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(value_type = String, pattern = "^[0-9]{1,16}$"))]
pub struct FencingToken(pub i64);

impl fmt::Display for FencingToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for FencingToken {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for FencingToken {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let digits = String::deserialize(deserializer)?;
        digits.parse().map(Self).map_err(D::Error::custom)
    }
}

/// A moment on the database's clock, as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
pub struct Timestamp(pub OffsetDateTime);

/// Fixed width, so that timestamps also sort as text.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let utc = self.0.checked_to_offset(UtcOffset::UTC).ok_or(fmt::Error)?;
        let (hour, minute, second, micros) = utc.to_hms_micro();
        let date = utc.date();
        write!(f, "{date}T{hour:02}:{minute:02}:{second:02}.{micros:06}Z")
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let moment = OffsetDateTime::parse(&text, &Rfc3339).map_err(D::Error::custom)?;
        Ok(Self(moment))
    }
}

/// Any JSON value. It is kept as text, so that no number loses digits on the way.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(value_type = Value))]
pub struct JsonText(Box<RawValue>);

impl JsonText {
    /// Serializes a value. NaN and the infinities are errors, since JSON has no such numbers.
    pub fn of(value: &impl Serialize) -> serde_json::Result<Self> {
        let json = serde_json::value::to_raw_value(value)?;
        if json.get().contains("null") {
            super::finite::check(value)?;
        }
        Ok(Self(json))
    }

    /// Checks that `text` is JSON, and keeps it as it is.
    pub fn from_text(text: impl Into<String>) -> serde_json::Result<Self> {
        RawValue::from_string(text.into()).map(Self)
    }

    /// Deserializes the value.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.as_str())
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }
}

/// Declares an enum that is sent as one of a few words. `$word` is a `tt` because utoipa cannot read a `literal`.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$extra:meta])* $variant:ident = $word:tt,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$extra])* #[serde(rename = $word)] $variant,)+
            /// A word that a later server added.
            #[serde(other, skip_serializing)]
            Unknown,
        }

        impl $name {
            /// The word on the wire.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                    Self::Unknown => "unknown",
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

words! {
    /// What happened: the `status` of a reply.
    Status {
        Granted = "GRANTED",
        Renewed = "RENEWED",
        Released = "RELEASED",
        NotActive = "NOT_ACTIVE",
        Saved = "SAVED",
        Current = "CURRENT",
        Revoked = "REVOKED",
        Cleared = "CLEARED",
        Frozen = "FROZEN",
        Unfrozen = "UNFROZEN",
        Cancelled = "CANCELLED",
        Active = "ACTIVE",
        Expired = "EXPIRED",
        Available = "AVAILABLE",
        Busy = "BUSY",
        Denied = "DENIED",
        CapacityConflict = "CAPACITY_CONFLICT",
        RequestIdConflict = "REQUEST_ID_CONFLICT",
        Completed = "COMPLETED",
        Exhausted = "EXHAUSTED",
        Superseded = "SUPERSEDED",
        Stale = "STALE",
        InvalidRequest = "INVALID_REQUEST",
        Unauthorized = "UNAUTHORIZED",
        Forbidden = "FORBIDDEN",
        NotFound = "NOT_FOUND",
        MethodNotAllowed = "METHOD_NOT_ALLOWED",
        RequestTimeout = "REQUEST_TIMEOUT",
        TooLarge = "TOO_LARGE",
        RateLimited = "RATE_LIMITED",
        QuotaExceeded = "QUOTA_EXCEEDED",
        Unavailable = "UNAVAILABLE",
    }
}

words! {
    /// Whether a holder is alone, one of up to a capacity, or one of many readers.
    Mode {
        Exclusive = "exclusive",
        Semaphore = "semaphore",
        Shared = "shared",
    }
}

words! {
    /// How a lease ended.
    EndReason {
        Expired = "expired",
        Released = "released",
        Revoked = "revoked",
    }
}

words! {
    /// Why grants are paused.
    PauseCause {
        /// The database has restarted or moved, and the nodes have up to 5 seconds to check it.
        NewServer = "new_server",
        /// The database lacks commits that were acknowledged.
        LostCommits = "lost_commits",
        /// The database was promoted or restored, and the nodes cannot rule out lost commits.
        UnconfirmedHistory = "unconfirmed_history",
        /// The operator has run `admin recover` or `admin restore`.
        Operator = "operator",
    }
}

impl PauseCause {
    /// A clause for messages, written to follow "since".
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NewServer => "the database has restarted or moved, and is being checked",
            Self::LostCommits => "the database has lost commits, and may have forgotten a holder",
            Self::Operator => "the operator has restored the database",
            _ => "the database was promoted or restored, and may have forgotten a holder",
        }
    }
}

words! {
    /// Why a job is overdue, as far as its leases tell.
    OverdueCause {
        /// Its last lease was released with no outcome.
        NoCompletion = "no_completion",
        /// The resource is frozen.
        Frozen = "frozen",
        /// A lease is live.
        Running = "running",
        /// Its last lease was released as `failed`, or its last run has used all its attempts.
        Failed = "failed",
        /// Its last lease expired or was revoked.
        Lost = "lost",
        /// It was completed with no `run_id`, so callers that set `unless_completed` are refused.
        AlreadyCompleted = "already_completed",
        /// No lease has been granted since the last completion.
        NotStarted = "not_started",
    }
}

impl OverdueCause {
    /// A clause for messages, written to follow "because".
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoCompletion => {
                "its runs end but record no completion: use run --once-per, an SDK's once_per, \
                 or release with the outcome completed"
            }
            Self::Frozen => "it is frozen",
            Self::Running => "a run is still going on",
            Self::Failed => "its last run failed",
            Self::Lost => "its last run lost its lease",
            Self::AlreadyCompleted => {
                "it was completed with no run id, so --once skips every later run: \
                 give each run an id, as --once-per does"
            }
            _ => "no run has started",
        }
    }
}

words! {
    /// What became of the work, as its holder said on release.
    Outcome {
        Completed = "completed",
        Failed = "failed",
    }
}

words! {
    /// What a key may do. Each role includes the one before it.
    Role {
        Reader = "reader",
        Worker = "worker",
        Admin = "admin",
    }
}
