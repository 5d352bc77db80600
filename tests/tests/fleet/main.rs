//! Tests that stop, crash or upgrade the manager. They take turns on one cluster.

mod independence;
mod metrics;
mod recovery;
mod upgrades;
