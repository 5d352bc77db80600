mod image;
mod jobs;
mod queue;
