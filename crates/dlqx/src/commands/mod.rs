pub mod history;
pub mod replay;
pub mod serve;
pub mod summary;
pub mod tasks;
