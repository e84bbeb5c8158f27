//! The command line.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum};

const GLOBAL: &str = "Global options";

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "To look around first: takim demo\nFor a command's options and examples: takim help COMMAND"
)]
pub struct Args {
    /// Print JSON instead of text
    #[arg(long, global = true, help_heading = GLOBAL)]
    pub json: bool,
    /// The run, or the end of its id. It can be left out when only one run fits
    #[arg(long = "run", id = "run-option", global = true, help_heading = GLOBAL, value_name = "RUN")]
    pub run: Option<String>,
    /// How the console draws images: auto, kitty, sixel, iterm2 or blocks
    #[arg(long, global = true, help_heading = GLOBAL, hide_possible_values = true, default_value = "auto")]
    pub graphics: crate::tui::Graphics,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(clap::Args)]
pub struct OfRun {
    /// The run, or the end of its id
    pub run: Option<String>,
}

#[derive(clap::Args)]
pub struct OfTask {
    /// The task, after the run if that needs naming
    #[arg(value_name = "TASK", num_args = 1..=2, required = true)]
    words: Vec<String>,
}

impl OfTask {
    pub fn split(mut self) -> (OfRun, String) {
        let task = self.words.pop().unwrap_or_default();
        (OfRun { run: self.words.pop() }, task)
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Md,
    Html,
}

#[derive(Subcommand)]
pub enum Command {
    /// Try takim on a sample project with scripted workers: no account, GPU or network needed
    Demo {
        /// The kind of run to show
        #[arg(default_value = "team")]
        playbook: super::demo::Playbook,
    },
    /// Write takim.toml for this project
    Init {
        /// Instead, write a systemd user unit that resumes interrupted runs at boot
        #[arg(long)]
        systemd: bool,
        /// Instead, write the skill with which Claude Code or Codex conducts a run
        #[arg(long, conflicts_with = "systemd")]
        skill: bool,
    },
    /// Check that a run can work
    Doctor {
        /// Also try a worktree, setup, the checks, one tiny turn of each agent, and the notifier
        #[arg(long)]
        rehearse: bool,
        /// Leave the checks out of the rehearsal
        #[arg(long, requires = "rehearse")]
        quick: bool,
    },
    /// Plan a team run of one to four tasks
    #[command(group = clap::ArgGroup::new("source").required(true))]
    Plan {
        /// A plan in takim's TOML or AgentChef's JSON
        #[arg(group = "source")]
        file: Option<PathBuf>,
        /// The same as FILE
        #[arg(long, group = "source", value_name = "FILE")]
        plan_file: Option<PathBuf>,
        /// Have a read-only agent split this request and write the briefs
        #[arg(long, group = "source", value_name = "REQUEST")]
        ask: Option<String>,
    },
    /// Plan a night's run through the open specs
    Overnight(super::overnight::Overnight),
    /// Plan a night's pass over the backlog: a bug, or else the reviews, or else a feature
    Night(super::night::Night),
    /// Check that a brief has its seven fields
    BriefCheck {
        /// The brief, in English or Turkish
        file: PathBuf,
    },
    /// Show the plan, and start the run when you type: baslat RUN
    Start(OfRun),
    /// Show the evidence, and merge into the base when you type: birlestir RUN
    Merge(OfRun),
    /// Show a hold, and release it when you type: kabul TASK
    #[command(override_usage = "takim accept [OPTIONS] [RUN] <TASK>")]
    Accept(OfTask),
    /// Push the work, and on GitHub open its pull request, when you type: onayla RUN
    Publish(super::publish::Publish),
    /// Report on a run, or list the runs
    Status(OfRun),
    /// Wait until the run ends or needs you, then report
    Wait(OfRun),
    /// Print a worker's log. TASK may also be checks, hardware or a judge's role
    #[command(override_usage = "takim logs [OPTIONS] [RUN] <TASK>")]
    Logs {
        #[command(flatten)]
        of: OfTask,
        /// Keep printing until the worker is done
        #[arg(short, long)]
        follow: bool,
        /// The agent's own output, as it came
        #[arg(long)]
        raw: bool,
    },
    /// Print the run's events as they happen
    Watch(OfRun),
    /// Wait until every task's work is collected
    Collect(OfRun),
    /// Wait until the work is on the run branch and has passed the checks
    Integrate {
        #[command(flatten)]
        of: OfRun,
        /// Check and verify again, as after repairing the run branch
        #[arg(long)]
        recheck: bool,
        /// You have finished this task by hand, on its branch or the run branch
        #[arg(long, value_name = "TASK", value_delimiter = ',')]
        covers: Vec<String>,
    },
    /// Wait until the run is verified
    Verify(OfRun),
    /// Stop the run's jobs, and keep their threads and work
    Pause(OfRun),
    /// Go on with a run that is paused or interrupted
    Resume {
        #[command(flatten)]
        of: OfRun,
        /// Wait for a usage limit to reset first
        #[arg(long)]
        wait: bool,
        /// A new budget for the whole run
        #[arg(long, value_name = "USD")]
        budget: Option<f64>,
        /// Go on without the secrets that are missing
        #[arg(long)]
        without_secrets: bool,
        /// Every interrupted run of every repository, as at boot
        #[arg(long, conflicts_with_all = ["run", "budget"])]
        all: bool,
    },
    /// End the run without merging. Its work is kept
    Abort {
        #[command(flatten)]
        of: OfRun,
        /// Why, for the record
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Remove an ended run's worktrees and merged branches, and list the files that are kept
    Cleanup {
        #[command(flatten)]
        of: OfRun,
        /// Also delete the kept files: ignored output, and your edits that no commit has
        #[arg(long)]
        delete_kept: bool,
    },
    /// Go on without a task
    #[command(override_usage = "takim drop [OPTIONS] [RUN] <TASK>")]
    Drop(OfTask),
    /// Send a task back to its worker, or to a fixer
    #[command(override_usage = "takim retry [OPTIONS] [RUN] <TASK>")]
    Retry {
        #[command(flatten)]
        of: OfTask,
        /// What the worker should know
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
    },
    /// Tell a worker something while it works
    #[command(override_usage = "takim say [OPTIONS] [RUN] <TASK> <TEXT>")]
    Say {
        /// The task and the text in quotes, after the run if that needs naming
        #[arg(value_names = ["TASK", "TEXT"], num_args = 2..=3, required = true)]
        words: Vec<String>,
    },
    /// Stop a worker and open its thread yourself, in its worktree
    #[command(override_usage = "takim takeover [OPTIONS] [RUN] <TASK>")]
    Takeover {
        #[command(flatten)]
        of: OfTask,
        /// Open nothing, and have the work collected and checked
        #[arg(long)]
        done: bool,
    },
    /// Print the standup
    Standup {
        #[command(flatten)]
        of: OfRun,
        /// Markdown, or one HTML page that holds its images
        #[arg(long, default_value = "md")]
        format: Format,
    },
    /// The GPU lock: one command on each GPU at a time, machine-wide
    #[command(subcommand)]
    Gpu(super::gpu::Command),
    /// Print an image in the terminal
    Show {
        /// PNG, JPEG, OpenEXR or Radiance
        image: PathBuf,
    },
    /// Compare a render with its reference: SSIM, ΔE2000 and each channel's mean ratio
    Compare(super::images::Compare),
    /// Print the script with which a shell completes takim's commands
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print takim's man page, or write a page for each command
    Man {
        /// Where to write them. It is made if it is missing
        folder: Option<PathBuf>,
    },
    /// Render a scene of the demo project
    #[command(name = "__render", hide = true)]
    Render(super::demo::tracer::Render),
}
