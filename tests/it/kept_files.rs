//! Ignored output and the owner's edits survive the reuse of a worktree and `cleanup`.

use crate::project::Project;

const IGNORE_RULES: &str = "out/\ndata/\nbuild/\ntarget/\n.checkpoints/\nnode_modules/\n*.cache\n*.log\n";

fn create_project(settings: &str, worker: &str) -> Project {
    let project = Project::set_up(settings, &format!("{worker}\necho $TAKIM_RUN > a/file"));
    project.write(".gitignore", IGNORE_RULES).commit("Ignore");
    project
}

fn run_and_merge(project: &Project) -> String {
    let run_id = project.started(&[("A", "a")]);
    project.see_merged(&run_id);
    run_id
}

fn run_in_private_directory(project: &Project, run_id: &str, script: &str) -> String {
    project.sh(&format!("cd $TAKIM_HOME/*/runs/{run_id}/private; {script}"))
}

fn list_kept_files(project: &Project, run_id: &str) -> String {
    run_in_private_directory(project, run_id, "find . -type f -printf '%P\\n' | sort | xargs")
}

#[test]
fn promise_6_ignored_output_of_any_size_is_moved_and_tool_caches_are_dropped() {
    let worker = "mkdir -p out data .checkpoints build/CMakeFiles target node_modules
        truncate -s 3G out/model.bin data/corpus.bin .checkpoints/epoch9.pt build/frames.exr
        echo 1 | tee data/embeddings.cache top.cache build/results.csv build/main.o build/CMakeFiles/state
        touch target/CACHEDIR.TAG target/artifact node_modules/index.js; cp /bin/sh build/program
        stat -c %i out/model.bin data/corpus.bin > $SHARED/inodes";
    let project = create_project("", worker);
    let run_id = run_and_merge(&project);
    project.takim(&["cleanup", &run_id]).exits(0).says("private/A/out (3.0 GiB, 1 file)").says("--delete-kept");
    assert_eq!(
        list_kept_files(&project, &run_id),
        "A/.checkpoints/epoch9.pt A/build/frames.exr A/build/results.csv A/data/corpus.bin A/data/embeddings.cache \
         A/out/model.bin A/top.cache"
    );
    let inodes = run_in_private_directory(&project, &run_id, "stat -c %i A/out/model.bin A/data/corpus.bin");
    assert_eq!(inodes, project.sign("inodes").trim_end());
}

#[test]
fn promise_6_next_task_in_the_worktree_cannot_overwrite_ignored_output() {
    let worker = "mkdir -p out data build; echo $TAKIM_RUN | tee out/model.bin data/table.csv build/result > run.log";
    let project = create_project("", worker);
    let run_ids = [run_and_merge(&project), run_and_merge(&project)];
    assert_eq!(project.sh("ls -d $TAKIM_HOME/*/worktrees/work-*/ | wc -l"), "1");
    for run_id in &run_ids {
        let script = "cat A/out/model.bin A/data/table.csv A/build/result A/run.log | xargs";
        assert_eq!(run_in_private_directory(&project, run_id, script), [run_id.as_str(); 4].join(" "));
    }
}

#[test]
fn promise_6_owner_edits_in_every_kind_of_worktree_survive_reuse_and_cleanup() {
    let settings =
        "checks = ['mkdir -p out; echo check | tee out/report > stray']\n[hardware]\ncommand = 'true'\nlook = false";
    for is_reused in [true, false] {
        let project = create_project(settings, "");
        let run_id = run_and_merge(&project);
        project.sh("mkdir ../dataset; echo owner > ../dataset/rows");
        // The file is older than the worktree's last use, as in a directory that the owner moves in.
        let last_run_id = run_and_merge(&project);
        project.sh("for name in checks-1 judge-1 hardware-1 work-1; do cd $TAKIM_HOME/*/worktrees/$name
                echo $name > committed; git add committed; git commit -qm \"Owner in $name\"
                mkdir -p out; echo owner | tee b/file untracked notes.log > out/notes; git add b/file
            done; touch -d yesterday $HOME/../dataset; mv $HOME/../dataset data");
        if is_reused {
            run_and_merge(&project);
        } else {
            project.takim(&["cleanup", &last_run_id]).exits(0).says("private/checks-1/untracked (6 B, 1 file)");
        }
        let kept_from = |name: &str| {
            ["b/file", "committed", "notes.log", "out/notes", "untracked"]
                .map(|path| format!("{name}/{path}"))
                .join(" ")
        };
        let expected_files = format!(
            "A/data/rows A/notes.log A/out/notes {}",
            ["checks-1", "hardware-1", "judge-1"].map(kept_from).join(" ")
        );
        assert_eq!(list_kept_files(&project, &last_run_id), expected_files, "is_reused={is_reused}");
        assert_eq!(run_in_private_directory(&project, &last_run_id, "cat */b/file */out/notes | sort -u"), "owner");
        assert_eq!(project.sh("git log --glob=refs/takim/saved --oneline --grep '^Owner in' | wc -l"), "4");
        project.sh(&format!("test ! -e $TAKIM_HOME/*/runs/{run_id}/private"));
    }
}

#[test]
fn promise_6_staged_edit_in_a_released_worktree_is_saved_before_reuse() {
    let project = create_project("", "");
    run_and_merge(&project);
    project.sh("cd $TAKIM_HOME/*/worktrees/work-1; echo staged > b/file; git add b/file");
    run_and_merge(&project);
    assert_eq!(project.sh("git show $(git for-each-ref --format='%(refname)' refs/takim/saved):b/file"), "staged");
}

#[test]
fn promise_6_later_file_with_the_same_path_keeps_the_earlier_version() {
    let project = create_project("", "mkdir data; echo worker > data/table.csv");
    let run_id = run_and_merge(&project);
    project.sh("cd $TAKIM_HOME/*/worktrees/work-1; mkdir data; echo owner > data/table.csv");
    project.takim(&["cleanup", &run_id]).exits(0);
    let contents = run_in_private_directory(&project, &run_id, "cat A/data/table.csv A/data/table.csv.~1~");
    assert_eq!(contents, "owner\nworker");
}

#[test]
fn cleanup_reports_kept_files_as_json_and_deletes_them_only_when_asked() {
    let project = create_project("", "mkdir out; echo 12345 | tee out/first > out/second");
    let run_id = project.started(&[("A", "a")]);
    project.wait(&run_id).exits(0);
    project.takim(&["cleanup", &run_id, "--delete-kept"]).exits(1).says("still needs its worktrees");
    project.see_merged(&run_id);

    let kept_files = project.takim(&["cleanup", &run_id, "--json"]).exits(0).json()["kept_files"].clone();
    let path = kept_files[0]["path"].as_str().unwrap();
    assert_eq!(kept_files, serde_json::json!([{"path": path, "bytes": 12, "file_count": 2}]));
    assert!(std::fs::exists(format!("{path}/first")).unwrap());

    let report = project.takim(&["cleanup", &run_id, "--delete-kept", "--json"]).exits(0).json();
    assert_eq!(report["deleted_files"], kept_files);
    assert_eq!(report["kept_files"], serde_json::json!([]));
    assert!(!std::fs::exists(path).unwrap());
}
