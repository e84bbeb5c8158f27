//! Which specialist gets a bug or a feature, and why.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Config, roles};
use crate::engine::{Role, Route, Routes};
use crate::error::Result;
use crate::text::{self, pattern};

/// Of an absolute path, only the end can be within the repository.
const ABSOLUTE_PARTS: usize = 3;
const LIBRARIES: &[&str] =
    &["site-packages/", "dist-packages/", "node_modules/", "/lib/python", "/.cargo/", "/rustc/", "/pkg/mod/"];

/// A role, its paths and its keywords.
const DEFAULTS: &[(&str, &str, &str)] = &[
    (
        "data-engineer",
        "data, etl, db, migrations, *scraper*, *crawler*, *scheduler*, *.sql",
        "data, database, dataset, sql, etl, csv, scraper, scrape, scraping, crawler, scheduler, cron, ingestion",
    ),
    (
        "ml-analyst",
        "ml, train.py, training, inference*, predict*, *.ipynb",
        "ml, machine learning, training, retrain, inference, prediction, classifier, overfitting, sklearn, pytorch, xgboost",
    ),
    (
        "frontend-engineer",
        "*dashboard*, ui, frontend, templates, static, *.css, *.scss, *.html, *.jsx, *.tsx, *.vue, *.svelte",
        "dashboard, ui, frontend, front-end, css, html, chart, button, layout, dark mode, streamlit",
    ),
    (
        "devops-engineer",
        ".github/workflows, .gitlab-ci.yml, Dockerfile*, docker-compose*, deploy*, k8s, *.tf",
        "ci, docker, dockerfile, deploy, deployment, kubernetes, github actions, terraform, nginx",
    ),
    (
        "security-reviewer",
        "auth, auth.*, oauth*, security*, permissions*",
        "auth, authentication, authorization, oauth, login, password, credential, secret, api key, permission, security",
    ),
    (
        "debugger",
        "",
        "crash, crashed, crashing, traceback, stack trace, exception, panic, panicked, segfault, deadlock, hang",
    ),
];

static PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:https?://)?[\pL\pN_./\\@~+-]+"));

impl Default for Routes {
    fn default() -> Self {
        let list = |text: &str| Vec::from_iter(text.split_terminator(", ").map(str::to_owned));
        let route = |(role, paths, keywords): &(&str, &str, &str)| Route {
            role: (*role).into(),
            paths: list(paths).try_into().unwrap_or_default(),
            keywords: list(keywords),
        };
        Self(DEFAULTS.iter().map(route).collect())
    }
}

impl Routes {
    /// The role for an item or a failure's output, and why. Paths count before keywords.
    pub fn choose(&self, text: &str) -> (String, String) {
        let (paths, words) = (paths(text), words(text));
        let by_path = self.0.iter().find_map(|route| {
            let path = paths.iter().find(|path| route.holds(path))?;
            Some((route, format!("the path {}", text::one_line(path, 200))))
        });
        let by_keyword = || {
            self.0.iter().find_map(|route| {
                let keyword = route.keywords.iter().find(|keyword| mentions(&words, keyword))?;
                Some((route, format!("\"{keyword}\" in the item")))
            })
        };
        match by_path.or_else(by_keyword) {
            Some((route, why)) => (route.role.clone(), why),
            None => (roles::IMPLEMENTER.into(), "no path or keyword points to a specialist".into()),
        }
    }

    /// Every role that `choose` can give, the project's own too.
    pub fn roles(&self, config: &Config, checkout: &Path) -> Result<Vec<Role>> {
        let names = self.0.iter().map(|route| route.role.clone()).chain([roles::IMPLEMENTER.into()]);
        super::values::distinct(names).iter().map(|name| roles::resolve(name, config, checkout)).collect()
    }
}

impl Route {
    fn holds(&self, path: &str) -> bool {
        self.paths.contains(path) || path.match_indices('/').any(|(at, _)| self.paths.contains(&path[at + 1..]))
    }
}

/// The words that look like the project's own files.
fn paths(text: &str) -> Vec<String> {
    let found = PATH.find_iter(text).map(|word| word.as_str().trim_end_matches('.').replace('\\', "/"));
    let own = found.filter(|path| {
        let is_foreign = path.contains("://") || LIBRARIES.iter().any(|library| path.contains(library));
        path.contains(['/', '.']) && path.len() < 500 && !is_foreign
    });
    let shortened = own.map(|path| {
        let start = path.rmatch_indices('/').nth(ABSOLUTE_PARTS - 1).filter(|_| path.starts_with('/'));
        path[start.map_or(0, |(at, _)| at + 1)..].to_owned()
    });
    super::values::distinct(shortened)
}

/// The words in lower case, each between spaces. A word ends where its script does, as in `UI가`. The lines of a
/// stack trace that lie in a library say nothing about the project.
fn words(text: &str) -> String {
    let own = text.lines().filter(|line| !LIBRARIES.iter().any(|library| line.contains(library)));
    let (mut words, mut was_unspaced) = (String::from(" "), false);
    for c in own.flat_map(|line| line.chars().chain([' '])).flat_map(char::to_lowercase).filter(|c| *c != '\u{307}') {
        if (!c.is_alphanumeric() || is_unspaced(c) != was_unspaced) && !words.ends_with(' ') {
            words.push(' ');
        }
        words.extend(c.is_alphanumeric().then_some(c));
        was_unspaced = is_unspaced(c);
    }
    words
}

/// Korean, Japanese and Chinese put no space after a noun.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

fn mentions(words: &str, keyword: &str) -> bool {
    let keyword = self::words(keyword);
    match keyword.trim() {
        "" => false,
        keyword if keyword.ends_with(is_unspaced) => words.contains(keyword),
        keyword => ["", "s", "es"].iter().any(|plural| words.contains(&format!(" {keyword}{plural} "))),
    }
}
