//! The Linux implementation.

pub mod sandbox;
