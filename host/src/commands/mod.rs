//! The command line. Exit status is 0 for success, 1 for a failure and 2 for wrong usage.

mod ack;
mod alarm;
mod backup;
mod channel;
mod check;
mod client;
mod completions;
mod demo;
mod init;
mod input;
mod jobs;
mod logging;
mod man;
mod outbox;
mod plugin;
mod progress;
mod reload;
mod report;
mod restore;
mod run;
mod send;
mod serve;
mod silence;
mod simulate;
mod switch;
mod test;
mod why;

use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use crate::config::Problems;
use crate::threads::Threads;

const DESCRIPTION: &str = "\
Runbell tells people when scheduled jobs go wrong. Schedulers send it run events over HTTP, and rules decide who hears.

Start with `runbell demo`, or with `runbell init` and `runbell serve`. The exit status is 0 for success, 1 for a \
failure and 2 for wrong usage.";

#[derive(Parser)]
#[command(name = "runbell", version, about, long_about = DESCRIPTION)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the host
    Serve(serve::Serve),
    /// See Runbell work, with no set-up
    Demo(demo::Demo),
    /// Write a configuration to start from
    Init(init::Init),
    /// Report every problem in a configuration
    Check(check::Check),
    /// Report an event to a running host
    Send(Box<send::Send>),
    /// Say what each rule did with an event, or with a job's latest, and why
    Why(why::Why),
    /// Show each job's state, recent runs and next expected time
    Jobs(jobs::Jobs),
    /// Hold back messages for a while, or list or end such silences
    Silence(Box<silence::Silence>),
    /// Say that someone is on a failing job, which ends its escalation
    Ack(ack::Ack),
    /// List the deliveries that have failed or are waiting, or try them again
    Outbox(outbox::Outbox),
    /// Show how the channels are doing, or test one
    Channel(channel::Channel),
    /// Switch notifications, delivery, an environment, a job or a rule off or on
    Switch(switch::Switch),
    /// Have a running host read its configuration again
    Reload(reload::Reload),
    /// Show what a configuration would send for a file of events, or for a host's history
    Simulate(simulate::Simulate),
    /// Run scenario files: events in, expected messages out
    Test(test::Test),
    /// Fill an empty store from a backup
    Restore(restore::Restore),
    /// Write all that a host has stored to one file
    Backup(backup::Backup),
    /// Run a command as a job, and report how it goes
    Run(run::Run),
    /// Start, inspect or try a plugin
    Plugin(plugin::Plugin),
    /// Print the script that completes these commands in a shell
    Completions(completions::Completions),
    /// Write the man pages to a folder
    Man(man::Man),
}

#[derive(Args)]
struct ConfigFile {
    /// The configuration file
    #[arg(
        long = "config",
        short = 'c',
        value_name = "FILE",
        env = "RUNBELL_CONFIG",
        default_value = "runbell.toml",
        global = true
    )]
    path: PathBuf,
}

enum Failure {
    Message(String),
    Config(Problems),
    /// Wrong usage that the parser of arguments cannot see.
    Usage(String),
    /// The command has said all there is to say.
    Reported,
    /// The exit status of a command that was run, to be passed on.
    Status(u8),
}

type Result<T = ()> = std::result::Result<T, Failure>;

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Message(message)
    }
}

impl From<Problems> for Failure {
    fn from(problems: Problems) -> Self {
        Self::Config(problems)
    }
}

pub fn run() -> ExitCode {
    let done = match Cli::parse().command {
        Command::Serve(serve) => serve.run(),
        Command::Demo(demo) => demo.run(),
        Command::Init(init) => init.run(),
        Command::Check(check) => check.run(),
        Command::Send(send) => send.run(),
        Command::Why(why) => why.run(),
        Command::Jobs(jobs) => jobs.run(),
        Command::Silence(silence) => silence.run(),
        Command::Ack(ack) => ack.run(),
        Command::Outbox(outbox) => outbox.run(),
        Command::Channel(channel) => channel.run(),
        Command::Switch(switch) => switch.run(),
        Command::Reload(reload) => reload.run(),
        Command::Simulate(simulate) => simulate.run(),
        Command::Test(test) => test.run(),
        Command::Restore(restore) => restore.run(),
        Command::Backup(backup) => backup.run(),
        Command::Run(run) => run.run(),
        Command::Plugin(plugin) => plugin.run(),
        Command::Completions(completions) => completions.run(),
        Command::Man(man) => man.run(),
    };
    match done {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Message(message)) => eprintln!("error: {message}"),
        Err(Failure::Usage(message)) => {
            eprintln!("error: {message}\n\nFor more information, try '--help'.");
            return ExitCode::from(2);
        }
        Err(Failure::Config(problems)) => eprintln!("{problems}"),
        Err(Failure::Reported) => {}
        Err(Failure::Status(status)) => return status.into(),
    }
    ExitCode::FAILURE
}

/// `println!` panics when the reader of a pipe has seen enough.
fn say(line: impl Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let threads = Threads::start("requests")?;
    threads.handle().block_on(work)
}
