//! The scan engine over an in-memory store that notes what is asked of it.

mod expressions;
mod filters;
mod formats;
mod leaks;
mod limits;
mod mapping;
mod masking;
mod outliers;
mod patterns;
mod pruning;
mod support;
