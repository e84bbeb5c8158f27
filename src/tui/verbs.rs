//! The commands that the console takes. Each runs as `takim VERB …` would in a shell, so it has the same options.

use crate::engine::RunId;
use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum About {
    /// It is given no run. Its own words are shown.
    Machine,
    /// It makes a run, which is then selected.
    NewRun,
    /// It is given the selected run.
    Run,
    /// The same, and a task's id follows.
    Task,
}

pub struct Verb {
    pub name: &'static str,
    pub about: About,
    pub usage: &'static str,
    pub does: &'static str,
}

const fn verb(name: &'static str, about: About, usage: &'static str, does: &'static str) -> Verb {
    Verb { name, about, usage, does }
}

pub const VERBS: &[Verb] = &[
    verb("plan", About::NewRun, "FILE, or --ask REQUEST", "plan a team run"),
    verb("overnight", About::NewRun, "[--until TIME] [--only IDS] [--skip IDS]", "plan a night of specs"),
    verb("night", About::NewRun, "[--until TIME] [--repeat]", "plan a pass over the backlog"),
    verb("pause", About::Run, "", "stop the run's jobs until resume"),
    verb("resume", About::Run, "[--wait] [--budget USD]", "go on after a pause or a limit"),
    verb("retry", About::Task, "TASK [--note TEXT]", "send a task back, or to a fixer"),
    verb("say", About::Task, "TASK TEXT", "tell a worker something while it works"),
    verb("takeover", About::Task, "TASK [--done]", "open a worker's thread yourself"),
    verb("drop", About::Task, "TASK", "go on without a task"),
    verb("integrate", About::Run, "[--recheck] [--covers TASK]", "check the run branch again"),
    verb("publish", About::Run, "[TASK] [--remote NAME]", "show a push, and ask for onayla"),
    verb("abort", About::Run, "[--reason TEXT]", "end the run, keeping its work"),
    verb("cleanup", About::Run, "[--delete-kept]", "remove an ended run's worktrees"),
    verb("init", About::Machine, "", "write takim.toml"),
    verb("doctor", About::Machine, "", "check that a run can work"),
];

/// What follows these is taken as it is typed, with no need for quotes.
const FREE_TEXT: [&str; 3] = ["--ask ", "--note ", "--reason "];

/// A command line for takim's own binary.
#[derive(Clone, PartialEq)]
pub struct Call {
    pub about: About,
    pub arguments: Vec<String>,
}

pub fn named(name: &str) -> Option<&'static Verb> {
    VERBS.iter().find(|verb| verb.name == name)
}

/// A line copied from a report, with `takim` and the run's id in it, is taken too.
pub fn parse(line: &str, selected: Option<&RunId>) -> Result<Call> {
    let line = line.trim().strip_prefix("takim ").unwrap_or(line.trim());
    let after_task = line.strip_prefix("say ").or(line.strip_prefix("retry ")).and_then(|rest| {
        let rest = rest.trim_start();
        let rest = rest.split_once(' ').filter(|(word, _)| is_run_id(word)).map_or(rest, |(_, rest)| rest.trim_start());
        Some(rest.split_once(' ')?.1)
            .filter(|text| !text.trim_start().starts_with('-'))
            .map(|text| line.len() - text.len())
    });
    let free = after_task.or(FREE_TEXT.iter().filter_map(|option| Some(line.find(option)? + option.len())).min());
    let (head, text) = match free.map(|at| line.split_at(at)) {
        Some((head, text)) if !text.trim_start().starts_with(['"', '\'']) => (head, Some(text.trim().to_owned())),
        _ => (line, None),
    };
    let mut arguments = shlex::split(head).ok_or_else(|| Error::input("a quote is not closed"))?;
    arguments.extend((after_task.is_some() && text.is_some() && line.starts_with("retry ")).then(|| "--note".into()));
    arguments.extend(text);
    // That shows what would be pushed, and asks for the phrase under it.
    arguments
        .first_mut()
        .filter(|word| word.eq_ignore_ascii_case("onayla"))
        .into_iter()
        .for_each(|word| *word = "publish".into());
    let name = arguments.first().map_or("", String::as_str);
    if ["start", "merge", "accept"].contains(&name) {
        return Err(Error::gate("only its phrase opens a gate: type it as it is shown"));
    }
    let verb = named(name).ok_or_else(|| Error::input(format!("there is no command {name}")).hint("? lists them."))?;
    let names_run = arguments.get(1).is_some_and(|word| is_run_id(word));
    if matches!(verb.about, About::Run | About::Task) && !names_run {
        if verb.about == About::Task && arguments.get(1).is_none_or(|word| word.starts_with('-')) {
            return Err(Error::input(format!("name the task: {name} {}", verb.usage)));
        }
        let run = selected.ok_or_else(|| Error::input(format!("there is no run to {name}")))?;
        arguments.insert(1, run.to_string());
    }
    Ok(Call { about: verb.about, arguments })
}

fn is_run_id(word: &str) -> bool {
    word.starts_with("R20") && word.contains('-')
}

impl Call {
    pub fn takes_terminal(&self) -> bool {
        self.arguments[0] == "publish"
            || (self.arguments[0] == "takeover" && !self.arguments.iter().any(|word| word == "--done"))
    }
}

/// What the last word of `line` may become. A gate's word is no verb, so no phrase is ever completed.
pub fn completions(line: &str, tasks: &[&str], files: impl Fn(&str) -> Vec<String>) -> Vec<String> {
    let words: Vec<&str> = line.trim_start().split(' ').collect();
    let (word, verb) = (words[words.len() - 1], named(words[0]));
    let all: Vec<String> = match verb {
        _ if words.len() == 1 => VERBS.iter().map(|verb| format!("{} ", verb.name)).collect(),
        None => Vec::new(),
        Some(verb) if word.starts_with('-') => {
            verb.usage.split([' ', '[', ']']).filter(|it| it.starts_with("--")).map(|it| format!("{it} ")).collect()
        }
        Some(verb) if verb.usage.contains("TASK") => tasks.iter().map(|task| format!("{task} ")).collect(),
        Some(verb) if verb.usage.contains("FILE") => files(word),
        Some(_) => Vec::new(),
    };
    all.into_iter().filter(|it| it.to_lowercase().starts_with(&word.to_lowercase())).collect()
}

/// A report's command as it is typed here.
pub fn as_typed(command: &str, run: &RunId) -> Option<String> {
    let rest = command.strip_prefix("takim ")?;
    named(rest.split(' ').next()?)?;
    Some(format!(":{}", rest.replacen(&format!(" {run}"), "", 1)))
}
