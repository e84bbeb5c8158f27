//! A stand-in for GitHub's API on loopback, in front of a real bare repository. Every list comes one entry to a page.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::project::*;

/// `gh` speaks plain HTTP to this host, and so can be sent to the stand-in as its proxy.
pub const HOST: &str = "github.localhost";
pub const TOKEN: &str = "made-up-forge-token";

/// Which commit's checks are asked for.
pub struct Look<'a> {
    pub commit: &'a str,
    /// Those of the pull request.
    pub branch: &'a str,
    /// How often they were asked for before.
    pub times: usize,
    api: &'a Api,
}

impl Look<'_> {
    pub fn file(&self, path: &str) -> String {
        self.api.git(&["show", &format!("{}:{path}", self.commit)]).unwrap_or_default()
    }
}

pub struct Api {
    bare: PathBuf,
    pub token: &'static str,
    pub pulls: Vec<Value>,
    /// The status and the message with which every request is answered.
    pub refusal: Option<(u16, &'static str)>,
    /// The second until which the hourly limit is used up.
    pub limited_until: i64,
    /// Each request's method, path and status.
    pub asked: Vec<String>,
    /// Words such as `test:success`. A name that starts with `ext/` is a commit status, and `suite` is a workflow.
    pub ci: fn(&Look) -> &'static str,
    /// Laid over every pull request, and over the answer at each of these paths.
    pub pull_fields: Value,
    pub settings: Value,
    looked: Vec<String>,
}

impl Api {
    fn git(&self, args: &[&str]) -> Option<String> {
        let output = Command::new("git").env_clear().arg("--git-dir").arg(&self.bare).args(args).output().unwrap();
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    pub fn add(&mut self, asked: &Value, state: &str) -> Value {
        let number = self.pulls.len() + 1;
        let pull = json!({
            "number": number, "html_url": format!("http://{HOST}/o/r/pull/{number}"), "state": state,
            "title": asked["title"], "body": asked["body"], "mergeable_state": "clean",
            "head": {"ref": asked["head"], "sha": "0"}, "base": {"ref": asked["base"], "sha": "0"},
        });
        self.pulls.push(pull.clone());
        pull
    }

    /// An open pull request follows its branch, and is merged once the base has its head.
    pub fn pulls(&mut self) -> Vec<Value> {
        for at in 0..self.pulls.len() {
            let branch = self.pulls[at]["head"]["ref"].as_str().filter(|_| self.pulls[at]["state"] == "open");
            let Some(head) = branch.and_then(|branch| self.git(&["rev-parse", branch])) else { continue };
            if self.git(&["merge-base", "--is-ancestor", &head, "main"]).is_some() {
                lay(&mut self.pulls[at], &json!({"state": "closed", "merged_at": "2027-01-01T00:00:00Z"}));
            }
            self.pulls[at]["head"]["sha"] = head.into();
        }
        self.pulls.clone()
    }

    fn checks(&mut self, commit: &str, kind: &str, is_first_page: bool) -> Vec<Value> {
        self.looked.extend((kind == "check-suites" && is_first_page).then(|| commit.to_owned()));
        let times = self.looked.iter().filter(|it| *it == commit).count() - 1;
        let branch = self.git(&["for-each-ref", "--format=%(refname:short)", "--points-at", commit]).unwrap();
        let words = (self.ci)(&Look { commit, branch: &branch, times, api: self });
        let entry = |(name, state): (&str, &str)| {
            let (status, conclusion) =
                if state == "pending" { ("in_progress", None) } else { ("completed", Some(state)) };
            let check = json!({
                "id": 7, "name": name, "head_sha": commit, "status": status, "conclusion": conclusion,
                "app": {"slug": "github-actions"}, "output": {"title": null, "summary": null},
            });
            match (name, name.starts_with("ext/")) {
                ("suite", _) => (kind == "check-suites").then_some(check),
                (_, true) => {
                    (kind == "status").then(|| json!({"context": name, "state": state, "description": "Said so."}))
                }
                _ => (kind == "check-runs").then_some(check),
            }
        };
        let idle_app = json!({"id": 1, "head_sha": commit, "status": "queued", "app": {"slug": "idle"}});
        let all = words.split_whitespace().filter_map(|word| entry(word.split_once(':')?));
        all.chain((kind == "check-suites").then_some(idle_app)).collect()
    }

    /// The status, the answer, and whether there is a next page.
    fn answer(&mut self, method: &str, url: &str, body: &Value) -> (u16, Value, bool) {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let path = path.split_once(HOST).unwrap().1.trim_start_matches("/repos/o/r").trim_start_matches('/');
        let field = |name: &str| query.split('&').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
        let page: usize = field("page").map_or(1, |page| page.parse().unwrap());
        let paged = |key: &str, all: Vec<Value>| {
            let entries = json!(Vec::from_iter(all.get(page - 1)));
            (
                200,
                if key.is_empty() { entries } else { json!({"total_count": all.len(), key: entries}) },
                page < all.len(),
            )
        };
        let laid = |mut answer: Value, over: &Value| {
            lay(&mut answer, over);
            (200, answer, false)
        };
        let (is_limited, set) = (jiff::Timestamp::now().as_second() < self.limited_until, self.settings[path].clone());
        match (method, &Vec::from_iter(path.split('/'))[..]) {
            (_, ["rate_limit"]) => {
                let core = json!({"remaining": u8::from(!is_limited), "reset": self.limited_until});
                (200, json!({"resources": {"core": core}}), false)
            }
            _ if is_limited => (403, json!({"message": "API rate limit exceeded for user ID 1."}), false),
            _ if let Some((status, message)) = self.refusal => (status, json!({"message": message}), false),
            ("GET", [""]) => laid(json!({"allow_merge_commit": true}), &set),
            ("POST", ["graphql"]) => laid(json!({"data": {"repository": {"mergeQueue": null}}}), &set),
            ("GET", ["branches", "main"]) => laid(json!({"commit": {"sha": self.git(&["rev-parse", "main"])}}), &set),
            ("GET", ["branches", "main", "protection"]) if !set.is_null() => (200, set, false),
            ("GET", ["rules", "branches", "main"]) => paged("", set.as_array().cloned().unwrap_or_default()),
            ("GET", ["pulls"]) => {
                let head = field("head").unwrap().replace("%3A", ":").replace("%2F", "/").replace("%2B", "+");
                let is_its = |pull: &Value| pull["head"]["ref"].as_str() == head.strip_prefix("o:");
                paged("", self.pulls().into_iter().filter(is_its).collect())
            }
            ("POST", ["pulls"]) => (201, self.add(body, "open"), false),
            ("GET" | "PATCH", ["pulls", number]) => {
                let at = number.parse::<usize>().unwrap() - 1;
                lay(&mut self.pulls[at], body);
                laid(self.pulls().remove(at), &self.pull_fields)
            }
            ("GET", ["commits", commit, kind]) => {
                let key = if *kind == "status" { "statuses".into() } else { kind.replace('-', "_") };
                paged(&key, self.checks(commit, kind, page == 1))
            }
            ("GET", ["actions", "jobs", "7", "logs"]) => (302, json!(format!("http://api.{HOST}/blob")), false),
            ("GET", ["blob"]) => (200, json!(log()), false),
            _ => (404, json!({"message": "Not Found"}), false),
        }
    }
}

fn lay(under: &mut Value, over: &Value) {
    over.as_object().into_iter().flatten().for_each(|(key, value)| under[key] = value.clone());
}

/// Three megabytes, as GitHub Actions writes them.
fn log() -> String {
    let end = [&format!("\x1b[31mthe sky is wrong\x1b[0m, with {TOKEN}"), "##[error]Exit code 1.", "Post job cleanup."];
    let lines = std::iter::repeat_n("compiling", 80_000).chain(end);
    lines.map(|line| format!("2027-01-02T03:04:05.1234567Z {line}\n")).collect()
}

pub struct Hub(Arc<Mutex<Api>>);

impl Hub {
    /// Gives the project a login, and an SSH command that leads to `../o/r.git` for whoever has its agent.
    pub fn before(project: &mut Project) -> Self {
        let (server, root) = (Server::http("127.0.0.1:0").unwrap(), project.root.path().to_owned());
        let (pulls, refusal, limited_until, asked, pull_fields, settings, looked) = Default::default();
        let (bare, token, ci) = (root.join("o/r.git"), TOKEN, (|_| "test:success") as fn(&Look) -> &'static str);
        let api = Api { bare, token, pulls, refusal, limited_until, asked, ci, pull_fields, settings, looked };
        let (proxy, hub) = (format!("http://{}", server.server_addr()), Self(Arc::new(Mutex::new(api))));
        let shared = Self(hub.0.clone());
        std::thread::spawn(move || server.incoming_requests().for_each(|request| shared.serve(request)));
        let ssh = format!("sh {}/ssh.sh", root.display());
        let variables = [
            ("GH_HOST", HOST),
            ("GH_TOKEN", TOKEN),
            ("SSH_AUTH_SOCK", "/made-up-agent"),
            ("HTTP_PROXY", &proxy),
            ("HTTPS_PROXY", &proxy),
            ("GIT_SSH_COMMAND", &ssh),
            ("GIT_SSH_VARIANT", "simple"),
        ];
        project.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
        if let Ok(folder) = std::env::var("TAKIM_TEST_GH") {
            project.env.insert("PATH".into(), format!("{folder}:{}", project.env["PATH"]));
        }
        project.write("../ssh.sh", "[ \"$SSH_AUTH_SOCK\" = /made-up-agent ] && cd \"$HOME/..\" && eval \"$2\"");
        hub
    }

    pub fn api(&self) -> MutexGuard<'_, Api> {
        self.0.lock().unwrap()
    }

    fn serve(&self, mut request: tiny_http::Request) {
        let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let (mut api, method, url) = (self.api(), request.method().to_string(), request.url().to_owned());
        let (status, answer, has_more) = match request.headers().iter().any(|it| it.value.as_str().ends_with(api.token))
        {
            true => api.answer(&method, &url, &body),
            false => (401, json!({"message": "Bad credentials"}), false),
        };
        api.asked.push(format!("{method} {url} {status}"));
        drop(api);
        let (first, page) = url.split_once("&page=").map_or((&*url, 1), |(url, it)| (url, it.parse().unwrap()));
        let (text, header) = match answer.as_str() {
            Some(address) if status == 302 => (String::new(), format!("Location: {address}")),
            Some(text) => (text.to_owned(), "Content-Type: text/plain".into()),
            None => (answer.to_string(), "Content-Type: application/json".into()),
        };
        let mut response = Response::from_data(text).with_status_code(status);
        let link = has_more.then(|| format!("Link: <{first}&page={}>; rel=\"next\"", page + 1));
        link.into_iter().chain([header]).for_each(|header| response.add_header(header.parse::<Header>().unwrap()));
        let _ = request.respond(response);
    }
}
