//! The hardware gate through a real Slurm of one node, whose GPU is a copy of `/dev/null`.

use std::net::TcpListener;
use std::process::{Child, Stdio};

use rustix::process::Signal;

use crate::hardware::*;
use crate::probe::*;
use crate::project::*;
use crate::team::*;
use crate::terminal::Console;

const PLACE: &str = "look = false\n[places.hardware]\nkind = 'slurm'\npartition = 'gpu'\ngres = 'gpu:1'\ntime = '10m'";

struct Cluster {
    project: Project,
    daemons: Vec<Child>,
}

impl Cluster {
    /// Its gate waits for `release`.
    fn start() -> Self {
        let command =
            format!("echo $SLURM_JOB_ID $MY_API_TOKEN >> $SHARED/starts; touch $HOME/escaped; {HOLD}; {RENDER}");
        let mut project = renderer(&command, PLACE);
        let root = project.root.path().display().to_string();
        let ports = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [controller, node] = ports.map(|port| port.local_addr().unwrap().port());
        let settings = format!(
            "ClusterName=test SlurmctldHost=localhost(127.0.0.1) SlurmctldPort={controller} SlurmdPort={node} SlurmUser=root \
             AuthInfo=socket={root}/munge.socket StateSaveLocation={root}/state SlurmdSpoolDir={root}/spool \
             SlurmctldPidFile={root}/ctld.pid SlurmdPidFile={root}/d.pid ProctrackType=proctrack/linuxproc \
             TaskPlugin=task/none SelectType=select/cons_tres SlurmdParameters=config_overrides GresTypes=gpu \
             CommunicationParameters=NoCtldInAddrAny,NoInAddrAny MailProg=/bin/true ReturnToService=2 \
             SchedulerParameters=sched_interval=1,batch_sched_delay=0 PreemptType=preempt/partition_prio PreemptMode=CANCEL"
        );
        let nodes = "NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=1 Gres=gpu:1\n\
            PartitionName=gpu Nodes=node PriorityTier=1\nPartitionName=urgent Nodes=node PriorityTier=2";
        project.write("../slurm.conf", &format!("{}\n{nodes}\n", settings.replace(' ', "\n")));
        project.write("../gres.conf", &format!("Name=gpu File={root}/nvidia0\n"));
        project.sh(
            "cd ..; mknod nvidia0 c 1 3; mkdir state spool; head -c 128 /dev/urandom > munge.key; chmod 400 munge.key",
        );
        project.env.insert("SLURM_CONF".into(), format!("{root}/slurm.conf"));
        project.env.insert("MY_API_TOKEN".into(), "hunter2hunter2".into());

        let mut cluster = Self { project, daemons: Vec::new() };
        let files = ["key-file=@.key", "socket=@.socket", "pid-file=@.pid", "log-file=@.log", "seed-file=@.seed"];
        let files = files.map(|file| format!("--{}", file.replace('@', &format!("{root}/munge")))).join(" ");
        cluster.daemon(&format!("munged --foreground --force {files}"));
        eventually("munged listens", || cluster.project.root.path().join("munge.socket").exists().then_some(()));
        cluster.daemon("slurmctld -D");
        cluster.daemon("slurmd -D -N node");
        eventually("the node is up", || (cluster.project.sh("sinfo -hp gpu -o %T || true") == "idle").then_some(()));
        cluster
    }

    /// Slurm listens where the machine's name leads, so each daemon has a name that leads to loopback.
    fn daemon(&mut self, line: &str) {
        let mut command = self.project.command("unshare");
        command.args(["--uts", "sh", "-ec", &format!("hostname localhost; exec /usr/sbin/{line}")]);
        self.daemons.push(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    }

    fn run(&self) -> String {
        self.project.worker(APPEND).started(&[("A", "a")])
    }

    /// Of the jobs in the partition `gpu`, oldest first.
    fn states(&self) -> String {
        self.project.sh("squeue -h -t all -p gpu -S i -o %T | xargs")
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Slurm's own step daemons end only with their jobs, and only while the controller answers.
        let mut drain = self.project.command("timeout");
        drain.args(["60", "sh", "-c", "scancel -u root; while [ -n \"$(squeue -h)\" ]; do sleep 0.1; done"]);
        send_all(&self.project, KEEPER);
        send_all(&self.project, SUPERVISOR);
        Project::run(drain);
        self.daemons.iter_mut().for_each(|daemon| drop((daemon.kill(), daemon.wait())));
    }
}

fn send_all(project: &Project, start: &str) {
    project.pids(start).into_iter().for_each(|pid| send(pid, Signal::STOP));
}

#[test]
#[ignore = "needs root and Slurm"]
fn promise_7_a_slurm_job_shows_why_it_waits_and_is_submitted_once_through_crashes() {
    let cluster = Cluster::start();
    let project = &cluster.project;
    project.agree(&["doctor"]).says("would take a job with --partition=gpu --gres=gpu:1 --time=10");
    let other = project.sh("sbatch --parsable -p urgent --gres=gpu:1 -o /dev/null --wrap 'sleep 600'");
    let id = cluster.run();
    Console::open(project).shows("hardware: (Res");
    project.kill_and_see_replaced(SUPERVISOR);
    project.sh(&format!("scancel {other}"));
    await_hold(project);

    // As if the supervisor had died before sbatch answered.
    project.sh("truncate -s 0 $TAKIM_HOME/*/runs/*/jobs/*/id; rm $TAKIM_HOME/*/runs/*/jobs/*/slurm.out");
    project.kill_and_see_replaced(SUPERVISOR);
    release(project);
    project.wait(&id).exits(0);
    assert_eq!(cluster.states(), "COMPLETED");
    assert_eq!(project.sign("starts"), "3\n");
    project.sh("test ! -e $HOME/escaped");
    project.merge(&id).exits(0).says("hardware gate passed on localhost").says("SSIM 1.0000");
}

#[test]
#[ignore = "needs root and Slurm"]
fn pre_emption_and_a_failed_node_are_no_verdict_and_the_gate_runs_again() {
    let cluster = Cluster::start();
    let (project, id) = (&cluster.project, cluster.run());
    let has_started =
        |times| eventually("the gate starts", || (project.sign("starts").lines().count() == times).then_some(()));
    has_started(1);
    project.sh("sbatch -p urgent --gres=gpu:1 -o /dev/null --wrap true");
    has_started(2);
    project.sh("scontrol update nodename=node state=down reason=test");
    // It may be back in service by itself already.
    project.sh("scontrol update nodename=node state=resume || ! sinfo -hp gpu -o %T | grep down");
    has_started(3);
    release(project);
    project.wait(&id).exits(0);
    assert_eq!(cluster.states(), "PREEMPTED NODE_FAIL COMPLETED");
}

#[test]
#[ignore = "needs root and Slurm"]
fn checks_run_under_slurm_too_and_their_failure_is_a_verdict() {
    let cluster = Cluster::start();
    let project = &cluster.project;
    let place = PLACE.replace("look = false", "").replace("hardware", "checks");
    project.configure(&format!("checks = ['echo job $SLURM_JOB_ID; exit 3']\n{place}")).commit("Checks");
    let id = cluster.run();
    project.wait(&id).exits(4).says("exited with 3");
    project.takim(&["logs", &id, "checks"]).says("job 1\n");
}

#[test]
#[ignore = "needs root and Slurm"]
fn promise_8_abort_cancels_the_slurm_job() {
    let cluster = Cluster::start();
    let (project, id) = (&cluster.project, cluster.run());
    await_hold(project);
    project.takim(&["abort", &id]).exits(0);
    eventually("it is cancelled", || (cluster.states() == "CANCELLED").then_some(()));
    eventually("its processes end", || project.pids(WRAPPER).is_empty().then_some(()));
    assert!(!project.takim(&["gpu", "status"]).out.contains("held"));
}
