//! The test reports that the job wrapper reads from real test runners.

mod capture;
mod cargo;
mod ctest;
mod fixture;
mod go;
mod javascript;
mod junit;
mod pytest;
