//! `takim.toml`.

use std::time::Duration;

use super::*;
use crate::engine::{Limits, Protected, Thresholds};

const RENDERER: &str = include_str!("../../../examples/config/renderer.toml");

#[test]
fn no_file_means_safe_defaults() {
    let config = Checkout::new().load().unwrap();
    assert!(config.confine && config.checks.is_none() && config.writable.is_empty());
    let spending =
        crate::engine::SpendingPolicy { is_default_budget: true, charges_tokens: true, ..Default::default() };
    let expected_limits =
        Limits { budget_usd: Some(100.0), consecutive_failures: Some(3), spending, ..Limits::default() };
    assert_eq!(config.limits, expected_limits);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_plan() {
    let checkout = Checkout::new();
    checkout.config(RENDERER).unwrap();
    let clean = checkout.plan(TASK).unwrap();
    let recased = RENDERER
        .replace("[limits]", "[Limits]")
        .replace("agent =", "AGENT =")
        .replace("\"codex\"", "\"Codex\"")
        .replace("roles.docs-scribe", "Roles.Docs_Scribe")
        .replace("1h30m", "1H 30M");
    for saved in as_saved(RENDERER).into_iter().chain([recased.into()]) {
        checkout.config(saved).unwrap();
        assert_eq!(checkout.plan(TASK).unwrap(), clean);
    }
}

#[test]
fn times_and_sizes_are_read_as_people_type_them() {
    let checkout = Checkout::new();
    let times = [("90s", 90), ("60m", 3600), ("1h30m", 5400), ("2 hours", 7200), ("1.5h", 5400), (" 45 Min ", 2700)];
    for (typed, seconds) in times.into_iter().chain([("1 day", 86400), ("PT2M", 120), ("01:30:00", 5400)]) {
        let limits = checkout.config(format!("limits.worker = '{typed}'")).unwrap().limits;
        assert_eq!(limits.worker, Duration::from_secs(seconds), "{typed}");
    }
    let limits =
        checkout.config("[limits]\nlog = '2gb'\nfree_disk = '1 MiB'\nfixes = 0\nbudget_usd = 2.5").unwrap().limits;
    assert_eq!((limits.log_bytes, limits.free_disk_bytes), (2_000_000_000, Some(1 << 20)));
    assert_eq!((limits.fixes, limits.budget_usd), (0, Some(2.5)));
}

#[test]
fn each_fault_names_the_file_the_line_and_the_cause() {
    let checkout = Checkout::new();
    for (text, cause) in [
        ("\nchekcs = []", "unknown key `chekcs`; the nearest is `checks`"),
        ("[limits]\nreviewer = 'codex'", "`reviewer` is a top-level key"),
        ("[limits]\nbudget = 5", "the nearest is `budget_usd`"),
        ("[night]\nstopat = '06:00'", "the nearest is `stop_at`"),
        ("\nchecks = 'make'", "expected a list"),
        ("checks = ['a',\n ' ']", "empty"),
        ("\nagent = claude", "agent = claude"),
        ("\nagent = 'claud'", "unknown agent `claud`; the nearest is `claude`"),
        ("[roles.fixer]\nfallback = 'x'", "unknown agent `x`"),
        ("\n[roles.architekt]", "the nearest is `architect`"),
        ("[roles.fixer]\nprompt = 'none.md'", "cannot read"),
        ("\n[agents.x]", "no program"),
        ("\n[agents.x]\nkind = 'clod'", "unknown kind"),
        ("\n[agents.x]\ncommand = ['sh']\nmodel = 'opus'", "takes no `model`"),
        ("[limits]\nworker = 60", "60 is not a length of time"),
        ("[limits]\nworker = '1:30'", "not a length of time"),
        ("[limits]\nidle = '-5m'", "not a length of time"),
        ("[limits]\nidle = '0s'", "above zero"),
        ("[limits]\nlog = 10", "not a size"),
        ("[limits]\nfixes = -1", "from 0 to 100"),
        ("[limits]\nbudget_usd = nan", "not a number"),
        ("[limits]\nbudget_usd = 0", "no cap"),
        ("[limits]\nbudget_usd = 'off'", "or \"none\""),
        ("[limits]\nconsecutive_failures = -1", "must not be negative"),
        ("\n[hardware]\nssim = 0.9", "missing key `command`"),
        ("[hardware]\nssim = 95\ncommand = 'x'", "from 0 to 1"),
        ("[hardware]\npaths = []\ncommand = 'x'", "never run"),
        ("[hardware]\nreferences = '../x'\ncommand = 'x'", "`..`"),
        ("[overnight]\nmerge = 'noon'", "`morning` or `auto`"),
        ("\nprotected = ['[a']", "not a glob"),
        ("\nwritable = ['$HOME/x']", "cannot be expanded"),
    ] {
        bad_input(checkout.config(text), &[cause, "takim.toml, line 2: "]);
    }
    bad_input(checkout.config(b"\n# \xfe\n"), &["line 2: this is not UTF-8"]);
}

#[test]
fn writable_folders_become_absolute() {
    let checkout = Checkout::new();
    let writable = checkout.config("writable = ['~/takim-cache', '../cache', 'target/']").unwrap().writable;
    let repo = &checkout.project.checkout;
    let home = crate::home::of_user().unwrap().canonicalize().unwrap();
    assert_eq!(writable, [home.join("takim-cache"), repo.with_file_name("cache"), repo.join("target")]);
}

#[test]
fn promise_5_writable_never_opens_the_checkout_or_its_git() {
    let checkout = Checkout::new();
    let repo = &checkout.project.checkout;
    std::os::unix::fs::symlink(repo, repo.with_file_name("link")).unwrap();
    for path in [".", "..", "/", "../link", "new/..", ".git", ".git/hooks", "../link/.git/new"] {
        bad_input(checkout.config(format!("writable = ['{path}']")), &["would let jobs write"]);
    }

    fs::remove_dir(repo.join(".git")).unwrap();
    checkout.write(".git", "gitdir: ../main/.git/worktrees/repo\n");
    checkout.write("../main/.git/worktrees/repo/commondir", "../..\n");
    for path in ["../main", "../main/.git/hooks", ".git"] {
        bad_input(checkout.config(format!("writable = ['{path}']")), &["the repository's .git"]);
    }
}

#[test]
fn a_protected_path_may_start_with_a_dot_and_a_slash() {
    let config = Checkout::new().config(r"protected = ['./models', 'data\raw', '!./a.db']").unwrap();
    let protected = Protected::new(&config.protected).unwrap();
    assert!(protected.contains("models/a") && protected.contains("data/raw/a") && !protected.contains("a.db"));
}

#[test]
fn an_image_inherits_the_thresholds_that_it_does_not_set() {
    let text = "[hardware]\ncommand = 'x'\nreferences = './ref/'\ndelta_e = 2\n[hardware.images.'Sky.png']\nssim = 0.5";
    let hardware = Checkout::new().config(text).unwrap().hardware.unwrap();
    assert_eq!(hardware.image_thresholds["Sky"], Thresholds { ssim: 0.5, delta_e: Some(2.0), gain: 0.05 });
    assert_eq!((hardware.references.as_deref(), hardware.look), (Some("ref"), true));
    assert_eq!(hardware.limit, Duration::from_mins(90));
}
