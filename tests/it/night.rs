//! The night playbook's passes: their order, QA, the hard stop and the bookkeeping.

use serde_json::Value;

use crate::project::{PASS, Project, eventually};

/// Notes each turn in `$SHARED/turns`, and keeps its prompt.
const NOTE: &str = r#"echo "$TAKIM_ROLE" >> "$SHARED/turns"; cat > "$SHARED/prompt-$TAKIM_ROLE""#;
pub const BUILDS: &str = r#"echo "$TAKIM_ATTEMPT" >> "a/$TAKIM_TASK""#;

pub fn reports(verdict: &str, summary: &str) -> String {
    format!("printf '%s' '{}' > \"$TAKIM_REPORT\"", serde_json::json!({"verdict": verdict, "summary": summary}))
}

/// Its researcher writes a plan, its other workers each add a file, and its judges pass.
pub fn with_backlog(backlog: &str, settings: &str) -> Project {
    let project = Project::new();
    project.configure(settings).write("BACKLOG.md", backlog).commit("Add a backlog");
    project.specialist(BUILDS).judged_by(PASS);
    project
}

impl Project {
    pub fn specialist(&self, script: &str) -> &Self {
        let plans = reports("pass", "Mind the gap.");
        self.worker(&format!("{NOTE}\nif [ $TAKIM_ROLE = researcher ]; then {plans}; exit; fi\n{script}"))
    }

    pub fn judged_by(&self, script: &str) -> &Self {
        self.judge(&format!("{NOTE}\n{script}"))
    }

    #[track_caller]
    pub fn plan_night(&self, options: &[&str]) -> String {
        let until: &[&str] = if options.contains(&"--until") { &[] } else { &["--until", "1h"] };
        let plan = self.takim(&[&["night", "--json"], until, options].concat()).exits(0).json();
        plan["id"].as_str().unwrap().to_owned()
    }

    /// A whole night, whose `wait` exits with `code`.
    #[track_caller]
    pub fn agent_night(&self, options: &[&str], code: i32) -> String {
        let id = self.plan_night(options);
        self.start(&id);
        self.wait(&id).exits(code);
        id
    }

    /// The roles that took a turn since this was last asked.
    pub fn roles_called(&self) -> String {
        self.sh(r#"touch "$SHARED/turns"; xargs < "$SHARED/turns"; rm "$SHARED/turns""#)
    }

    #[track_caller]
    pub fn stored(&self, revision: &str, path: &str) -> String {
        self.sh(&format!("git show '{revision}:{path}'"))
    }

    pub fn stores(&self, revision: &str, path: &str) -> bool {
        !self.sh(&format!("git ls-tree '{revision}' -- '{path}'")).is_empty()
    }

    /// The lines of a section of the backlog.
    pub fn section(&self, revision: &str, name: &str) -> String {
        let backlog = self.stored(revision, "BACKLOG.md");
        let rest = backlog.split_once(&format!("## {name}")).map_or("", |(_, rest)| rest);
        rest.split("\n## ").next().unwrap().trim().to_owned()
    }

    pub fn task_states(&self, id: &str) -> String {
        let line = |task: &Value| format!("{} {}", task["id"].as_str().unwrap(), task["state"].as_str().unwrap());
        Vec::from_iter(self.status(id)["tasks"].as_array().unwrap().iter().map(line)).join(", ")
    }
}

#[track_caller]
pub fn holds(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[test]
fn a_feature_is_planned_built_and_checked_and_stays_on_its_branch() {
    let backlog = "## Queue\n- [x] Done\n- [ ] Dark mode for the <b>dashboard</b>\n  - keep the logo\n- [ ] Later\n";
    let targeted = "checks = []\n[[night.targeted]]\npaths = [\"a/\"]\nchecks = [\"touch $SHARED/a\"]\n\
                    [[night.targeted]]\npaths = [\"b/\"]\nchecks = [\"touch $SHARED/b\"]";
    let project = with_backlog(backlog, targeted);
    let base = project.sh("git rev-parse main");
    project
        .takim(&["night"])
        .exits(0)
        .says("feature: Dark mode")
        .says("frontend-engineer")
        .says("\"dashboard\" in")
        .says("touch $SHARED/b");

    let id = project.agent_night(&[], 0);
    let (run, branch) = (format!("takim/{id}"), "agent/feat-dark-mode-for-the-b-dashboard-b");
    assert_eq!(project.roles_called(), "researcher frontend-engineer reviewer test-engineer");
    let prompt = project.sh("cat $SHARED/prompt-frontend-engineer");
    ["Mind the gap.", "keep the logo"].iter().for_each(|part| holds(&prompt, part));
    assert!(project.shared("a").exists() && !project.shared("b").exists());
    assert_eq!(project.status(&id)["tasks"][0]["branch"], branch);

    holds(&project.stored(branch, "agent-log.md"), "Status: built");
    assert_eq!(project.sh(&format!("git diff --name-only main {run} | xargs")), "BACKLOG.md agent-log.html");
    holds(&project.sh(&format!("git log --format=%s main..{run}")), "docs(agent): update log after");
    assert_eq!(project.sh(&format!("git rev-list --count main..{run}")), "1");
    assert_eq!(project.section(&run, "Queue"), "- [x] Done\n- [ ] Later");
    let code = project.sh(&format!("git rev-parse --short=10 {branch}^"));
    [branch, &code, "keep the logo"].iter().for_each(|part| holds(&project.section(&run, "Completed"), part));
    assert!(!project.stored(&run, "agent-log.html").contains("<b>dashboard"));
    assert_eq!(project.sh("git rev-parse main"), base);

    project.merge(&id).exits(0);
    project.takim(&["cleanup", &id]).exits(0);
    assert!(project.stores("main", "agent-log.html") && project.stores(branch, "agent-log.md"));
}

#[test]
fn repeat_takes_bugs_then_reviews_then_features_until_nothing_is_left() {
    let project = with_backlog(
        "## Queue\n- One\n- Two\n\n## Bugs\n- A crash\n",
        "docs_checks = [\"echo docs >> $SHARED/checks\"]\nchecks = [\"echo full >> $SHARED/checks\"]",
    );
    let id = project.agent_night(&["--repeat"], 0);
    assert_eq!(
        project.task_states(&id),
        "fix-a-crash landed, feat-one built, review-one landed, feat-two built, review-two landed"
    );
    // Once for the triage and once for each QA: on top of that, the bookkeeping needs only the lighter checks.
    assert_eq!(project.sh("xargs < $SHARED/checks"), format!("full{}", " full docs".repeat(5)));
    project.merge(&id).exits(0);
    assert_eq!(project.sh("ls a | xargs"), "feat-one feat-two file fix-a-crash");
    assert_eq!(project.sh("git log --format=%h --full-history main -- agent-log.md"), "");
    assert_eq!(project.stored("main", "agent-log.html").matches("<article").count(), 5);

    project.roles_called();
    project.takim(&["night"]).exits(0).says("Nothing to do");
    let idle = project.agent_night(&["--repeat"], 0);
    assert_eq!(project.status(&idle)["state"], "finished");
    assert_eq!(project.roles_called(), "");
}

#[test]
fn failing_checks_go_to_a_specialist_first_and_a_failed_qa_to_a_fixer() {
    let check = "checks = [\"test -e b/mended || { echo 'Error in scrapers/news.py'; exit 1; }\"]";
    let project = with_backlog("## Queue\n- One\n", check);
    project.specialist(&format!("{BUILDS}\n[ $TAKIM_ATTEMPT != 3 ] || touch b/mended"));
    let id = project.agent_night(&[], 0);
    assert_eq!(project.task_states(&id), "fix-failing-checks landed");
    let round = "reviewer test-engineer";
    let again = format!("gate-failure-reviewer fixer {round}");
    assert_eq!(project.roles_called(), format!("data-engineer {round} {again} {again}"));
    project.takim(&["standup", &id]).says("the path scrapers/news.py");
    assert!(project.stores(&format!("takim/{id}"), "b/mended") && project.stores("fix/failing-checks", "b/mended"));
}

#[test]
fn promise_2_on_a_base_that_fails_the_bookkeeping_is_kept_but_cannot_be_merged() {
    let project = with_backlog("## Queue\n- One\n", "checks = [\"test -e b/mended\"]\n[limits]\nfixes = 0");
    let id = project.agent_night(&["--repeat"], 4);
    assert_eq!(project.task_states(&id), "fix-failing-checks held");
    project.takim(&["standup", &id]).says("no fix landed. The bookkeeping is kept");
    assert_eq!(project.status(&id)["gate"], Value::Null);

    project.write("b/mended", "").commit("Mend it");
    let next = project.agent_night(&[], 0);
    project.merge(&next).exits(0);
    holds(&project.stored("main", "agent-log.html"), "Make the failing checks pass");
}

#[test]
fn a_blocked_item_is_skipped_until_its_text_changes_or_the_owner_retries() {
    let project = with_backlog("## Queue\n- [ ] Upload\n- [ ] Sync\n", "");
    project.specialist(r#"printf '%s' '{"summary": "There is no key.\n\n**Status:** blocked"}' > "$TAKIM_REPORT""#);
    let first = project.agent_night(&[], 4);
    let log = project.stored("agent/feat-upload", "agent-log.md");
    ["- Status: blocked", "There is no key."].iter().for_each(|part| holds(&log, part));
    holds(&project.section(&format!("takim/{first}"), "Queue"), "- [ ] Upload (takim: agent/feat-upload");
    project.merge(&first).exits(0);

    project.specialist(&reports("blocked", "Which server?"));
    let second = project.agent_night(&[], 4);
    assert_eq!(project.task_states(&second), "feat-sync held");
    project.specialist(BUILDS).takim(&["retry", &second, "feat-sync"]).exits(0);
    project.wait(&second).exits(0).says("Skipped Upload");
    holds(&project.section(&format!("takim/{second}"), "Completed"), "Sync");
    project.merge(&second).exits(0);

    project.sh("sed -i 's/Upload (.*/Upload\\n  - the key is in place/' BACKLOG.md; git commit -qam Unblock");
    let third = project.agent_night(&["--repeat"], 0);
    assert_eq!(project.task_states(&third), "review-sync landed, feat-upload built, review-upload landed");
}

#[test]
fn tonight_builds_on_an_unmerged_night_and_either_can_be_merged_first() {
    for merges_earlier_first in [true, false] {
        let project = with_backlog("## Bugs\n- First\n- Second\n", "");
        let earlier = project.agent_night(&[], 0);
        let later = project.agent_night(&[], 0);
        assert_eq!(project.task_states(&later), "fix-second landed");
        if merges_earlier_first {
            project.merge(&earlier).exits(0);
            project.takim(&["verify", &later]).exits(0);
        }
        project.merge(&later).exits(0).says(&earlier);
        let state = if merges_earlier_first { "merged" } else { "finished" };
        eventually("the earlier run ends", || (project.status(&earlier)["state"] == state).then_some(()));
        assert_eq!(project.sh("ls a | xargs"), "file fix-first fix-second");
        assert_eq!(project.stored("main", "agent-log.html").matches("<article").count(), 2);
    }
}

#[test]
fn what_the_owner_edits_in_the_backlog_survives_or_is_held_as_a_conflict() {
    let project = with_backlog("## Queue\n- One\n", "");
    project.specialist(&format!("touch $SHARED/began; until [ -e $SHARED/go ]; do sleep 0.05; done; {BUILDS}"));
    let id = project.plan_night(&[]);
    project.start(&id);
    eventually("the worker begins", || project.shared("began").exists().then_some(()));
    project.write("BACKLOG.md", "## Queue\n- One\n- Two\n").commit("Add at night").sh("touch $SHARED/go");
    project.wait(&id).exits(0);
    assert_eq!(project.section(&format!("takim/{id}"), "Queue"), "- Two");

    project.write("BACKLOG.md", "## Queue\n- One, but better\n- Two\n").commit("Reword in the morning");
    project.takim(&["verify", &id]).exits(4).says("conflicts with the run branch").says("BACKLOG.md");
    project.takim(&["night"]).exits(1).says(&format!("takim abort {id}"));
    holds(&project.stored("main", "BACKLOG.md"), "One, but better");
}

#[test]
fn dropping_a_landed_fix_puts_its_bug_back() {
    let project = with_backlog("## Bugs\n- First\n- Second\n", "");
    let id = project.agent_night(&["--repeat"], 0);
    project.takim(&["drop", &id, "fix-first"]).exits(0);
    project.wait(&id).exits(0);
    project.merge(&id).exits(0);
    assert_eq!(project.sh("ls a | xargs"), "file fix-second");
    holds(&project.section("main", "Bugs"), "blocked: dropped by the owner");
    assert!(project.stores("fix/first", "a/fix-first"));
    project.takim(&["night"]).exits(0).says("Nothing to do");
}

#[test]
fn promise_5_a_worker_cannot_change_the_books_and_no_secret_of_its_report_is_logged() {
    let project = with_backlog("## Bugs\n- First\n- Second\n", "");
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let tells = reports("pass", &format!("I used {token}"));
    project.specialist(&format!("{BUILDS}; {tells}; [ $TAKIM_TASK != fix-first ] || echo >> BACKLOG.md"));
    let id = project.agent_night(&["--repeat"], 4);
    assert_eq!(project.task_states(&id), "fix-first held, fix-second landed");
    assert!(!project.sh("git log -p --branches").contains(&token));
}

#[test]
fn planning_says_how_to_make_or_commit_the_backlog_and_a_stale_plan_does_not_start() {
    let project = Project::new();
    project.takim(&["night"]).exits(1).says("there is no BACKLOG.md").says("## Queue");
    project.write("BACKLOG.md", "## Queue\n- One\n");
    let refusal = project.takim(&["night"]).exits(1).err;
    project.sh(refusal.lines().find(|line| line.contains("git -C")).unwrap());
    project.takim(&["night", "--until", "soon"]).exits(2);

    let id = project.plan_night(&[]);
    project.write("BACKLOG.md", "## Queue\n- Other\n").commit("Change my mind");
    project.typed(&["start", &id], &format!("baslat {id}")).exits(1).says("BACKLOG.md has changed");
}

#[test]
fn the_demo_shows_each_stage() {
    let mut project = Project::new();
    project
        .env
        .extend([("DEMO_PACE".into(), "0".into()), ("TMPDIR".into(), project.root.path().display().to_string())]);
    let demo = project.takim(&["demo", "night", "--json"]).exits(0).json();
    project.repo = demo["checkout"].as_str().unwrap().into();
    let id = demo["id"].as_str().unwrap();
    project.start(id);
    project.wait(id).exits(4);
    let status = project.status(id);
    let tasks = status["tasks"].as_array().unwrap().iter();
    let kind = |task: &Value| task["id"].as_str().unwrap().split('-').next().unwrap().to_owned();
    let passes = Vec::from_iter(tasks.map(|task| format!("{} {}", kind(task), task["state"].as_str().unwrap())));
    assert_eq!(passes, ["fix landed", "feat built", "review reported", "fix built", "review landed", "feat held"]);
    project.merge(id).exits(0);
}
