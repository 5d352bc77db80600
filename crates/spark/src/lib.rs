//! Everything that is decided about a job, as pure functions: [`submission`] turns a SparkApplication into the
//! objects that `spark-submit` would create, [`queue`] says when there is room for them, [`lifecycle`] turns what its
//! pods do into its status, and [`schedule`] says when a ScheduledSparkApplication makes one.

pub mod lifecycle;
pub mod policies;
pub mod properties;
pub mod queue;
pub mod schedule;
mod size;
pub mod submission;
