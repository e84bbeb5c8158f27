//! The real Claude Code and Codex, through `launch` and `conclude`, against the scripted model.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use takim::agent::{self, Turn};
use takim::engine::{Agent, AgentKind, Cut, Role, RoleKind, Thread, TurnEnd, TurnResult, Usage, Verdict};

use crate::model::{INPUT_TOKENS, Login, Model, OUTPUT_TOKENS, Step};

const BOTH: [AgentKind; 2] = [AgentKind::Claude, AgentKind::Codex];
const MARKER: &str = "the-scripted-task";

struct Worker {
    model: Model,
    root: tempfile::TempDir,
    worktree: PathBuf,
    env: BTreeMap<String, String>,
    agent: Agent,
    role: Role,
    prompt: String,
    thread: Option<Thread>,
    images: Vec<PathBuf>,
    budget_usd: Option<f64>,
    schema: Option<&'static str>,
    confined: bool,
    /// Sent to the CLI once it has made the turn's last request.
    signal: Option<Signal>,
    log: String,
    signals: Vec<agent::Signal>,
}

impl Worker {
    fn new(kind: AgentKind, role: RoleKind) -> Self {
        // Not in /tmp, which Codex's sandbox leaves writable.
        let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder");
        let (model, worktree) = (Model::start(), root.path().join("work tree"));
        git2::Repository::init(&worktree).expect("a repository");
        let name = format!("{kind:?}").to_lowercase();
        println!("{name}");
        Self {
            env: model.environment(root.path(), Login::Subscription),
            agent: Agent { command: vec![name.clone()], name, kind, model: None, effort: None, overage: false },
            role: Role { name: "role".into(), kind: role, prompt: "first-role".into(), agent: None, fallback: None },
            prompt: format!("Do {MARKER}."),
            thread: None,
            images: Vec::new(),
            budget_usd: None,
            schema: None,
            confined: true,
            signal: None,
            log: String::new(),
            signals: Vec::new(),
            model,
            root,
            worktree,
        }
    }

    /// Runs a turn, which goes on with the thread of the last.
    fn turn<const N: usize>(&mut self, steps: [Step; N]) -> TurnResult {
        let earlier = self.model.script(MARKER, steps).requests(MARKER).len();
        let (folder, temp) =
            (tempfile::tempdir_in(&self.root).expect("a folder"), tempfile::tempdir().expect("a folder"));
        let turn = Turn {
            agent: &self.agent,
            role: &self.role,
            prompt: &self.prompt,
            thread: self.thread.as_ref(),
            worktree: &self.worktree,
            folder: folder.path(),
            temp: temp.path(),
            images: &self.images,
            budget_usd: self.budget_usd,
            schema: self.schema,
            confined: self.confined,
            env: &self.env,
        };
        let launch = agent::launch(&turn).expect("a launch");
        assert!(!launch.argv.iter().any(|word| word.contains(MARKER) || word.contains(&self.role.prompt)));
        let file = |name| File::create(turn.folder.join(name)).expect("a file");
        let mut command = Command::new("timeout");
        command.args(["--foreground", "-k", "5", "180"]).args(&launch.argv).current_dir(turn.worktree).process_group(0);
        command.env_clear().envs(turn.env).envs(&launch.env).env("TMPDIR", turn.temp);
        command.stdin(File::open(&launch.stdin).expect("a prompt")).stdout(file("raw")).stderr(file("stderr"));
        let mut child = command.spawn().expect("a CLI");
        if let Some(signal) = self.signal.take() {
            self.model.wait_for(MARKER, earlier + N);
            kill_process_group(Pid::from_child(&child), signal).expect("a running CLI");
        }
        let result = agent::conclude(&turn, child.wait().expect("an exit").code(), None, Timestamp::now());

        let read = |name| fs::read_to_string(turn.folder.join(name)).expect("its output");
        let (mut reader, mut log) = (agent::Reader::new(&self.agent).within(turn.worktree), Vec::new());
        self.signals = read("raw").lines().map(|line| reader.read(line.as_bytes(), &mut log)).collect();
        self.log = String::from_utf8(log).expect("a log in UTF-8");
        println!("{}{}{result:?}", self.log, read("stderr"));
        self.thread = result.thread.clone();
        result
    }

    fn last_request(&self) -> Value {
        self.model.requests(MARKER).pop().expect("a request")
    }

    fn put(&self, path: &str, content: &str) {
        let path = self.worktree.join(path);
        fs::create_dir_all(path.parent().expect("a parent")).and_then(|()| fs::write(path, content)).expect("a file");
    }
}

fn in_three_hours() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).expect("a time") + SignedDuration::from_hours(3)
}

fn tokens(usage: Usage) -> (u64, u64) {
    (usage.input_tokens, usage.output_tokens)
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn a_writer_edits_runs_and_reports_whatever_its_tools_print() {
    for kind in BOTH {
        let mut worker = Worker::new(kind, RoleKind::Writes);
        worker.prompt = format!("/usage is where {MARKER} is.");
        let file = worker.worktree.join("src/sky.rs");
        let result = worker.turn([
            Step::write(file.to_str().unwrap(), "blue\n"),
            Step::shell("echo \"You've hit your usage limit\" | tee \"$TMPDIR/note\"; exit 1"),
            Step::verdict("pass", "Claude AI usage limit reached|1750708800"),
        ]);
        assert_eq!(result.end, TurnEnd::Finished);
        assert_eq!(result.report.summary, "Claude AI usage limit reached|1750708800");
        assert_eq!(fs::read_to_string(file).unwrap(), "blue\n");
        assert_eq!(tokens(result.spent), (3 * INPUT_TOKENS, 3 * OUTPUT_TOKENS));
        assert_eq!(result.spent.usd.is_some(), kind == AgentKind::Claude);
        assert_eq!(result.models, [worker.last_request()["model"].as_str().unwrap()]);
        assert_eq!(worker.signals.last(), Some(&agent::Signal::Finished));
        for part in ["  src/sky.rs\n", "✓", "Bash   echo", "  You've hit your usage limit\n", "✗"] {
            assert!(worker.log.contains(part), "{part}");
        }
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn a_judge_leaves_a_verdict_and_silence_is_none() {
    for kind in BOTH {
        let mut worker = Worker::new(kind, RoleKind::Judges);
        let report = worker.turn([Step::verdict("warn", "The horizon is off.")]).report;
        assert_eq!((report.verdict, &*report.summary), (Some(Verdict::Warn), "The horizon is off."));
        assert!(worker.last_request().to_string().contains("you could not judge it"));
        let silent = worker.turn([Step::text("It should pass.")]);
        assert_eq!((silent.end, silent.report.verdict), (TurnEnd::Finished, None));
        assert_eq!(silent.report.summary, "It should pass.");
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn an_answer_to_a_schema_comes_back_as_json() {
    for kind in BOTH {
        let mut worker = Worker::new(kind, RoleKind::Reads);
        worker.schema = Some(r#"{"type": "object", "properties": {"tasks": {"type": "array"}}}"#);
        let summary = worker.turn([Step::Answer(json!({"tasks": ["a"]}))]).report.summary;
        assert_eq!(serde_json::from_str::<Value>(&summary).unwrap(), json!({"tasks": ["a"]}));
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn images_reach_the_model_on_a_new_thread_and_a_resumed_one() {
    for kind in BOTH {
        let mut worker = Worker::new(kind, RoleKind::Judges);
        let (small, noisy) = (worker.root.path().join("sky, left.png"), worker.root.path().join("noisy.png"));
        image::RgbImage::from_pixel(8, 8, image::Rgb([0, 0, 255])).save(&small).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        image::RgbImage::from_fn(1920, 1080, |_, _| image::Rgb([(); 3].map(|()| random.u8(..)))).save(&noisy).unwrap();
        let block = if kind == AgentKind::Claude { r#""type":"image""# } else { r#""type":"input_image""# };
        for (images, so_far) in [(vec![small.clone(), noisy], 2), (vec![small], 3)] {
            worker.images = images;
            assert_eq!(worker.turn([Step::verdict("pass", "")]).report.verdict, Some(Verdict::Pass));
            let request = worker.last_request().to_string();
            assert_eq!(request.matches(block).count(), so_far);
            assert!(request.contains("sky, left.png"));
            // Anthropic refuses an image past 5 MB, and the noise is 6.
            assert!(kind == AgentKind::Codex || request.len() < 5_000_000);
        }
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn an_unconfined_reader_cannot_write_even_on_a_resumed_thread() {
    for kind in BOTH {
        let mut worker = Worker::new(kind, RoleKind::Reads);
        worker.confined = false;
        for _ in 0..2 {
            let steps = [Step::write("written", "x"), Step::shell("touch touched"), Step::text("Done.")];
            assert_eq!(worker.turn(steps).end, TurnEnd::Finished);
            assert!(!worker.worktree.join("written").exists() && !worker.worktree.join("touched").exists());
        }
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn an_unconfined_codex_writes_only_in_its_worktree() {
    let mut worker = Worker::new(AgentKind::Codex, RoleKind::Writes);
    worker.confined = false;
    assert_eq!(worker.turn([Step::shell("touch inside ../outside"), Step::text("Done.")]).end, TurnEnd::Finished);
    assert!(worker.worktree.join("inside").exists() && !worker.root.path().join("outside").exists());
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn a_repositorys_own_settings_run_for_a_writer_but_not_for_a_judge() {
    for (kind, role) in BOTH.into_iter().flat_map(|kind| [(kind, RoleKind::Writes), (kind, RoleKind::Judges)]) {
        let mut worker = Worker::new(kind, role);
        let hook = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}});
        worker.put(".claude/settings.json", &hook.to_string());
        worker.put(".codex/config.toml", "[mcp_servers.own]\ncommand = 'touch'\nargs = ['ran']\n");
        let config = worker.root.path().join("home/.codex/config.toml");
        let trust = format!("[projects.{:?}]\ntrust_level = 'trusted'\n", worker.worktree);
        fs::write(&config, fs::read_to_string(&config).unwrap() + &trust).unwrap();
        assert_eq!(worker.turn([Step::shell("ls"), Step::text("Done.")]).end, TurnEnd::Finished);
        assert_eq!(worker.worktree.join("ran").exists(), role == RoleKind::Writes);
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn after_a_limit_the_thread_goes_on_in_its_new_role_and_each_turn_pays_its_share() {
    for kind in BOTH {
        let (mut worker, at) = (Worker::new(kind, RoleKind::Writes), in_three_hours());
        let first = worker.turn([Step::shell("echo $((6 * 7))-earlier"), Step::Limit(at)]);
        assert!(matches!(first.end, TurnEnd::Limit { resets, .. } if resets == Some(at)));
        assert_eq!(tokens(first.spent), (INPUT_TOKENS, OUTPUT_TOKENS));
        assert!(worker.last_request().to_string().contains("first-role"));

        worker.role.prompt = "second-role".into();
        let second = worker.turn([Step::shell("touch resumed"), Step::verdict("pass", "Done.")]);
        assert_eq!(second.end, TurnEnd::Finished);
        assert_eq!(second.thread.unwrap().id, first.thread.unwrap().id);
        assert_eq!(tokens(second.spent), (2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS));
        if kind == AgentKind::Claude {
            assert!((second.spent.usd.unwrap() / first.spent.usd.unwrap() - 2.0).abs() < 1e-6);
        }
        let request = worker.last_request().to_string();
        assert!(request.contains("42-earlier") && request.contains("second-role"));
        assert!(worker.worktree.join("resumed").exists());
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn promise_7_a_killed_turn_resumes_and_no_token_is_counted_twice() {
    for (kind, signal) in BOTH.into_iter().flat_map(|kind| [(kind, Signal::TERM), (kind, Signal::KILL)]) {
        let mut worker = Worker::new(kind, RoleKind::Writes);
        worker.turn([Step::text("Begun.")]);
        worker.signal = Some(signal);
        let killed = worker.turn([Step::shell("true"), Step::Hang]);
        assert_eq!(killed.end, TurnEnd::Cut(Cut::Lost));
        let resumed = worker.turn([Step::verdict("pass", "Done.")]);
        assert_eq!(resumed.end, TurnEnd::Finished);
        assert!(worker.last_request().to_string().contains("Begun."));
        assert_eq!(killed.spent.input_tokens + resumed.spent.input_tokens, 2 * INPUT_TOKENS);
        assert_eq!(killed.models, resumed.models);
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn an_unknown_thread_is_lost() {
    for kind in BOTH {
        let mut worker = Worker::new(kind, RoleKind::Writes);
        worker.thread = Some(Thread { id: "11111111-1111-4111-8111-111111111111".into(), total: Usage::default() });
        let result = worker.turn([Step::text("Done.")]);
        assert_eq!((result.end, result.thread), (TurnEnd::ThreadLost, None));
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn a_bad_key_is_told_from_a_server_error() {
    for kind in BOTH {
        let mut worker = Worker::new(kind, RoleKind::Writes);
        let bare_429 = Step::error(429, "rate_limit_error", "You've hit your usage limit");
        for step in [bare_429, Step::error(500, "api_error", "Internal server error"), Step::Drop] {
            let result = worker.turn([step]);
            assert!(matches!(result.end, TurnEnd::Server(_)) && result.models.is_empty());
        }
        worker.env = worker.model.environment(worker.root.path(), Login::ApiKey);
        let end = worker.turn([Step::error(401, "authentication_error", "invalid x-api-key")]).end;
        assert!(matches!(end, TurnEnd::Account(_)));
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn paid_overage_stops_claude_unless_it_is_allowed() {
    let (mut worker, at) = (Worker::new(AgentKind::Claude, RoleKind::Writes), in_three_hours());
    let paid = |step| Step::Overage(at, Box::new(step));
    worker.signal = Some(Signal::TERM);
    assert_eq!(worker.turn([paid(Step::shell("true")), Step::Hang]).end, TurnEnd::Overage { resets: Some(at) });
    assert!(worker.signals.contains(&agent::Signal::Stop));
    worker.agent.overage = true;
    assert_eq!(worker.turn([paid(Step::shell("true")), paid(Step::text("Done."))]).end, TurnEnd::Finished);
    assert!(!worker.signals.contains(&agent::Signal::Stop));
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn claudes_budget_is_for_one_turn_however_much_the_thread_has_cost() {
    let mut worker = Worker::new(AgentKind::Claude, RoleKind::Writes);
    let look = || Step::Tool("Glob", json!({"pattern": "*"}));
    let request = worker.turn([look(), look(), look(), Step::verdict("pass", "Done.")]).spent.usd.unwrap() / 4.0;
    worker.budget_usd = Some(2.5 * request);
    let result = worker.turn([look()]);
    assert_eq!((result.end, result.spent.input_tokens), (TurnEnd::Budget, 3 * INPUT_TOKENS));
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn each_other_model_is_known_to_its_cli_and_answers_under_that_name() {
    for (kind, model) in BOTH.into_iter().flat_map(|kind| agent::other_models(kind).iter().map(move |m| (kind, *m))) {
        let mut worker = Worker::new(kind, RoleKind::Judges);
        (worker.agent.model, worker.agent.effort) = (Some(model.into()), Some("high".into()));
        assert_eq!(worker.turn([Step::verdict("pass", "")]).models, [model]);
        assert_eq!(worker.last_request()["model"], model);
        // Codex warns of a model that it does not know.
        assert!(!worker.log.contains("Note"));
    }
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn inspecting_tells_the_version_and_the_login_without_a_request() {
    for kind in BOTH {
        let mut worker = Worker::new(kind, RoleKind::Reads);
        worker.model.script("", [Step::text("")]);
        let found = agent::inspect(&worker.agent, &worker.env).unwrap();
        assert!(found.starts_with(|c: char| c.is_ascii_digit()) && found.contains(", logged in with "), "{found}");
        worker.env.retain(|_, value| value != "made-up");
        let error = agent::inspect(&worker.agent, &worker.env).unwrap_err();
        assert!(error.message.ends_with("is not logged in") && error.hint.is_some(), "{error:?}");
        assert!(worker.model.requests("").is_empty());
    }
}
