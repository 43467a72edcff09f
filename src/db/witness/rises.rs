//! Remembers rises: TTLs that were longer than any that their name or project had before. If the commit that
//! recorded a rise is lost, the node reports the rise again, so that the pause in grants is long enough.

use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;
use uuid::Uuid;

const MAX_NAMES: usize = 10_000;
/// After this time, the leases that relied on a rise have expired, and a lower rise may replace it.
const RISE_LIFETIME: Duration = Duration::from_secs(48 * 3_600);

/// A project and a name. `None` is for the project's own longest TTL, and the empty name stands for all
/// of its names.
type Subject = (Uuid, Option<String>);

#[derive(Default)]
pub struct Rises {
    of_names: HashMap<Subject, Rise>,
    of_projects: HashMap<Subject, Rise>,
}

#[derive(Clone, Copy)]
struct Rise {
    seconds: u32,
    /// The mark of the last group that relied on this rise.
    mark: i64,
    used_at: Duration,
}

/// As `restore_rises` in the SQL reads it.
#[derive(Debug, PartialEq, Serialize)]
pub struct Remembered {
    project_id: Uuid,
    resource: Option<String>,
    seconds: u32,
    mark: i64,
}

impl Rises {
    /// Takes what `report_rise` in the SQL wrote: JSON arrays, one after the other.
    pub fn add(&mut self, reported: &str, mark: i64, now: Duration) -> serde_json::Result<()> {
        for entry in serde_json::Deserializer::from_str(reported).into_iter() {
            let (project_id, name, seconds): (Uuid, Option<String>, u32) = entry?;
            let rise = Rise {
                seconds,
                mark,
                used_at: now,
            };
            match name {
                Some(_) => merge(&mut self.of_names, (project_id, name), rise),
                None => merge(&mut self.of_projects, (project_id, None), rise),
            }
        }
        if self.of_names.len() > MAX_NAMES {
            // Keep one entry for each project. A pause may then be longer than needed, but never too short.
            for ((project_id, _), rise) in self.of_names.drain() {
                let all_names = (project_id, Some(String::new()));
                merge(&mut self.of_projects, all_names, rise);
            }
        }
        Ok(())
    }

    pub fn remembered(&self) -> Vec<Remembered> {
        let remembered = |((project_id, name), rise): (&Subject, &Rise)| Remembered {
            project_id: *project_id,
            resource: name.clone(),
            seconds: rise.seconds,
            mark: rise.mark,
        };
        let all = self.of_names.iter().chain(&self.of_projects);
        all.map(remembered).collect()
    }
}

fn merge(rises: &mut HashMap<Subject, Rise>, subject: Subject, new: Rise) {
    let known = rises.entry(subject).or_insert(new);
    if new.used_at > known.used_at + RISE_LIFETIME {
        known.seconds = 0;
    }
    known.seconds = known.seconds.max(new.seconds);
    known.mark = known.mark.max(new.mark);
    known.used_at = known.used_at.max(new.used_at);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(rises: &mut Rises, name: &str, seconds: usize, mark: i64, now: Duration) {
        let reported = serde_json::json!([Uuid::nil(), name, seconds]).to_string();
        rises.add(&reported, mark, now).unwrap();
    }

    fn only(resource: &str, seconds: u32, mark: i64) -> [Remembered; 1] {
        [Remembered {
            project_id: Uuid::nil(),
            resource: Some(resource.to_owned()),
            seconds,
            mark,
        }]
    }

    #[test]
    fn a_lower_rise_replaces_a_higher_only_when_its_holders_have_run_out() {
        let mut rises = Rises::default();
        add(&mut rises, "job", 600, 1, Duration::ZERO);
        add(&mut rises, "job", 30, 2, Duration::ZERO);
        assert_eq!(rises.remembered(), only("job", 600, 2));
        add(&mut rises, "job", 30, 3, 2 * RISE_LIFETIME);
        assert_eq!(rises.remembered(), only("job", 30, 3));
    }

    #[test]
    fn too_many_names_become_one_entry_with_the_longest() {
        let mut rises = Rises::default();
        for number in 0..=MAX_NAMES {
            add(
                &mut rises,
                &number.to_string(),
                number % 900,
                7,
                Duration::ZERO,
            );
        }
        assert_eq!(rises.remembered(), only("", 899, 7));
    }
}
