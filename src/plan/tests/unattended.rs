use std::time::Duration;

use super::*;
use crate::engine::Routes;
use crate::engine::Until;

fn end(typed: &str, zone: &str, start: &str) -> Result<String> {
    Ok(time::resolve(&time::parse(typed)?, Some(zone), start.parse().unwrap())?.to_string())
}

#[test]
fn times_are_read_as_people_type_them() {
    let from_23 = |typed| end(typed, "Asia/Seoul", "2027-01-04T23:00:00+09:00");
    for seven in ["07:00", "7:00", "7am", " 7 AM ", "7 a.m.", "07.00", "07:00:00", "8h", "2027-01-05T07:00:00+09:00"] {
        assert_eq!(from_23(seven).unwrap(), "2027-01-04T22:00:00Z", "{seven}");
    }
    for (typed, utc) in [
        ("7:30pm", "05T10:30:00"),
        ("12am", "04T15:00:00"),
        ("24:00", "04T15:00:00"),
        ("12pm", "05T03:00:00"),
        ("23:00", "05T14:00:00"),
        ("90s", "04T14:01:30"),
        ("1h30m", "04T15:30:00"),
    ] {
        assert_eq!(from_23(typed).unwrap(), format!("2027-01-{utc}Z"), "{typed}");
    }
    for typed in ["", "7", "25:00", "7:60", "13pm", "0s", "-1h", "9999d", "soon", "2027-01-05T07:00"] {
        bad_input(from_23(typed), &["is not a time", "07:00"]);
    }
    bad_input(from_23("2020-01-01T00:00:00Z"), &["has passed"]);
}

#[test]
fn a_time_of_day_is_right_across_changes_of_the_clocks() {
    for (typed, start, utc) in [
        ("07:00", "2027-03-13T23:00:00-05:00", "2027-03-14T11:00:00Z"),
        ("02:30", "2027-03-13T23:00:00-05:00", "2027-03-14T07:30:00Z"),
        ("01:30", "2027-11-06T23:00:00-04:00", "2027-11-07T05:30:00Z"),
        ("01:30", "2027-11-07T01:45:00-04:00", "2027-11-07T06:30:00Z"),
        ("01:30", "2027-11-07T01:45:00-05:00", "2027-11-08T06:30:00Z"),
    ] {
        assert_eq!(end(typed, "America/New_York", start).unwrap(), utc, "{typed} from {start}");
    }
}

#[test]
fn the_playbooks_have_defaults_that_the_file_overrides() {
    let checkout = Checkout::new();
    let Config { overnight, night, .. } = checkout.load().unwrap();
    assert_eq!(
        (&*overnight.specs, overnight.auto_merge, overnight.implementers, overnight.fixers),
        ("specs", false, 2, 1)
    );
    assert_eq!((overnight.last_call, overnight.architect), (Duration::from_mins(45), true));
    assert_eq!((&*night.backlog, night.stop_at), ("BACKLOG.md", time::parse("6am").unwrap()));

    let text = "[overnight]\nspecs = './plan\\specs/'\nmerge = 'auto'\nstatus_pages = ['./S.md']\n\
        [night]\nstop_at = 05:30:00\n[[night.targeted]]\npaths = ['ml/']\nchecks = ['make eval']";
    let Config { overnight, night, .. } = checkout.config(text).unwrap();
    assert_eq!((&*overnight.specs, overnight.auto_merge, &*overnight.status_pages[0]), ("plan/specs", true, "S.md"));
    assert_eq!(night.stop_at, Until::TimeOfDay(jiff::civil::time(5, 30, 0, 0)));
    assert!(night.targeted[0].0.contains("ml/a.py") && night.targeted[0].1 == ["make eval"]);
}

#[test]
fn a_fault_in_a_playbooks_table_names_its_line() {
    for (text, words) in [
        ("[overnight]\nspecs = '../specs'", "`..`"),
        ("[overnight]\nnotes = '.'", "not one file or folder"),
        ("[overnight]\nimplementers = 0", "from 1 to 64"),
        ("[night]\nstop_at = 6", "`6` is not a time"),
        ("[night]\nstop_at = '2030-01-01T06:00:00Z'", "one night only"),
        ("[night]\ntimezone = 'Seoul'", "Asia/Seoul"),
        ("[[night.targeted]]\npaths = []\nchecks = ['x']", "at least one path"),
        ("\n[night.routes.debuger]", "the nearest is `debugger`"),
        ("\n[night.routes.reviewer]", "cannot write"),
    ] {
        bad_input(Checkout::new().config(text), &[words, "takim.toml, line 2"]);
    }
}

#[test]
fn work_is_routed_by_paths_and_then_by_whole_words() {
    let trace = "Traceback (most recent call last):\n  File \"/data/me/work/shop/app/auth/tokens.py\", line 3\n  \
        File \"/v/lib/python3.12/site-packages/pandas/data/x.py\", line 9\nKeyError: 'csv'";
    for (text, role, why) in [
        ("The Scrapers crash on the dashboard", "data-engineer", "\"scraper\" in the item"),
        (trace, "security-reviewer", "the path app/auth/tokens.py"),
        ("data is cut off in web\\App.tsx:12", "frontend-engineer", "the path web/App.tsx"),
        ("UI가 깨짐", "frontend-engineer", "\"ui\" in the item"),
        ("Retrain weekly", "ml-analyst", "\"retrain\" in the item"),
        ("CI is red", "devops-engineer", "\"ci\" in the item"),
        ("Rotate the API-keys", "security-reviewer", "\"api key\" in the item"),
        ("It crashes at start", "debugger", "\"crash\" in the item"),
        ("Build a special author guide, with a change", "implementer", "no path or keyword points to a specialist"),
    ] {
        assert_eq!(Routes::default().choose(text), (role.into(), why.into()));
    }
}

#[test]
fn a_projects_own_specialist_goes_first() {
    let checkout = Checkout::new();
    checkout.write(".claude/agents/Quant.md", "---\nname: Quant\n---\nYou price options.");
    let text = "[night.routes.Quant]\nkeywords = ['가격']\n[night.routes.data-engineer]\nkeywords = ['feed']";
    let config = checkout.config(text).unwrap();
    let routes = &config.night.routes;
    for (text, role) in
        [("feed 가격이", "Quant"), ("feed", "data-engineer"), ("scraper", "implementer"), ("a.sql", "data-engineer")]
    {
        assert_eq!(routes.choose(text).0, role, "{text}");
    }
    let roles = routes.roles(&config, &checkout.project.checkout).unwrap();
    assert_eq!((roles.len(), &*roles[0].prompt), (8, "You price options."));
    assert_eq!(&serde_json::from_str::<Routes>(&serde_json::to_string(routes).unwrap()).unwrap(), routes);
}
