//! A checked request, with all that the node adds to it.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::rates::Bucket;
use crate::db::{self, Lane, Priority, Target, Tenant};
use crate::domain::Result;
use crate::domain::caller::Caller;
use crate::domain::fields::Value;
use crate::domain::names::{ResourceTag, refuse_pattern};
use crate::ops::{Operation, Scope, Waiting, Work};

/// A request that its caller's role and prefix allow.
pub struct Checked<Op> {
    pub(super) request: Op,
    pub(super) call: Call,
}

/// The part of a [`Checked`] request that has the same type for all operations.
pub struct Call {
    pub work: Work,
    pub lane: Lane,
    pub bucket: Bucket,
    /// How many units the project must have left.
    pub units: u32,
    pub shows_spending: bool,
    /// How the call waits, and for which resource.
    pub waiting: Option<(Waiting, String)>,
    pub arguments: db::Call,
}

impl<Op: Operation> Checked<Op> {
    /// `input` is the result of parsing the request. The role is checked first, so a caller without the
    /// role sees no parse error.
    pub fn new(caller: &Caller, input: Result<Op>) -> Result<Self> {
        let request = caller.must_have(Op::ROLE).and(input)?.checked()?;
        let mut call = Call::bare(caller, Op::FUNCTION, Op::WORK);
        call.lane.is_grouped &= !request.is_slow();
        call.lane.takes_follower = Op::FREES_SLOT;
        call.units = request.units();
        call.shows_spending = Op::SHOWS_SPENDING;
        call.arguments.fingerprint = request.fingerprint();
        let values = request.named_values().chain(request.added_argument());
        call.arguments.request = Arc::new(values.collect());
        call.apply_scope(caller, request.scope(), request.waiting())?;
        if let Some((own, revoked)) = caller.key_id.zip(request.revoked_key()) {
            call.bucket = Bucket::Revocations(own, own == revoked);
        }
        Ok(Self { request, call })
    }

    /// Limits a page to this size, for a front end whose reply is larger than the page that it contains.
    pub fn with_page_bytes(mut self, bytes: u32) -> Self {
        if Op::WORK == Work::List {
            self.call
                .add_arguments([("page_bytes", Value::Integer(bytes))]);
        }
        self
    }

    /// Has the database refuse the call if what its confirmation page showed no longer has this digest.
    pub fn with_shown(mut self, digest: &str) -> Self {
        self.call
            .add_arguments([("shown", Value::Text(digest.to_owned()))]);
        self
    }

    /// The id that the lease gets if this call grants one. A front end uses it to find a grant whose
    /// reply never reached the caller.
    pub fn new_lease_id(&self) -> Option<Uuid> {
        self.call.arguments.new_lease_ids.as_ref()?.first().copied()
    }

    pub fn has_request_id(&self) -> bool {
        self.call.arguments.fingerprint.is_some()
    }

    pub fn waits(&self) -> bool {
        self.call.waiting.is_some()
    }
}

impl Call {
    /// A call of a function that takes no request.
    pub fn bare(caller: &Caller, operation: &'static str, work: Work) -> Self {
        Self {
            work,
            lane: Lane {
                tenant: Tenant::Project(caller.project_id),
                priority: priority(work),
                targets: Vec::from_iter((work == Work::List).then_some(Target::List)),
                is_grouped: matches!(work, Work::Holder | Work::Short),
                takes_follower: false,
            },
            bucket: Bucket::of(work),
            units: 0,
            shows_spending: false,
            waiting: None,
            arguments: db::Call {
                operation,
                project_id: caller.project_id,
                key_id: caller.key_id,
                key_family: caller.key_family,
                account_id: caller.account_id,
                ..db::Call::default()
            },
        }
    }

    pub fn add_arguments(&mut self, values: impl IntoIterator<Item = (&'static str, Value)>) {
        Arc::make_mut(&mut self.arguments.request).extend(values);
    }

    pub fn request_bytes(&self) -> usize {
        let values = self.arguments.request.iter();
        values.map(|(_, value)| value.bytes()).sum()
    }

    pub fn request_id(&self) -> Option<&str> {
        self.arguments.request.iter().find_map(|field| match field {
            ("request_id", Value::Text(id)) => Some(id.as_str()),
            _ => None,
        })
    }

    /// The resource and the `request_id` by which the call may have a place in a queue.
    pub fn place(&self) -> Option<(&str, &str)> {
        match &self.waiting {
            Some((Waiting::InQueue(_), resource)) => Some((resource, self.request_id()?)),
            _ => None,
        }
    }

    /// The arguments for one attempt of a waiting call. An attempt with no time left is the last.
    pub fn attempt(&self, seat_id: Uuid, time_left: Duration) -> db::Call {
        db::Call {
            seat_id: Some(seat_id),
            wait_ms: Some(db::wait_ms(time_left)),
            ..self.arguments.clone()
        }
    }

    /// Checks that the caller's key reaches the scope, and notes what the call will lock.
    fn apply_scope(
        &mut self,
        caller: &Caller,
        scope: Scope<'_>,
        waiting: Option<Waiting>,
    ) -> Result<()> {
        let mut locked = None;
        match scope {
            Scope::Project => {}
            Scope::Prefix(prefix) => {
                let prefix = prefix.unwrap_or_default();
                // A name may have a `*`, but at the end of a prefix it is meant as a pattern.
                if prefix.ends_with('*') && prefix != &*caller.prefix {
                    return Err(refuse_pattern(prefix.trim_end_matches('*')));
                }
                caller.must_reach_part_of(prefix)?;
            }
            Scope::Reads(resource) => caller.must_reach(resource)?,
            Scope::Lease(lease_id) => self
                .lane
                .targets
                .push(Target::Resource(ResourceTag::of_lease(lease_id))),
            Scope::Locks(resource) => {
                self.lock(caller, resource)?;
                locked = Some(resource);
            }
            Scope::Grants(resources) => {
                let new_id =
                    |resource: &String| self.lock(caller, resource).map(ResourceTag::new_lease_id);
                let ids = resources.iter().map(new_id).collect::<Result<_>>()?;
                self.arguments.new_lease_ids = Some(ids);
                locked = resources.first().map(String::as_str);
            }
            Scope::Picks(resources, count) => {
                (resources.iter()).try_for_each(|resource| caller.must_reach(resource))?;
                let ids = (0..count)
                    .map(|_| ResourceTag::random().new_lease_id())
                    .collect();
                self.arguments.new_lease_ids = Some(ids);
                // Calls on one pool compete for the same names, so they all queue under its first name.
                self.lock(caller, &resources[0])?;
            }
        }
        if let Some((waiting, resource)) = waiting.zip(locked) {
            self.waiting = Some((waiting, resource.to_owned()));
            self.lane.priority = Priority::Waiter;
        }
        Ok(())
    }

    fn lock(&mut self, caller: &Caller, resource: &str) -> Result<ResourceTag> {
        caller.must_reach(resource)?;
        let tag = ResourceTag::of_name(resource);
        if !self.lane.targets.contains(&Target::Resource(tag)) {
            self.lane.targets.push(Target::Resource(tag));
        }
        Ok(tag)
    }
}

fn priority(work: Work) -> Priority {
    match work {
        Work::Holder | Work::ManyHolders => Priority::Holder,
        _ => Priority::Ordinary,
    }
}
