//! The project's own parsers, called directly.

use fencepost::db::DatabaseUrl;
use fencepost::domain::api_key::PlainKey;
use fencepost::domain::fields::{Field, Fields, Kind};
use fencepost::domain::paths::normalize_all;
use fencepost::domain::{duration, wire};
use fencepost::ops::{self, Operation};
use proptest::sample::select;
use serde_json::{Value, json};
use uuid::Uuid;

use super::inputs::{changes, damage, json_text, text};
use super::{Outcomes, fuzz};

fn fuzz_request<T: Operation>(valid: Value) {
    let names: Vec<_> = T::FIELDS.iter().map(|field| field.name).collect();
    let outcomes = Outcomes::default();
    fuzz((changes(), damage(1)), |(changes, damage)| {
        let body = damage.to_bytes(&changes.body(&valid, &names));
        outcomes.check(Fields::from_json(&body).and_then(|fields| fields.parse::<T>()?.checked()));
    });
}

#[test]
fn a_request_is_read_or_refused_by_a_fields_name() {
    let (id, cursor) = (
        Uuid::nil(),
        |position| json!({"cursor": hex::encode(position)}),
    );
    fuzz_request::<wire::AcquireRequest>(json!({"resource": "job"}));
    fuzz_request::<wire::AcquireRequest>(
        json!({"resource": "tree", "mode": "shared", "paths": ["src/**"]}),
    );
    fuzz_request::<wire::AcquireRequest>(json!({"resource": "job", "run_id": "monday"}));
    fuzz_request::<wire::BatchRequest>(json!({"resources": ["a", "b"]}));
    fuzz_request::<wire::RenewRequest>(json!({"lease_id": id}));
    fuzz_request::<wire::RenewManyRequest>(json!({"lease_ids": [id, Uuid::max()]}));
    fuzz_request::<wire::ReleaseManyRequest>(json!({"lease_ids": [id, Uuid::max()]}));
    fuzz_request::<wire::ReleaseRequest>(json!({"lease_id": id, "outcome": "failed"}));
    fuzz_request::<wire::CheckpointRequest>(json!({"lease_id": id, "data": 1}));
    fuzz_request::<wire::RevokeRequest>(json!({"lease_id": id}));
    fuzz_request::<wire::ListLeasesRequest>(cursor("0:job"));
    fuzz_request::<wire::WaitRequest>(json!({"resource": "job"}));
    fuzz_request::<wire::VerifyRequest>(json!({"resource": "job", "fencing_token": "7"}));
    fuzz_request::<wire::PolicyRequest>(json!({"resource": "job"}));
    fuzz_request::<wire::PolicyUpdate>(json!({"resource": "job", "expect_every_seconds": null}));
    fuzz_request::<wire::ConflictsRequest>(json!({"resource": "tree", "paths": ["src"]}));
    fuzz_request::<wire::StatusRequest>(json!({"resource": "job", "run_id": "monday"}));
    fuzz_request::<wire::ClearRequest>(json!({"resource": "job", "run_id": "monday"}));
    fuzz_request::<ops::MetricsRequest>(json!({"prefix": "jobs/"}));
    fuzz_request::<wire::HistoryRequest>(json!({"resource": "job", "cursor": "37"}));
    fuzz_request::<wire::ListResourcesRequest>(cursor("job"));
    fuzz_request::<wire::KeyRequest>(json!({"expires_at": "2100-01-31T12:00:00+01:00"}));
    fuzz_request::<wire::RotateRequest>(json!({"key_id": id}));
    fuzz_request::<wire::ListKeysRequest>(cursor(&id.to_string()));
}

#[test]
fn a_path_is_refused_or_has_one_plain_form() {
    let paths = select(vec!["src/café/a.rs", "./docs//guide/**", "src\\lib\\", "."]);
    let normal_form = |path: String| normalize_all("paths", &[path]).map(|mut all| all.remove(0));
    let outcomes = Outcomes::default();
    fuzz((paths, damage(2)), |(path, damage)| {
        let Some(normal) = outcomes.check(normal_form(damage.to_text(path))) else {
            return;
        };
        let is_a_name =
            |segment: &str| !["", ".", ".."].contains(&segment) && !segment.contains(['*', '\\']);
        assert!(
            normal == "." || normal.split('/').all(is_a_name),
            "{normal:?}"
        );
        let respelled = format!("./{}/", normal.replace('/', "\\").replace('é', "e\u{301}"));
        assert_eq!(normal_form(respelled).unwrap(), normal);
    });
}

#[test]
fn canonical_json_keeps_the_value_and_is_its_own_canonical_form() {
    let canonical = |text: &str| {
        Fields::from_json(format!(r#"{{"data": {text}}}"#).as_bytes())?
            .read::<wire::JsonText>(
                &Field::new(Kind::Json {
                    max_bytes: usize::MAX,
                })
                .named("data")
                .required(),
            )
            .map(|json| json.as_str().to_owned())
    };
    let outcomes = Outcomes::default();
    fuzz(json_text(), |sent| {
        let stored = outcomes.check(canonical(&sent));
        if let Ok(value) = sent.parse::<Value>() {
            assert_eq!(stored.as_ref().unwrap().parse::<Value>().unwrap(), value);
        }
        if let Some(stored) = stored {
            assert_eq!(canonical(&stored).unwrap(), stored);
        }
    });
}

#[test]
fn an_idempotency_key_in_quotes_is_the_request_id() {
    let outcomes = Outcomes::default();
    fuzz(text(), |id| {
        let read = |body: Value, header: Option<String>| {
            let mut fields = Fields::from_json(body.to_string().as_bytes())?;
            header.map_or(Ok(()), |header| fields.add_idempotency_key(&header))?;
            let request: wire::AcquireRequest = fields.parse()?;
            Ok(request.request_id.unwrap())
        };
        let by_header = read(json!({"resource": "job"}), Some(format!("\"{id}\"")));
        let by_field = read(json!({"resource": "job", "request_id": id}), None);
        assert_eq!(outcomes.check(by_header), outcomes.check(by_field));
    });
}

#[test]
fn a_key_has_one_spelling_but_for_letter_case() {
    let key = format!("fp_{}_{}", "0a".repeat(16), "b1".repeat(32));
    let outcomes = Outcomes::default();
    fuzz(damage(2), |damage| {
        let sent = damage.to_text(&key);
        if let Some(parsed) = outcomes.note(PlainKey::parse(&sent)) {
            assert_eq!(parsed.reveal(), sent.to_lowercase());
        }
    });
}

#[test]
fn a_wrong_database_url_is_refused_without_its_password() {
    let urls = select(vec![
        "postgres://app:hunter2@a.invalid:5432,[::1]:5433/leases?sslmode=require",
        "postgresql://app@/leases?host=/tmp&port=5432&password=hunter2",
    ]);
    let outcomes = Outcomes::default();
    fuzz((urls, damage(3)), |(url, damage)| {
        let parsed = damage.to_text(url).parse::<DatabaseUrl>();
        let message = parsed.as_ref().err().map(ToString::to_string);
        assert!(!message.unwrap_or_default().contains("hunter2"));
        outcomes.note(parsed.ok());
    });
}

#[test]
fn a_length_of_time_is_refused_or_has_one_plain_form() {
    let spans = select(vec!["90", "90s", "15m", "1h30m", "3650 days", "1.5h"]);
    let outcomes = Outcomes::default();
    fuzz((spans, damage(2)), |(span, damage)| {
        if let Some(seconds) = outcomes.note(duration::whole_seconds(&damage.to_text(span)).ok()) {
            assert_eq!(
                duration::whole_seconds(&duration::format(seconds)),
                Ok(seconds)
            );
        }
    });
}
