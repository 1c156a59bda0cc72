//! Everything that the product can do, as operations on an `Explorer`, and the HTTP routes over them.
//!
//! Checks live in the operations, so that the page and the command line cannot differ. Routes only parse and reply.

mod config;
mod http;
mod operations;

pub use config::Config;
pub use http::{Listener, router};
pub use operations::{Actor, Explorer, Started};
