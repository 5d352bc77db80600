mod image;
mod jobs;
