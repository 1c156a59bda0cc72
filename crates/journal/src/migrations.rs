//! The schema's versions. A released file never changes: a journal holds the checksum of each that it has had.

use sqlx::{
    SqlStr,
    migrate::{Migration, MigrationType, Migrator},
};

struct Version {
    description: &'static str,
    sqlite: &'static str,
    postgres: &'static str,
}

/// From version 1 on.
const VERSIONS: &[Version] = &[
    Version {
        description: "journal",
        sqlite: include_str!("../migrations/sqlite/0001_journal.sql"),
        postgres: include_str!("../migrations/postgres/0001_journal.sql"),
    },
    Version {
        description: "quotes",
        sqlite: include_str!("../migrations/sqlite/0002_quotes.sql"),
        postgres: include_str!("../migrations/postgres/0002_quotes.sql"),
    },
    Version {
        description: "evidence",
        sqlite: include_str!("../migrations/sqlite/0003_evidence.sql"),
        postgres: include_str!("../migrations/postgres/0003_evidence.sql"),
    },
    Version {
        description: "successes",
        sqlite: include_str!("../migrations/sqlite/0004_successes.sql"),
        postgres: include_str!("../migrations/postgres/0004_successes.sql"),
    },
    Version {
        description: "bodies",
        sqlite: include_str!("../migrations/sqlite/0005_bodies.sql"),
        postgres: include_str!("../migrations/postgres/0005_bodies.sql"),
    },
    Version {
        description: "checkpoints",
        sqlite: include_str!("../migrations/sqlite/0006_checkpoints.sql"),
        postgres: include_str!("../migrations/postgres/0006_checkpoints.sql"),
    },
];

pub(crate) fn for_sqlite() -> Migrator {
    migrator(|version| version.sqlite)
}

pub(crate) fn for_postgres() -> Migrator {
    migrator(|version| version.postgres)
}

fn migrator(script: fn(&Version) -> &'static str) -> Migrator {
    let migrations = (1..).zip(VERSIONS).map(|(number, version)| {
        let sql = SqlStr::from_static(script(version));
        Migration::new(number, version.description.into(), MigrationType::Simple, sql, false)
    });
    Migrator::with_migrations(migrations.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_is_a_version() {
        for database in ["sqlite", "postgres"] {
            let folder = format!("{}/migrations/{database}", env!("CARGO_MANIFEST_DIR"));
            assert_eq!(std::fs::read_dir(folder).unwrap().count(), VERSIONS.len(), "{database}");
        }
    }
}
