use super::*;
use crate::plan::backlog::Section::{self, *};
use crate::plan::backlog::{Backlog, Item};

const SECTIONS: [Section; 4] = [Bugs, Queue, InProgress, Completed];
const FILE: &str = "# Backlog\n\n### 🐛 BUGS (0)\n\n_None yet._\n\n### 📋 queue\n\n<!--\n- [ ] an example\n-->\n\n\
    9. [X] Old one\n10. [ ] **Çıktıyı** İyileştir\n    - keep `x`\n\n    ```\n    ## Completed\n    - not an item\n    ```\n\
    11. [ ] 다크 모드\n\n### Ideas\n\n- later\n";

fn titles(backlog: &Backlog, section: Section) -> Vec<String> {
    backlog.items(section).into_iter().map(|item| item.title).collect()
}

fn parse(text: &str) -> Backlog {
    Backlog::parse(text.as_bytes()).unwrap()
}

fn text_of(backlog: &Backlog) -> String {
    String::from_utf8(backlog.to_bytes()).unwrap()
}

#[test]
fn a_backlog_reads_the_same_however_it_was_saved() {
    let queue = parse(FILE).items(Queue);
    let seen = Vec::from_iter(queue.iter().map(|item| (&*item.title, &*item.slug, item.checked)));
    assert_eq!(
        seen,
        [
            ("Old one", "old-one", true),
            ("Çıktıyı İyileştir", "ciktiyi-iyilestir", false),
            ("다크 모드", "다크-모드", false)
        ]
    );
    assert!(queue[1].text.ends_with("- not an item\n    ```"), "{}", queue[1].text);
    for bytes in as_saved(FILE) {
        let backlog = Backlog::parse(&bytes).unwrap();
        let names = |items: &[Item]| Vec::from_iter(items.iter().map(|item| (item.key.clone(), item.slug.clone())));
        assert_eq!(names(&backlog.items(Queue)), names(&queue));
        assert!(backlog.items(Bugs).is_empty() && !backlog.has(Completed));
    }
}

#[test]
fn items_are_found_under_any_heading_and_bullet() {
    let backlog = parse(
        "Bugs\n----\n* None of the buttons work\n```\n- trace\n```\n+ 없음\n**Queue**\n1) [] a\nwrapped\n• ~~b~~\n- [x](link)\n\
         ## 완료 (Completed)\n### Bugs\n- fixed\n",
    );
    assert_eq!(backlog.items(Bugs)[0].text, "None of the buttons work\n```\n- trace\n```");
    assert_eq!((titles(&backlog, Bugs).len(), titles(&backlog, Completed)), (1, vec!["fixed".into()]));
    let queue = Vec::from_iter(backlog.items(Queue).into_iter().map(|item| (item.text, item.checked)));
    assert_eq!(queue, [("a\nwrapped".into(), false), ("~~b~~".into(), true), ("[x](link)".into(), false)]);
}

#[test]
fn edits_follow_the_files_style_and_encoding() {
    let after = FILE
        .replace("_None yet._", "- [ ] Crash\n  \\## Queue")
        .replace("11. [ ] 다크 모드\n", "")
        .replace("- later\n", "- later\n\n### Completed\n\n11. [X] 다크 모드 (takim: agent/feat-x, 2027-01-05)\n");
    for (before, after) in as_saved(FILE).into_iter().zip(as_saved(&after)).take(5) {
        let mut backlog = Backlog::parse(&before).unwrap();
        let key = backlog.items(Queue).remove(2).key;
        backlog.add(Bugs, "Crash\n\n## Queue").unwrap();
        backlog.move_item(&key, Completed, false, Some("agent/feat-x, 2027-01-05")).unwrap();
        assert_eq!(backlog.to_bytes(), after, "{}", text::decode(&backlog.to_bytes()));
        assert_eq!(backlog.find(&key).unwrap().0, Completed);
    }
}

#[test]
fn an_item_that_goes_and_comes_back_leaves_the_file_as_it_was() {
    for file in [
        &b"## Queue\n\n- [ ] a \xfd\n  - b\n\n- [ ] c\n\n- [ ] d\n\n## In Progress\n\n1. x"[..],
        b"## Queue\n- a\n- b\n\n## In Progress\n\n---\n",
    ] {
        let mut backlog = Backlog::parse(file).unwrap();
        let key = backlog.items(Queue).remove(0).key;
        backlog.move_item(&key, InProgress, false, None).unwrap();
        assert_eq!(backlog.find(&key).unwrap().0, InProgress);
        backlog.move_item(&key, Queue, true, None).unwrap();
        assert_eq!(backlog.to_bytes(), file, "{}", text::decode(&backlog.to_bytes()));
    }
}

#[test]
fn a_comment_on_an_edited_line_is_kept() {
    let mut backlog = parse("## Queue\n- [ ] <!-- ş --> a <!-- b -->\n## Done\n- <!-- fill in -->\n");
    let key = backlog.items(Queue).remove(0).key;
    backlog.move_item(&key, Completed, false, Some("n")).unwrap();
    let after = "## Queue\n## Done\n- <!-- fill in -->\n\n- [x] <!-- ş --> a (takim: n) <!-- b -->\n";
    assert_eq!((&*text_of(&backlog), backlog.find(&key).is_some()), (after, true));
}

#[test]
fn repeated_titles_keep_their_own_keys_and_slugs_while_the_queue_is_worked() {
    let mut backlog = parse("## Queue\n- Same\n- Same\n- Same\n  but more\n- same!\n- ../x.lock @{1} ~^:?*\n");
    let before = backlog.items(Queue);
    assert_eq!(values::distinct(before.iter().flat_map(|item| [item.key.clone(), item.slug.clone()])).len(), 10);
    for item in &before {
        assert!(git2::Reference::is_valid_name(&format!("refs/heads/fix/{}", item.slug)), "{}", item.slug);
        for to in [InProgress, Completed] {
            backlog.move_item(&item.key, to, false, Some("a (note)")).unwrap();
            assert!(before.iter().all(|item| backlog.find(&item.key).unwrap().1 == item), "{}", text_of(&backlog));
        }
    }
}

#[test]
fn promise_10_added_text_makes_one_item_and_no_markup() {
    use pulldown_cmark::{Event, Parser, Tag};
    let mut backlog = parse("");
    backlog.add(Bugs, "# a\n## Queue\n- [ ] b\n1. c\n---\n===\n```\n<!-- d\r> e\n![f](g) \\<h>").unwrap();
    let file = text_of(&backlog);
    let is_markup =
        |event: &Event| matches!(event, Event::Start(_) | Event::Html(_) | Event::InlineHtml(_) | Event::Rule);
    let markup = Vec::from_iter(Parser::new(&file).filter(is_markup));
    assert!(matches!(markup[..], [Event::Start(Tag::Heading { .. }), _, Event::Start(Tag::Item)]), "{file}");
    assert_eq!(titles(&backlog, Bugs), ["# a"]);
}

#[test]
fn what_cannot_be_read_or_edited_is_refused_and_changes_nothing() {
    let file = "## Queue\n- a\n\nNotes:\n```\nnever closed\n";
    let mut backlog = parse(file);
    let key = backlog.items(Queue).remove(0).key;
    assert!(backlog.move_item(&key, Completed, false, None).unwrap_err().in_full().contains("code fence"));
    assert!(backlog.add(Queue, " \n").is_err() && backlog.move_item("gone", Bugs, false, None).is_err());
    assert_eq!(text_of(&backlog), file);
    bad_input(Backlog::parse(&[b'x'; (1 << 20) + 1]).map(drop), &["1 MiB"]);
    bad_input(Backlog::parse(b"#\0 \0").map(drop), &["UTF-8"]);
}

/// Each line of item N holds `@N@`, so the lines that an edit may touch are known without the parser.
fn random_file(random: &mut fastrand::Rng) -> Vec<u8> {
    let mut sections = SECTIONS.to_vec();
    random.shuffle(&mut sections);
    let (mut text, mut number) = (String::from("# Mine\n"), 0);
    for section in sections.iter().take(random.usize(..=4)) {
        let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
        text += &format!("{}## {}{}\n", pick(&["", "\n"]), pick(&["", "🚧 "]), section.name());
        text += pick(&["", "\n", "\nProse.  \n\n", "<!-- - hidden -->\n", "```\n- code\n```\n"]);
        let (bullet, gap) = (pick(&["- ", "* ", "1. ", "10) ", " + "]), pick(&["", "\n"]));
        for _ in 0..pick(&["", "1", "123"]).len() {
            number += 1;
            text += &format!("{bullet}{}@{number}@ {}\n", pick(&["", "[ ] ", "[X] "]), pick(&["ş", "한  ", "§"]));
            let nested = pick(&["", "    - @N@\n", "\t@N@\n", "@N@\n", "\n    @N@\n", "    <!-- @N@ -->\n"]);
            text += &(nested.replace('N', &number.to_string()) + gap);
        }
        text += pick(&["", "\n", "\n---\n", "\nAfterword.\n", "\n## Other\n- kept\n"]);
    }
    let mut forms = as_saved(&text);
    forms.push(text.bytes().filter(|byte| *byte != 0xc2).collect());
    forms.swap_remove(random.usize(..forms.len()))
}

/// The saved bytes of each line that is not blank, without its break.
fn raw_lines(bytes: &[u8]) -> Vec<(String, Vec<u8>)> {
    let (encoding, mark) = encoding_rs::Encoding::for_bom(bytes).unwrap_or((encoding_rs::UTF_8, 0));
    let units = Vec::from_iter(bytes[mark..].chunks(if encoding == encoding_rs::UTF_8 { 1 } else { 2 }));
    let lines = units.split(|unit| matches!(unit, [b'\n' | b'\r'] | [b'\n' | b'\r', 0] | [0, b'\n' | b'\r']));
    let lines = lines.map(|line| (encoding.decode_without_bom_handling(&line.concat()).0.into_owned(), line.concat()));
    lines.filter(|(text, _)| !text.trim().is_empty()).collect()
}

#[test]
fn any_edit_keeps_every_other_line_and_item() {
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut backlog = Backlog::parse(&random_file(&mut random)).unwrap();
        for round in 100..106 {
            let (before, items) = (backlog.to_bytes(), SECTIONS.map(|section| backlog.items(section)));
            let (to, at_top) = (SECTIONS[random.usize(..4)], random.bool());
            let new_heading = (!backlog.has(to)).then(|| format!("## {}", to.name()));
            let (key, tag) = match (random.choice(items.concat()), random.usize(..4)) {
                (None, _) | (_, 0) => {
                    (backlog.add(to, &format!("@{round}@\n# @{round}@")).unwrap(), format!("@{round}@"))
                }
                (Some(item), edit) => {
                    backlog.move_item(&item.key, to, at_top, (edit == 2).then_some("note")).unwrap();
                    (item.key, item.title.split(' ').next().unwrap().to_owned())
                }
            };
            let after = backlog.to_bytes();
            let story = format!("seed {seed}:\n{:?}\n{:?}", text::decode(&before), text::decode(&after));
            let others = |bytes| {
                let mut lines = raw_lines(bytes);
                lines.retain(|(text, _)| !text.contains(&tag) && Some(text) != new_heading.as_ref());
                lines
            };
            assert_eq!(others(&before), others(&after), "{story}");
            assert_eq!(encoding_rs::Encoding::for_bom(&before), encoding_rs::Encoding::for_bom(&after), "{story}");
            assert_eq!(backlog.find(&key).map(|(section, _)| section), Some(to), "{story}");
            for (section, items) in SECTIONS.into_iter().zip(items) {
                let others = |items: Vec<crate::plan::backlog::Item>| items.into_iter().filter(|item| item.key != key);
                assert!(others(items).eq(others(backlog.items(section))), "{story}");
            }
        }
    }
}

#[test]
fn adding_an_item_only_inserts_bytes() {
    let is_within = |small: &[u8], large: &[u8]| {
        let same = small.iter().zip(large).take_while(|(a, b)| a == b).count();
        small.len() < large.len() && large.ends_with(&small[same..])
    };
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        let before = random_file(&mut random);
        let mut backlog = Backlog::parse(&before).unwrap();
        backlog.add(SECTIONS[random.usize(..4)], "new").unwrap();
        assert!(is_within(&before, &backlog.to_bytes()), "seed {seed}");
    }
}

#[test]
fn what_stands_under_fixed_is_no_open_bug() {
    let backlog =
        Backlog::parse(b"## Bugs\n- new\n### Fixed\n- old\n#### 2026\n- older\n### Minor\n- small\n").unwrap();
    let open: Vec<String> =
        backlog.items(Section::Bugs).into_iter().filter(|it| !it.checked).map(|it| it.title).collect();
    assert_eq!(open, ["new", "small"]);
}

#[test]
fn work_that_is_not_read_is_pointed_out() {
    let doubts = |text: &str| Backlog::parse(text.as_bytes()).unwrap().doubts().concat();
    assert!(doubts("## Bugs\n### Crash on login\nIt dies.\n").starts_with("Line 3 of the backlog, under Bugs"));
    assert!(doubts("## Todo\n- [ ] A thing\n").contains("no `## Queue`"));
    assert_eq!(doubts("## Bugs\nNone yet.\n## Queue\nIn order:\n- [ ] A thing\n"), "");
}

#[test]
fn a_new_bug_is_not_put_under_fixed() {
    for (open, fixed) in [("- a\n", "- old"), ("", "- old"), ("- a\n", "None yet."), ("", "None yet.")] {
        let mut backlog = parse(&format!("## Bugs\n{open}### Fixed\n{fixed}\n"));
        backlog.add(Bugs, "new").unwrap();
        let added = text_of(&backlog).replace("\n\n", "\n").replace("[ ] ", "");
        assert_eq!(added, format!("## Bugs\n{open}- new\n### Fixed\n{fixed}\n"));
    }
}

#[test]
fn an_item_with_an_open_fence_is_not_moved_to_where_it_would_swallow_a_heading() {
    let mut backlog = parse("## Bugs\n## Queue\n- a\n```\ntrace\n");
    let key = backlog.items(Queue).remove(0).key;
    assert!(backlog.move_item(&key, Bugs, false, None).unwrap_err().in_full().contains("code fence"));
}

#[test]
fn fixed_ends_where_the_next_section_starts() {
    assert!(!parse("## Bugs\n### Fixed\n- old\n\n**Queue**\n- new\n").items(Queue)[0].checked);
}

#[test]
fn an_added_item_is_its_whole_text_or_is_refused() {
    let mut backlog = parse("## Bugs\n");
    assert!(backlog.add(Bugs, "None\n• ~~x~~").is_err());
    backlog.add(Bugs, "```\nIt fails\n• ~~x~~").unwrap();
    assert_eq!(titles(&backlog, Bugs), ["It fails"]);
}
