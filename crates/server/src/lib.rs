//! Everything that the product can do, as operations on an `Explorer`, and the HTTP routes over them.
//!
//! Checks live in the operations, so that the page and the command line cannot differ. Routes only parse and reply.

mod access;
mod auth;
mod client;
mod config;
mod http;
mod operations;

pub use access::Actor;
pub use client::{Answer, Client, PendingSignIn};
pub use config::Config;
pub use dlqx_transform::serve_if_asked as serve_transform_if_asked;
pub use http::{Failure, Listener, page_router, router};
pub use operations::{Explorer, Export, File, FileFormat, Scanned, tasks_file, values_csv};
