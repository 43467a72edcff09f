//! A resource's `version` is opaque, so it is judged by when it changes.

use std::collections::HashMap;

use serde_json::Value;

/// What the model says of a resource at one moment.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub grants: usize,
    /// The live leases, each with its metadata.
    pub holders: Vec<(usize, Option<u8>)>,
    pub frozen: Value,
}

#[derive(Default)]
pub struct Versions(HashMap<String, Vec<(State, String)>>);

impl Versions {
    /// A clock that steps back can undo an expiry that only snapshots have shown, and so bring an
    /// old version back.
    pub fn forget_all_but_the_latest(&mut self) {
        for seen in self.0.values_mut() {
            seen.drain(..seen.len() - 1);
        }
    }

    /// Call it after every step, so that no change is missed. A completion ends a lease, so the
    /// state shows it.
    pub fn check(&mut self, status: &Value, state: State) -> Result<(), String> {
        // Such a name is forgotten with its last rule, and its versions then start again.
        if state.grants == 0 {
            return Ok(());
        }
        let name = status["resource"].as_str().unwrap();
        let version = status["version"].as_str().ok_or("no version")?;
        let seen = self.0.entry(name.to_owned()).or_default();
        if let Some((_, before)) = seen
            .last()
            .filter(|last| last.0 == state && last.1 != version)
        {
            return Err(format!(
                "the version of {name} went from {before} to {version} with no change to {state:?}"
            ));
        }
        if let Some((other, _)) = seen
            .iter()
            .find(|other| other.0 != state && other.1 == version)
        {
            return Err(format!(
                "{name} had the version {version} both with {other:?} and with {state:?}"
            ));
        }
        seen.push((state, version.to_owned()));
        Ok(())
    }
}
