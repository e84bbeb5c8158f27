//! What GitHub asks of a change to the base. It lets an administrator past its own rules without a word, so takim
//! reads them first.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde_json::{Value, json};

use super::gh::{Answer, if_seen};
use super::{GitHub, Pull};
use crate::engine::{CommitId, PullRequest};
use crate::error::Error;

/// GitHub works out whether a pull request can be merged only when it is asked.
const ASKS: u32 = 6;
const QUEUE: &str = "query($owner: String!, $name: String!, $base: String!) \
                     { repository(owner: $owner, name: $name) { mergeQueue(branch: $base) { id } } }";

impl GitHub {
    pub fn tip(&self, base: &str) -> Answer<CommitId> {
        Ok(CommitId::new(self.branch(base)?["commit"]["sha"].as_str().unwrap_or_default()))
    }

    /// The checks that the base's protection and its rulesets name.
    pub fn required(&self, base: &str) -> Answer<Vec<String>> {
        let (branch, rules) = (self.branch(base)?, self.rules(base)?);
        let ruled = rules.iter().flat_map(|rule| each(&rule["parameters"]["required_status_checks"]));
        let names = each(&branch["protection"]["required_status_checks"]["contexts"]);
        Ok(names.chain(ruled.map(|check| &check["context"])).filter_map(Value::as_str).map(str::to_owned).collect())
    }

    /// Why the base takes no merge commit that was made elsewhere, whatever the pull request.
    pub fn obstacle(&self, base: &str) -> Answer<Option<String>> {
        let repository: Value = self.gh.get(self.path("").trim_end_matches('/'))?;
        let rules = self.rules(base)?;
        let has = |kind: &str| rules.iter().any(|rule| rule["type"] == kind);
        let (mut protection, mut queue) = (Value::Null, Value::Null);
        if self.branch(base)?["protected"] == true {
            // Only an administrator may read this, and nobody else could get past it.
            protection = if_seen(self.gh.get(&self.path(&format!("branches/{}/protection", escaped(base)))))?;
            let variables = json!({"owner": self.owner, "name": self.name, "base": base});
            queue = if_seen(self.gh.send("POST", "graphql", &json!({"query": QUEUE, "variables": variables})))?;
        }
        let lacks_merge = |rule: &Value| {
            rule["parameters"]["allowed_merge_methods"].as_array().is_some_and(|all| !all.contains(&json!("merge")))
        };
        let why = if has("merge_queue") || queue["data"]["repository"]["mergeQueue"].is_object() {
            "has a merge queue"
        } else if has("required_linear_history") || protection["required_linear_history"]["enabled"] == true {
            "must have a linear history"
        } else if repository["allow_merge_commit"] == false || rules.iter().any(lacks_merge) {
            "allows only squash or rebase merges"
        } else if has("update") || protection["lock_branch"]["enabled"] == true {
            "is locked"
        } else {
            return Ok(None);
        };
        Ok(Some(format!("{base} on {} {why}", self.gh.host)))
    }

    /// Passes if GitHub would let anyone merge this pull request, with `commit` as its head, into `base`.
    pub fn confirm_mergeable(&self, pull: &PullRequest, commit: &CommitId, base: &str) -> Answer<()> {
        let refuse = |why: &str, next: &str| Err(Error::failed(format!("{} {why}", pull.url)).hint(next).into());
        for ask in 0..ASKS {
            std::thread::sleep(Duration::from_secs(ask.into()));
            let now: Pull = self.gh.get(&self.path(&format!("pulls/{}", pull.number)))?;
            return match now.mergeable_state.as_deref().unwrap_or("unknown") {
                _ if now.state != "open" => refuse("is closed", "Reopen it there, or pull what it merged."),
                _ if now.head.sha != *commit => {
                    refuse("has another head than the one that was verified", "Put it back.")
                }
                _ if now.base.branch != base => refuse(&format!("no longer goes into {base}"), "Point it back."),
                _ if now.draft => refuse("is a draft", "Mark it as ready there."),
                "unknown" => continue,
                "clean" | "has_hooks" => Ok(()),
                "blocked" => refuse(
                    &format!("is blocked by the protection of {base}"),
                    "Its page says what is lacking, such as a review. takim never uses an administrator's way past that.",
                ),
                state => refuse(&format!("cannot be merged: GitHub calls it {state}"), "Its page says why."),
            };
        }
        refuse("has no verdict from GitHub yet on whether it can be merged", "Try again in a minute.")
    }

    fn branch(&self, base: &str) -> Answer<Value> {
        self.gh.get(&self.path(&format!("branches/{}", escaped(base))))
    }

    fn rules(&self, base: &str) -> Answer<Vec<Value>> {
        if_seen(self.gh.list(&self.path(&format!("rules/branches/{}", escaped(base))), "", &[]))
    }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A branch's name as part of a path.
fn escaped(name: &str) -> PercentEncode<'_> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
    utf8_percent_encode(name, ESCAPED)
}
