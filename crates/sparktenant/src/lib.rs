//! The `sparktenant` command.

mod manifests;
mod policy;
mod preview;
mod render;

use anyhow::Context as _;
use clap::Parser;
use sparktenant_runtime::{logging, process};
use std::{
    io::{self, Write},
    process::ExitCode,
};

/// A multi-tenant Spark orchestrator for Kubernetes
#[derive(Parser)]
#[command(name = "sparktenant", version)]
enum Command {
    /// Print the objects that a SparkApplication would become, without a cluster
    Render(render::Options),
    /// Try out a policy before it is applied
    #[command(subcommand)]
    Policy(policy::Command),
    /// Turn each SparkTenant into a namespace, RBAC, a controller and webhooks (the chart runs this)
    Manager(Box<sparktenant_manager::Options>),
    /// Run one tenant's jobs and serve its webhooks (the manager runs this)
    Controller(Box<sparktenant_controller::Options>),
}

pub fn main() -> ExitCode {
    match Command::parse() {
        Command::Render(options) => conclude(render::run(&options)),
        Command::Policy(policy::Command::Check(options)) => conclude(process::block_on(policy::check(options))),
        Command::Manager(options) => serve(options.process.logs, sparktenant_manager::run(*options)),
        Command::Controller(options) => serve(options.process.logs, sparktenant_controller::run(*options)),
    }
}

fn conclude(outcome: anyhow::Result<()>) -> ExitCode {
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// A reader such as `head` may stop early.
fn print(text: &str) -> anyhow::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("writing the output"),
        _ => Ok(()),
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
