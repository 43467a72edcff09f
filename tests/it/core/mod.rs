//! The lease service itself: leases, coordination, keys, metering and operation.

mod leases;
