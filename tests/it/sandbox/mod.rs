//! The sandbox, with and without namespaces, as a user who is not root.

pub mod fixture;
mod pushes;
mod reads;
mod real_tools;
mod reports;
mod writes;
