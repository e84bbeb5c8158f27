//! Briefs in the layouts that people use.

use unicode_normalization::UnicodeNormalization;

use super::*;
use crate::plan::brief::{Brief, Field};

const ENGLISH: [&str; 7] =
    ["Goal", "Evidence", "Write scope", "Boundaries", "Done when", "Return format", "User’s words"];
const TURKISH: [&str; 7] =
    ["Hedef", "Kanıt", "Yazma kapsamı", "Sınırlar", "Bitti kriteri", "Dönüş biçimi", "Kullanıcının özgün cümlesi"];

#[test]
fn every_layout_language_and_case_gives_the_same_fields() {
    let layouts = [
        "## L\n\nV",
        "### **L:**\nV",
        "## 1. L: V",
        "L\n---\nV",
        "L: V",
        "L :\n  V",
        "- L: V",
        "* **L**: V",
        "1. **L:** V",
        "__L__ — V",
        "**L**\nV",
        "**L: V**",
        "- **L** (note): V",
        "## L (note)\nV",
        "## L / L\nV",
    ];
    let cases: [fn(&str) -> String; 4] =
        [str::to_owned, str::to_lowercase, str::to_uppercase, |label| label.replace('i', "İ").to_uppercase()];
    for layout in layouts {
        for (labels, case) in [ENGLISH, TURKISH].iter().flat_map(|labels| cases.map(|case| (labels, case))) {
            let fields = (0..7).map(|n| layout.replace('V', &format!("**/*.{n}: x")).replace('L', &case(labels[n])));
            let text = format!("# A title\n\n{}", Vec::from_iter(fields).join("\n"));
            let brief = Brief::parse(&text);
            for (n, field) in Field::ALL.into_iter().enumerate() {
                assert_eq!(brief.field(field), format!("**/*.{n}: x"), "{text}");
            }
        }
    }
}

#[test]
fn a_brief_as_people_save_it_gives_the_same_fields() {
    let checkout = Checkout::new();
    let text = include_str!("../../../examples/plans/briefs/bellek.md");
    let fields = |brief: Brief| Field::ALL.map(|field| brief.field(field).nfc().collect::<String>());
    for saved in as_saved(text) {
        assert_eq!(fields(Brief::read(&checkout.write("b.md", saved)).unwrap()), fields(Brief::parse(text)));
    }
}

#[test]
fn what_only_looks_like_a_filled_field_is_missing() {
    for evidence in [
        "",
        "Evidence:",
        "**Evidence:**",
        "Evidence:\n- \n---",
        "## Evidence\n<!-- paste it here -->",
        "## Evidence\n## Notes\nsome",
        "Evidence:\n```\n```",
        "```\nEvidence: e\n```",
        "````md\n```\nEvidence: e\n```\n````",
        "~~~\nEvidence: e\n~~~",
        "Evidence of it: e",
        "evidence/log.txt: e",
    ] {
        assert_eq!(Brief::parse(&BRIEF.replace("Evidence: e", evidence)).missing(), [Field::Evidence], "{evidence}");
    }
}

#[test]
fn code_subheadings_and_repeated_labels_are_content() {
    for evidence in ["Evidence:\n```\n# log\n```", "## Evidence\n### Logs\nsome", "Evidence:\n- Goal"] {
        assert_eq!(Brief::parse(&BRIEF.replace("Evidence: e", evidence)).missing(), [], "{evidence}");
    }
}

#[test]
fn no_text_makes_the_parser_panic() {
    let pieces =
        ["Goal", "Kanıt", "İ", "汉", "**", "_", "#", " ", "\n", ":", "：", "```", "(", "/", "—", "<!--", "-->", "1."];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let text: String = (0..random.usize(..20)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        assert!(Brief::parse(&text).missing().contains(&Field::DoneWhen));
    }
}
