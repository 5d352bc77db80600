//! The `sparktenant` command.

mod manifests;
mod render;

use clap::Parser;
use sparktenant_runtime::{logging, process};
use std::process::ExitCode;

/// A multi-tenant Spark orchestrator for Kubernetes
#[derive(Parser)]
#[command(name = "sparktenant", version)]
enum Command {
    /// Print the objects that a SparkApplication would become, without a cluster
    Render(render::Options),
    /// Turn each SparkTenant into a namespace, RBAC, a controller and webhooks (the chart runs this)
    Manager(Box<sparktenant_manager::Options>),
    /// Run one tenant's jobs and serve its webhooks (the manager runs this)
    Controller(Box<sparktenant_controller::Options>),
}

pub fn main() -> ExitCode {
    match Command::parse() {
        Command::Render(options) => render::run(&options).map_or_else(
            |error| {
                eprintln!("error: {error:#}");
                ExitCode::FAILURE
            },
            |()| ExitCode::SUCCESS,
        ),
        Command::Manager(options) => serve(options.process.logs, sparktenant_manager::run(*options)),
        Command::Controller(options) => serve(options.process.logs, sparktenant_controller::run(*options)),
    }
}

fn serve(logs: logging::Options, service: impl Future<Output = anyhow::Result<()>>) -> ExitCode {
    logging::init(logs);
    match process::block_on(service) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}
