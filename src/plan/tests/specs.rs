use super::*;
use crate::plan::spec::{Status, Surveyed, survey, with_status};

fn folder(files: &[(&str, &str)]) -> Vec<Surveyed> {
    survey(&Vec::from_iter(files.iter().map(|(name, text)| (format!("specs/{name}"), text.as_bytes().to_vec()))))
}

fn open(depends: &str) -> String {
    format!("# T\n\n**Status:** open\n**Depends on:** {depends}\n**Blocks:** pkg99\n\n---\n\nSee pkg98.\n")
}

fn ids(surveyed: &[Surveyed]) -> Vec<&str> {
    surveyed.iter().map(|one| one.spec.id.as_str()).collect()
}

const WHOLE: &str = "# pkg27a — Soft shadows\n\n**Track:** A  \n**Status:** open — after the audit  \n\
    **Depends on:** none\n**Write scope:** `src/light/`, `tests/*.py` (not `docs/`)\n\n```\nStatus: done\n```\n\n\
    ### Files to create\n\n| File | Purpose |\n|---|---|\n| `./src/light/soft.cpp` | Uses `other.h` |\n\n\
    ### Files to modify\n\n- `src\\scene.h:120-140` — see `x.h`\n- src/a.rs#L3: the loop\n- `Makefile`\n- None\n\n\
    ### Notes\n\n- `not/this.rs`\n";

#[test]
fn a_spec_reads_the_same_however_it_was_saved() {
    for bytes in as_saved(WHOLE).into_iter().chain([WHOLE.into()]) {
        let [one] = &survey(&[("specs/pkg27a-soft.md".into(), bytes)])[..] else { panic!("not one spec") };
        assert_eq!((one.spec.id.as_str(), &*one.spec.title, &one.obstacle), ("pkg27a", "Soft shadows", &None));
        assert_eq!(one.spec.files, ["src/light/soft.cpp", "src/scene.h", "src/a.rs", "Makefile"]);
        assert_eq!(one.spec.scope.as_ref().unwrap().patterns(), ["src/light", "tests/*.py"]);
    }
}

#[test]
fn only_the_status_word_is_rewritten_in_any_encoding() {
    let done = WHOLE.replace("open — after", "done — after");
    for (before, after) in as_saved(WHOLE).into_iter().zip(as_saved(&done)) {
        assert_eq!(with_status(&before, "done").unwrap(), after);
    }
    assert_eq!(with_status(b"# \xfe\xf0\nStatus: open\n\xff", "done").unwrap(), b"# \xfe\xf0\nStatus: done\n\xff");
    assert_eq!(with_status(b"**Status:**\n**Track:** A\n", "done"), None);
    assert_eq!(with_status(b"# No status\n", "done"), None);
}

#[test]
fn a_status_is_found_in_each_way_that_people_write_it() {
    for form in [
        "**Status**: open",
        "- **status:** open <!-- or done -->",
        "> __Status:__ open",
        "**Status: open**",
        "---\nstatus: \"open\"\n---",
        "## Status\n\nopen\n\n## Goal",
        "## 📌 Status: open",
        "| Field | Value |\n|---|---|\n| **Status** | open |",
        "**Track:** A · **Status:** open · **Owner:** me",
        "<!--\nStatus: done\n-->\nStatus: open",
    ] {
        let surveyed = folder(&[("pkg1.md", form)]);
        assert_eq!((&surveyed[0].spec.status, &surveyed[0].obstacle), (&Status::Open, &None), "{form}");
        assert_eq!(with_status(form.as_bytes(), "done").unwrap(), form.replace("open", "done").as_bytes(), "{form}");
    }
}

#[test]
fn the_first_word_is_the_status_and_an_unknown_one_is_never_guessed_at() {
    let status = |value| folder(&[("pkg1.md", &format!("**Status:** {value}"))]).pop().map(|one| one.spec.status);
    for done in ["DONE (PR #12)", "✅ **Implemented**", "complete.", "merged—in May", "~~open~~ done", "İMPLEMENTED"]
    {
        assert_eq!(status(done), None, "{done}");
    }
    assert_eq!(status("Open, not done"), Some(Status::Open));
    for other in ["not done", "in-progress", "opened", "done-ish", "done?", "open / in-progress / done"] {
        assert_eq!(status(other), Some(Status::Other(other.into())));
    }
}

#[test]
fn dependencies_are_picked_out_of_prose() {
    let depends = |series: [&str; 3], line: &str| {
        let names = series.map(|id| format!("{id}-x.md"));
        let mut files = Vec::from_iter(names.iter().map(|name| (&**name, "Status: done")));
        let text = open(line);
        files.push(("mine.md", &text));
        folder(&files).remove(0).spec.depends.join(" ")
    };
    for (line, named) in [
        ("pkg1 (the pkg7 (old) system), **pkg12a**", "pkg1 pkg12a"),
        ("pkg12 done,\n  pkg1 / pkg77 outputs, PR #412, CUDA 12.8, v2, utf8", "pkg12 pkg1 pkg77"),
        ("\n- `pkg1`: the registry\n- [textures](../specs/pkg12-x.md)", "pkg1 pkg12"),
        ("none — pkg12 builds on this", ""),
        ("~~pkg1~~ PKG12's table, https://example.com/pkg5", "PKG12"),
        ("**pkg1** — land order: pkg1 → pkg7. **Related (soft):** pkg8; pkg9. Needs pkg12, as mine says", "pkg1 pkg12"),
        ("pkg1–pkg12", "pkg1 pkg12"),
        ("pkg1 (never closed, pkg12", "pkg1 pkg12"),
    ] {
        assert_eq!(depends(["pkg1", "pkg12", "pkg12a"], line), named, "{line}");
    }
    let numbers = ["0041", "0042", "0043"];
    assert_eq!(depends(numbers, "0042 and 0050, PR 41, #43, Python 3.12, since 2026, 2026-05-01"), "0042 0050");
    assert_eq!(depends(numbers, "0041..0043"), "0041 0042 0043");
    assert_eq!(depends(["TASK-7", "TASK-8", "TASK-9"], "task-7, TASK-10, RFC-9"), "task-7 TASK-10");
}

#[test]
fn specs_come_in_dependency_order_and_otherwise_in_natural_order() {
    let surveyed = folder(&[
        ("pkg10-c.md", &open("none")),
        ("pkg1-a.md", &open("pkg3, pkg4")),
        ("pkg04-d.md", "Status: done\nDepends on: pkg1, pkg500"),
        ("pkg3-b.md", &open("")),
        ("pkg2-template-engine.md", &open("pkg04")),
        ("pkg2-notes.md", "Findings"),
        ("2026-05-01-standup.md", "Notes"),
        ("TEMPLATE.md", &open("pkgXX")),
        ("0000-template.md", &open("")),
        ("README.md", &open("")),
        ("pkg5.png", ""),
    ]);
    assert_eq!(ids(&surveyed), ["pkg2", "pkg3", "pkg1", "pkg10"]);
    assert!(surveyed.iter().all(|one| one.obstacle.is_none()), "{surveyed:?}");
    assert_eq!(surveyed[2].waits_for, [surveyed[1].spec.id.clone()]);
}

#[test]
fn a_fault_blocks_only_the_specs_concerned() {
    let large = open("") + &"x".repeat(1 << 20);
    let cases = [
        ("pkg1.md", open("pkg2"), "depends on pkg2, which cannot run"),
        ("pkg2.md", open("pkg3"), "cycle: pkg2 → pkg3 → pkg2"),
        ("pkg3.md", open("pkg2"), "cycle: pkg3 → pkg2 → pkg3"),
        ("pkg4.md", open("pkg40"), "pkg40, and no spec has that id"),
        ("pkg5-a.md", open(""), "specs/PKG5-b.md and specs/pkg5-a.md"),
        ("pkg6.md", "Status: parked".into(), "`parked`"),
        ("pkg7.md", "# Forgot".into(), "no Status line"),
        ("pkg8.md", "Status: open\nWrite scope: ../x".into(), "Write scope"),
        ("pkg9.md", "Status: open\nWrite scope: `src/` except `src/gpu`".into(), "exception"),
        ("pkg11.md", large, "1 MiB"),
        ("pkg12.md", open("pkg12"), "cycle: pkg12 → pkg12"),
        ("my idea.md", open(""), "rename the file"),
    ];
    let mut files = Vec::from_iter(cases.iter().map(|(name, text, _)| (*name, &**text)));
    files.extend([("PKG5-b.md", "Status: done"), ("pkg10.md", "Status: open")]);
    let surveyed = folder(&files);
    assert_eq!(surveyed.len(), cases.len() + 1);
    let obstacle =
        |name| surveyed.iter().find(|one| one.spec.path == format!("specs/{name}")).unwrap().obstacle.clone();
    for (name, _, reason) in &cases {
        assert!(obstacle(*name).unwrap().contains(reason), "{name}: {:?}", obstacle(name));
    }
    assert_eq!(obstacle("pkg10.md"), None);
    assert!(ids(&surveyed).contains(&"spec-my-idea"));
}

#[test]
fn any_graph_lists_each_spec_once_and_blocks_just_those_that_reach_a_cycle() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let needs: Vec<Vec<usize>> =
            (0..9).map(|_| (0..random.usize(..3)).map(|_| random.usize(..9)).collect()).collect();
        let line = |needs: &[usize]| Vec::from_iter(needs.iter().map(|need| format!("pkg{need}"))).join(", ");
        let files = needs.iter().enumerate().map(|(n, needs)| (format!("pkg{n}.md"), open(&line(needs)).into()));
        let surveyed = survey(&Vec::from_iter(files));
        let mut can_run = [false; 9];
        // A spec's own id is a dependency only where it stands alone.
        let is_prose = |n: usize, need: usize| need == n && needs[n].iter().any(|other| *other != n);
        for n in (0..9).cycle().take(81) {
            can_run[n] = needs[n].iter().all(|need| can_run[*need] || is_prose(n, *need));
        }
        assert_eq!(surveyed.len(), 9, "seed {seed}");
        for (place, one) in surveyed.iter().enumerate() {
            assert_eq!(
                one.obstacle.is_none(),
                can_run[one.spec.id.as_str()[3..].parse::<usize>().unwrap()],
                "seed {seed}"
            );
            let earlier = ids(&surveyed[..place]);
            assert!(one.obstacle.is_some() || one.waits_for.iter().all(|id| earlier.contains(&id.as_str())));
        }
    }
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let spec = |n: usize| (format!("pkg{n}.md"), format!("Status: open\nDepends on: pkg{}", n + 1).into_bytes());
    let files: Vec<_> = (0..3000).map(spec).chain([("pkg3000.md".into(), "Status: open".into())]).collect();
    let surveyed = survey(&files);
    assert_eq!((surveyed.len(), ids(&surveyed)[0], &surveyed[3000].obstacle), (3001, "pkg3000", &None));
}
