mod commands;
mod image;
mod jobs;
mod prometheus;
mod queue;
mod reach;
