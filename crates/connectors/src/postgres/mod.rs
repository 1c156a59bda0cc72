//! PostgreSQL: the dead jobs of River, Oban and pg-boss, and any other table of failures.

mod discovery;
mod jobs;
mod link;
mod oban;
mod own_table;
mod pg_boss;
mod river;
mod rows;

use crate::{
    connector::{Connector, source_kind},
    dead_set::FrameworkSource,
};
use jobs::JobsConfig;

pub const CONNECTOR: Connector = Connector {
    sources: &[
        source_kind::<FrameworkSource<JobsConfig<river::River>>>("river"),
        source_kind::<FrameworkSource<JobsConfig<oban::Oban>>>("oban"),
        source_kind::<FrameworkSource<JobsConfig<pg_boss::PgBoss>>>("pg-boss"),
        source_kind::<own_table::OwnTableConfig>("postgres"),
    ],
    discovery: discovery::open,
    ..Connector::NONE
};
