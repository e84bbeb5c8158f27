//! A job's network, in both sandbox modes and as a user who is not root.

mod clients;
mod configured_servers;
mod fixture;
mod loopback;
mod port_rules;
mod proxy;
mod runs;
