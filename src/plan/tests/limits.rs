//! What is past a limit in `docs/limits.md` is refused, and the message names the limit.

use super::*;
use crate::plan::backlog::Backlog;
use crate::plan::spec::survey;

fn numbered(count: usize, each: &str) -> String {
    (0..count).map(|number| each.replace('N', &number.to_string())).collect()
}

#[test]
fn settings_and_plans_past_a_limit_are_refused() {
    let checkout = Checkout::new();
    let scope = |list: String| TASK.replace("'src/'", &list);
    for (plan, cause) in [
        (format!("{{\"workers\": {}", "[".repeat(100_000)), "line 1"),
        (scope(numbered(201, "'N',")), "line 4: this list has more than 200 paths"),
        (scope(numbered(2, &format!("'N{}',", "?".repeat(501)))), "line 4: this list has more than 1000 wildcards"),
        (scope(numbered(21, &format!("'N{}',", "a".repeat(990)))), "longer than 20000 bytes"),
        (scope(format!("'{}'", "a".repeat(1001))), "longer than 1000 bytes"),
    ] {
        bad_input(checkout.plan(plan), &[cause]);
    }
    for (settings, cause) in [
        ("#".repeat((1 << 20) + 1), "1 MiB"),
        (format!("checks = {}", "[".repeat(100_000)), "80 levels"),
        (format!("{}a = 1", "a.".repeat(100_000)), "line 1"),
        (format!("checks = [{}]", numbered(1001, "'N',")), "more than 1000 entries"),
        (numbered(1001, "[[night.targeted]]\n"), "line 1001: a list or a table has more than 1000 entries"),
        (numbered(1001, "K_N = 1\n"), "more than 1000 entries"),
        (format!("writable = ['{}']", "a/".repeat(501)), "longer than 1000 bytes"),
        (format!("protected = ['{}']", "a".repeat(1001)), "longer than 1000 bytes"),
    ] {
        bad_input(checkout.config(settings), &[cause]);
    }
}

#[test]
fn protected_globs_that_could_match_nothing_are_refused() {
    let globs = numbered(300, &format!("'N{}',", "?".repeat(990)));
    bad_input(Checkout::new().config(format!("protected = [{globs}]")), &["too intricate"]);
}

#[test]
fn a_fifo_a_device_or_a_folder_is_no_file() {
    let stand_ins: [fn(&Path); 3] = [
        |path| rustix::fs::mkfifoat(rustix::fs::CWD, path, rustix::fs::Mode::RWXU).unwrap(),
        |path| std::os::unix::fs::symlink("/dev/zero", path).unwrap(),
        |path| fs::create_dir(path).unwrap(),
    ];
    for name in ["takim.toml", "b.md", ".claude/agents/implementer.md"] {
        for stand_in in stand_ins {
            let checkout = Checkout::new();
            checkout.write("b.md", BRIEF);
            let file = checkout.write(name, "");
            fs::remove_file(&file).unwrap();
            stand_in(&file);
            bad_input(checkout.plan(TASK.replace("goal = 'Do it.'", "brief = 'b.md'")), &[name, "not a regular file"]);
        }
    }
}

#[test]
fn a_backlog_and_a_spec_have_limits_on_counts_and_none_on_nesting() {
    let backlog = |items: String| Backlog::parse(format!("## Queue\n{items}").as_bytes()).map(|it| it.doubts());
    bad_input(backlog("- a\n".repeat(5001)), &["more than 5000 items"]);
    assert_eq!(backlog("## Queue\nprose\n".repeat(50)).unwrap().len(), 10);
    assert_eq!(backlog(format!("{}a\n{}", "- ".repeat(20_000), ">".repeat(20_000))), Ok(vec![]));

    let spec = |rest: String| survey(&[("pkg1.md".into(), format!("Status: open\n{rest}").into())]).remove(0);
    assert!(spec("Depends on: x\n".repeat(1000)).obstacle.unwrap().contains("10000 bytes"));
    assert_eq!(spec(format!("## Files\n{}", numbered(1001, "- N.rs\n"))).spec.files.len(), 1000);
}
