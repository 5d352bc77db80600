//! Everything that is decided about a job, as pure functions: [`submission`] turns a SparkApplication into the
//! objects that `spark-submit` would create, and [`lifecycle`] turns what its pods do into its status.

pub mod lifecycle;
pub mod properties;
mod size;
pub mod submission;
