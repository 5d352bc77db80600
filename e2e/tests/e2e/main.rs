mod image;
mod jobs;
mod queue;
mod reach;
