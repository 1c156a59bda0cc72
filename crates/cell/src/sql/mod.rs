//! The ability to count in SQL: a table over a source's objects, and a client for the engine that has it.

mod client;
mod statement;
mod table;

pub use client::{Answer, Client, Execution, Limits, Row, Service, stop_statements};
pub use statement::{Parameters, Statement, quoted};
pub use table::{FolderFormat, Layout, Table, TableName};
