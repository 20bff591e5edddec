//! The command line: parsing and printing, one file a command.

mod advice;
mod audit;
mod backup;
mod bench;
mod calibrate;
mod cameras;
mod completions;
mod config;
mod connection;
mod console;
mod corrections;
mod enroll;
mod eval;
mod eval_liveness;
mod eval_open;
mod events;
mod export;
mod faces;
mod frigate;
mod gallery;
mod history;
mod identify;
mod import;
mod logging;
mod long_running;
mod models;
pub mod output;
pub mod paths;
mod samples;
mod serve;
mod sightings;
mod sinks;
mod stream;
mod subjects;
mod tokens;
mod who;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Names the faces that cameras see.
#[derive(Parser)]
#[command(name = "rlrc", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Install the models
    Models(models::Args),
    /// Run the daemon
    Serve(Box<serve::Args>),
    /// Print a one-time link that signs in to the web console
    Console(console::Args),
    /// Add a person from photos or a video
    Enroll(enroll::EnrollArgs),
    /// Add everyone in a folder or a CSV sheet
    Import(import::Args),
    /// List, change, merge, export and delete people
    Subjects(subjects::Args),
    /// List and delete a person's samples
    Samples(samples::Args),
    /// Name the faces in photos
    Identify(identify::IdentifyArgs),
    /// Check whether photos show one given person
    Verify(identify::VerifyArgs),
    /// Find the faces in photos, and name nobody
    Detect(identify::DetectArgs),
    /// Check whether two photos show one person, with nobody enrolled
    Compare(identify::CompareArgs),
    /// Name the faces in a video, a camera or a folder of frames
    Stream(Box<stream::Args>),
    /// List the cameras with their states; add, test, change and remove those that the daemon runs
    Cameras(Box<cameras::Args>),
    /// Print who appears and leaves, as it happens
    Events(events::Args),
    /// List who came and when, and show attendance
    History(Box<history::Args>),
    /// List the faces that cameras saw lately, and enrol or correct them
    Sightings(sightings::Args),
    /// List and undo the "not this person" corrections of a person
    Corrections(corrections::Args),
    /// List, create, adjust, delete and refit galleries
    Gallery(gallery::Args),
    /// List, create and revoke tokens
    Tokens(tokens::Args),
    /// Show who changed what, newest first
    Audit(audit::Args),
    /// Save everything that the daemon stores to one file
    Backup(backup::BackupArgs),
    /// Load a file that `backup` wrote
    Restore(backup::RestoreArgs),
    /// Load the daemon with simulated cameras, and find how many it holds
    Bench(Box<bench::Args>),
    /// Measure accuracy on folders of faces, with no daemon
    Eval(Box<eval::Args>),
    /// Fit a pack's background and thresholds to folders of photos
    Calibrate(calibrate::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

/// Runs the command that the process's arguments name. Call it before starting any thread.
pub fn main() -> ExitCode {
    // SAFETY: there is no other thread yet. Newer ONNX Runtimes start their telemetry before the
    // switch in their API can be reached.
    unsafe { std::env::set_var("ORT_DISABLE_TELEMETRY", "1") };
    match parse().and_then(run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let closed_pipe =
                error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe);
            if !closed_pipe {
                eprintln!("error: {}", connection::explain(&error));
            }
            ExitCode::FAILURE
        }
    }
}

/// The whole command line, with a variable for each flag.
fn definition() -> clap::Command {
    config::with_variables(Cli::command())
}

fn parse() -> anyhow::Result<Command> {
    let matches = config::with_file(definition())?.get_matches();
    Ok(Cli::from_arg_matches(&matches)?.command)
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Models(args) => models::run(args),
        Command::Eval(args) => eval::run(*args),
        Command::Calibrate(args) => calibrate::run(args),
        Command::Serve(args) => serve::run(*args),
        Command::Console(args) => block_on(console::run(args)),
        Command::Enroll(args) => block_on(enroll::enroll(args)),
        Command::Import(args) => block_on(import::run(args)),
        Command::Subjects(args) => block_on(subjects::run(args)),
        Command::Samples(args) => block_on(samples::run(args)),
        Command::Identify(args) => block_on(identify::identify(args)),
        Command::Verify(args) => block_on(identify::verify(args)),
        Command::Detect(args) => block_on(identify::detect(args)),
        Command::Compare(args) => block_on(identify::compare(args)),
        Command::Stream(args) => block_on(stream::run(*args)),
        Command::Cameras(args) => block_on(cameras::run(*args)),
        Command::Events(args) => block_on(events::run(args)),
        Command::Completions(args) => completions::run(args),
        Command::History(args) => block_on(history::run(*args)),
        Command::Sightings(args) => block_on(sightings::run(args)),
        Command::Corrections(args) => block_on(corrections::run(args)),
        Command::Gallery(args) => block_on(gallery::run(args)),
        Command::Tokens(args) => block_on(tokens::run(args)),
        Command::Bench(args) => block_on(bench::run(*args)),
        Command::Audit(args) => block_on(audit::run(args)),
        Command::Backup(args) => block_on(backup::backup(args)),
        Command::Restore(args) => block_on(backup::restore(args)),
    }
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A thread may be blocked on a camera that has stopped.
    runtime.shutdown_background();
    outcome
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_command_line_is_consistent() {
        super::definition().debug_assert();
    }
}
