//! Landlock's TCP rules. They name ports and not addresses, and can only allow, so every open port needs a rule.

use std::collections::BTreeSet;
use std::io;
use std::ops::RangeInclusive;

use landlock::{
    AccessFs, AccessNet, CompatLevel, Compatible, NetPort, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr,
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct PortRules {
    /// The ports to which a job can connect.
    open_ranges: Vec<RangeInclusive<u16>>,
}

/// Returns whether the kernel has Landlock ABI 4, as Linux 6.7 and later do.
pub fn supports_port_rules() -> bool {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    ruleset.handle_access(AccessNet::ConnectTcp).and_then(Ruleset::create).is_ok()
}

impl PortRules {
    /// Returns rules that allow every port except `closed_ports`.
    pub fn close_ports(closed_ports: impl Iterator<Item = u16>) -> Self {
        let mut open_ranges = Vec::new();
        let mut next_port = Some(1);
        for closed_port in BTreeSet::from_iter(closed_ports) {
            open_ranges.extend(next_port.filter(|first| *first < closed_port).map(|first| first..=closed_port - 1));
            next_port = closed_port.checked_add(1);
        }
        open_ranges.extend(next_port.map(|first| first..=u16::MAX));
        Self { open_ranges }
    }

    /// Adds a Landlock layer to this thread. Fails unless `supports_port_rules`.
    pub fn apply_to_current_thread(&self) -> io::Result<()> {
        let root = PathFd::new("/").map_err(io::Error::other)?;
        let restrict = || {
            let mut ruleset = Ruleset::default()
                .set_compatibility(CompatLevel::HardRequirement)
                .handle_access(AccessNet::ConnectTcp)?
                // Every layer forbids renames between directories unless it allows them.
                .handle_access(AccessFs::Refer)?
                .create()?
                .add_rule(PathBeneath::new(root, AccessFs::Refer))?;
            for port in self.open_ranges.iter().cloned().flatten() {
                (&mut ruleset).add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
            }
            ruleset.restrict_self()
        };
        restrict().map(drop).map_err(io::Error::other)
    }
}
