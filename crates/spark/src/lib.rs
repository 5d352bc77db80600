//! Everything that is decided about a job, as pure functions: [`submission`] turns a SparkApplication into the
//! objects that `spark-submit` would create, [`lifecycle`] turns what its pods do into its status,
//! and [`schedule`] says when a ScheduledSparkApplication makes one.

pub mod lifecycle;
pub mod properties;
pub mod schedule;
mod size;
pub mod submission;
