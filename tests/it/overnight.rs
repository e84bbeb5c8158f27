//! A night from `baslat` to its close: the team, the merge queue, and what is held.

use crate::model::{Login, Model, Step};
use crate::probe::*;
use crate::project::*;

/// Settings with no architect. More keys of `[overnight]` may follow.
pub const ALONE: &str = "[overnight]\narchitect = false";
/// Fails while any file in `a/` says `bad`.
pub const NO_BAD: &str = "checks = ['! grep -rh bad a']";
const NOTE_TURN: &str = "echo $TAKIM_ROLE:$TAKIM_TASK >> $SHARED/turns; cat > $SHARED/$TAKIM_ROLE-$TAKIM_TASK.prompt; case $TAKIM_ROLE:$TAKIM_TASK in";

/// A project with an open spec for each id and extra lines. `cases` are arms of a `case` on `ROLE:TASK`; without one,
/// an implementer adds `a/TASK` and the others change nothing.
pub fn specs(settings: &str, specs: &[(&str, &str)], cases: &str) -> Project {
    let project = Project::new();
    for (id, lines) in specs {
        project.write(format!("specs/{id}-work.md"), &format!("# Work on {id}\n\n**Status:** open\n{lines}\n"));
    }
    project.configure(settings).works(cases).judges("").commit("Specs");
    project
}

pub fn report(verdict: &str, summary: &str) -> String {
    format!(r#"echo '{{"verdict": "{verdict}", "summary": "{summary}"}}' > "$TAKIM_REPORT""#)
}

impl Project {
    pub fn works(&self, cases: &str) -> &Self {
        self.worker(&format!("{NOTE_TURN} {cases} implementer:*) echo work > a/$TAKIM_TASK;; esac"))
    }

    pub fn judges(&self, cases: &str) -> &Self {
        self.judge(&format!("{NOTE_TURN} {cases} *) {PASS};; esac"))
    }

    #[track_caller]
    pub fn night_plan(&self, options: &[&str]) -> String {
        let until: &[&str] = if options.contains(&"--until") { &[] } else { &["--until", "8h"] };
        let plan = self.takim(&[&["overnight", "--json"], until, options].concat()).exits(0).json();
        plan["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn night(&self, options: &[&str]) -> String {
        let id = self.night_plan(options);
        self.start(&id);
        id
    }

    /// Every turn so far, as `ROLE:TASK`.
    pub fn turns(&self) -> Vec<String> {
        self.sign("turns").lines().map(str::to_owned).collect()
    }

    pub fn turns_of(&self, role: &str) -> Vec<String> {
        self.turns().iter().filter_map(|turn| Some(turn.strip_prefix(role)?.strip_prefix(':')?.to_owned())).collect()
    }

    /// Such as `pkg1 landed, pkg2 held`.
    pub fn states(&self, id: &str) -> String {
        let run = self.replayed(id);
        Vec::from_iter(run.tasks.iter().map(|task| format!("{} {}", task.id(), run.task_state(task)))).join(", ")
    }

    #[track_caller]
    pub fn comes_to(&self, id: &str, state: &str) {
        eventually(state, || self.states(id).contains(state).then_some(()));
    }
}

#[test]
fn specs_land_after_their_dependencies_and_only_their_status_line_changes() {
    let project = specs(ALONE, &[("pkg2", "**Depends on:** pkg1")], "*:pkg2) cp a/pkg1 a/pkg2;;");
    let spec =
        |status: &str| format!("\u{feff}# Işık  \r\n\r\n**Status:** {status}\r\n\r\n\tStatus: open\r\nno line end");
    let id = project.write("specs/pkg1-ışık.md", &spec("open")).commit("Spec").night(&[]);
    project.wait(&id).exits(0).says("2 landed").says("checks passed").says("Time: work");
    assert_eq!(project.turns(), ["implementer:pkg1", "reviewer:pkg1", "implementer:pkg2", "reviewer:pkg2"]);
    assert_eq!(project.sh("git log -1 --format=%s"), "Spec");
    project.merge(&id).exits(0);
    assert_eq!(std::fs::read_to_string(project.repo.join("specs/pkg1-ışık.md")).unwrap(), spec("done"));
    assert_eq!(project.sh("cat a/pkg2; git status --porcelain"), "work");
    project.takim(&["overnight"]).exits(0).says("No spec is open");
}

#[test]
fn two_work_at_once_and_never_two_whose_file_lists_overlap() {
    let files = "## Files to modify\n\n| File | Change |\n|---|---|\n| `a/file` | more |";
    let all = [("pkg1", files), ("pkg2", files), ("pkg3", ""), ("pkg4", "")];
    let project = specs(ALONE, &all, &format!("*) {RENDEZVOUS}; echo work > b/$TAKIM_TASK;;"));
    let id = project.night(&[]);
    project.comes_to(&id, "pkg1 working, pkg2 waiting, pkg3 working, pkg4 waiting");
    project.give_sign("go");
    project.wait(&id).exits(0).says("4 landed");
}

#[test]
fn promise_5_a_spec_may_not_change_another_spec_or_leave_its_write_scope() {
    let all = [("pkg1", ""), ("pkg2", "**Write scope:** `b/`"), ("pkg3", "**Depends on:** pkg1"), ("pkg4", "")];
    let project = specs(ALONE, &all, "*:pkg1) echo more >> specs/pkg4-work.md;;");
    let id = project.night(&[]);
    project.wait(&id).exits(4).says("because of specs/pkg4-work.md").says("because of a/pkg2").says("waits for pkg1");
    assert!(project.states(&id).contains("pkg4 landed") && project.turns_of("fixer").is_empty());
    project.merge(&id).exits(0).says("pkg1 is held, and is not merged");
    assert_eq!(project.sh("git diff --name-only main^ main"), "a/pkg4\nspecs/pkg4-work.md");
}

#[test]
fn the_architects_picks_and_new_specs_go_first_and_the_scribe_records_what_landed() {
    let cases = format!(
        "*:architect-1) echo '**Status:** open' > specs/pkg3-new.md; echo Cited > notes/sky.md; {};;
         docs-scribe:*) grep -c 'is landed' $SHARED/docs-scribe-*.prompt > STATUS.md;;",
        report("pass", "pkg1 can wait. Picks: pkg3, pkg2")
    );
    let settings = "[overnight]\nimplementers = 1\nnotes = 'notes'\nstatus_pages = ['STATUS.md']";
    let project = specs(settings, &[("pkg1", ""), ("pkg2", "")], &cases);
    project.write("notes/old.md", "").write(".claude/agents/architect.md", "Think of the owls.").commit("Own role");
    let id = project.night(&[]);
    project.wait(&id).exits(0).says("Specs and pages written or updated").says("specs/pkg3-new.md");
    assert_eq!(project.turns_of("implementer"), ["pkg3", "pkg2", "pkg1"]);
    assert_eq!(project.turns_of("architect"), ["architect-1", "architect-2"]);
    assert!(project.sign("architect-architect-1.prompt").contains("Think of the owls."));
    project.merge(&id).exits(0);
    assert_eq!(project.sh("cat STATUS.md notes/sky.md specs/pkg3-new.md"), "3\nCited\n**Status:** done");
}

#[test]
fn only_and_skip_bind_the_architect() {
    let cases = format!(
        "*:architect-1) echo '**Status:** open' > specs/pkg3-new.md; {};;",
        report("pass", "Picks: pkg2, pkg3")
    );
    for (wish, ran) in [(["--only", "pkg1"], &["pkg1"][..]), (["--skip", "PKG2"], &["pkg3", "pkg1"])] {
        let project = specs("[overnight]\nimplementers = 1", &[("pkg1", ""), ("pkg2", "")], &cases);
        project.wait(&project.night(&wish)).exits(0).says(&format!("named by {}", wish[0]));
        assert_eq!(project.turns_of("implementer"), ran);
    }
}

#[test]
fn promise_5_the_architect_writes_specs_and_nothing_else() {
    for path in ["a/file", "specs/run.sh", "specs/pkg2-work.md"] {
        let project = specs("", &[("pkg1", ""), ("pkg2", "")], &format!("*:architect-1) echo more >> {path};;"));
        let id = project.night(&["--skip", "pkg2"]);
        project.wait(&id).exits(4).says(&format!("architect-1: none of it lands, because of {path}"));
        assert_eq!(project.states(&id), "pkg1 landed, pkg2 skipped, architect-1 held, architect-2 reported");
    }
}

#[test]
fn a_failure_is_explained_and_fixed_and_the_same_one_twice_goes_to_the_architect_and_the_owner() {
    let cases = format!(
        "implementer:*) echo bad > a/$TAKIM_TASK;; fixer:pkg1) echo good > a/pkg1;; fixer:*) date +%N > b/try;;
         architect:pkg*) {};;",
        report("pass", "Try the other end.")
    );
    let project = specs(NO_BAD, &[("pkg1", ""), ("pkg2", "")], &cases);
    let id = project.judges(&format!("gate-failure-reviewer:*) {};;", report("fail", "It is the word."))).night(&[]);
    project.wait(&id).exits(4).says("It is the word.").says(&format!("takim retry {id} pkg2"));
    assert!(project.states(&id).starts_with("pkg1 landed, pkg2 held"));
    assert!(project.sign("fixer-pkg1.prompt").contains("It is the word."));
    assert!(project.sign("fixer-pkg2.prompt").contains("Try the other end."));
    let turns = project.turns();
    let turns = Vec::from_iter(
        turns.iter().filter_map(|turn| turn.strip_suffix(":pkg2")).filter(|it| !it.contains("reviewer")),
    );
    assert_eq!(turns, ["implementer", "fixer", "architect", "fixer"]);

    project.works("fixer:*) echo good > a/pkg2;;").takim(&["retry", &id, "pkg2", "--note", "Say good."]).exits(0);
    project.wait(&id).exits(0).says("2 landed");
    assert!(project.sign("fixer-pkg2.prompt").contains("Say good."));
}

#[test]
fn a_conflict_and_a_reviewers_objection_go_to_the_fixer() {
    let cases = format!(
        "implementer:pkg1) echo one > a/file;; implementer:pkg2) {RENDEZVOUS}; echo two > a/file;;
         fixer:pkg2) grep -q '^<<<<' a/file && echo both > a/file;; fixer:pkg3) echo licensed > a/pkg3;;"
    );
    let project = specs(ALONE, &[("pkg1", ""), ("pkg2", ""), ("pkg3", "")], &cases);
    project.judges(&format!("*:pkg3) {PASS}; grep -q licensed a/pkg3 || {};;", report("fail", "No licence.")));
    let id = project.night(&[]);
    project.comes_to(&id, "pkg1 landed");
    project.give_sign("go");
    project.see_merged(&id);
    assert_eq!(project.sh("cat a/file a/pkg3"), "both\nlicensed");
    assert!(project.sign("fixer-pkg3.prompt").contains("No licence."));
}

#[test]
fn promise_3_a_batch_that_fails_the_hardware_gate_is_split_and_its_culprit_waits_for_kabul() {
    let settings = format!(
        "checks = ['grep -q work b/file || exit 0; {RENDEZVOUS}']\n[limits]\nfixes = 0\n{ALONE}\n\
         [hardware]\ncommand = 'echo $(ls a) >> $SHARED/gates; test ! -e a/pkg3'\npaths = ['a']"
    );
    let cases = "*:pkg1) echo work > b/file;; *) until [ -e $SHARED/here ]; do sleep 0.02; done; touch a/$TAKIM_TASK;;";
    let project = specs(&settings, &[("pkg1", ""), ("pkg2", ""), ("pkg3", "")], cases);
    let id = project.night(&[]);
    project.comes_to(&id, "pkg1 verifying, pkg2 queued, pkg3 queued");
    project.give_sign("go");
    let standup = project.wait(&id).exits(4).says("hardware gate not needed").says("Hardware verdicts").out;
    assert!(standup.find("Action items").unwrap() < standup.find("Landed").unwrap());
    assert_eq!(project.states(&id), "pkg1 landed, pkg2 landed, pkg3 held");
    let gates = project.sign("gates");
    assert!(gates.starts_with("file pkg2 pkg3\n") && gates.matches("pkg2 pkg3").count() == 1, "{gates}");

    project.typed(&["accept", &id, "pkg3"], "kabul pkg3").exits(0);
    project.wait(&id).exits(0).says("hardware gate FAILED");
    project.merge(&id).exits(0);
    assert!(project.sh("git log -1 --format=%B").contains("The owner accepted a failed hardware gate for pkg3"));
    assert_eq!(project.sign("gates").lines().count(), gates.lines().count());
}

#[test]
fn a_usage_limit_is_waited_out() {
    let limit = r#"echo "{\"resume_at\": \"$(date -u -d '2 seconds' +%FT%TZ)\"}" > $TAKIM_REPORT; exit 75"#;
    let project = specs(ALONE, &[("pkg1", "")], &format!("*) [ $TAKIM_ATTEMPT = 2 ] || {{ {limit}; }}; touch a/new;;"));
    project.wait(&project.night(&[])).exits(0).says("1 landed");
    assert_eq!(project.turns_of("implementer"), ["pkg1", "pkg1"]);
}

#[test]
fn an_unconfined_worker_that_changes_the_checkout_halts_dispatch() {
    let project = specs(&format!("confine = false\n{ALONE}\nimplementers = 1"), &[("pkg1", ""), ("pkg2", "")], "");
    project.works(&format!("*:pkg1) touch a/new; echo stray > {}/b/file;;", project.repo.display()));
    let id = project.night(&[]);
    project.wait(&id).exits(4).says("your checkout changed").says("b/file");
    assert_eq!(project.turns(), ["implementer:pkg1"]);
    project.takim(&["resume", &id]);
    project.wait(&id).exits(0).says("2 landed");
}

#[test]
#[ignore = "needs the real CLIs in TAKIM_TEST_AGENTS"]
fn a_night_runs_with_either_cli_and_the_architect_takes_up_its_thread() {
    for (agent, reviewer) in [("claude", "codex"), ("codex", "claude")] {
        let (mut project, model) = (specs("", &[("pkg1", "")], ""), Model::start());
        project.env.extend(model.environment(project.root.path(), Login::ApiKey));
        project.write("takim.toml", &format!("agent = '{agent}'\nreviewer = '{reviewer}'\nchecks = ['ls a/*']"));
        let survey = "Pick the two to four";
        model.script("Sign off the change of", [Step::verdict("pass", "It does what the spec asks.")]);
        model.script(
            survey,
            [
                Step::write("specs/pkg2-new.md", "# New\n\n**Status:** open\n"),
                Step::verdict("pass", "Mind the owls. Picks: pkg2"),
                Step::shell("echo '**Status:** parked' > specs/pkg3-later.md"),
                Step::text("Nothing more."),
            ],
        );
        for task in ["pkg1", "pkg2"] {
            model.script(
                &format!("Your task: {task}"),
                [Step::write(&format!("a/{task}"), "new\n"), Step::text("Done.")],
            );
        }
        let id = project.commit("Real agents").night(&[]);
        project.wait(&id).exits(0).says("2 landed").says("specs/pkg3-later.md");
        let second = model.requests(survey)[2].to_string();
        assert!(second.contains("Mind the owls.") && second.contains("Your task: architect-2"), "{agent} began afresh");
        project.merge(&id).exits(0);
    }
}
