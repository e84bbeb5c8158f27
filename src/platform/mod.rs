//! Code that is specific to an operating system.

mod linux;

pub use linux::sandbox;
