//! The SQL engine: Athena or Trino sums the tasks up, and the scan engine's own code judges the sums.
//!
//! An *aggregate* is one scan that sorts a range's tasks into groups. It answers the first screen, and tells the later
//! statements, which fetch whole lines, where to look. Whatever SQL cannot be trusted with comes back as it was written.

mod aggregate;
mod checking;
mod comparing;
mod expressions;
mod ids;
mod json;
mod lines;
mod operand;
mod table_query;
mod tasks;

use dlqx_model::{TaskField, TimeRange};

use crate::Granularity;
pub(crate) use aggregate::AggregateCache;
pub(crate) use table_query::{TableAnswer, TableQuery};

/// Which rows a fold cannot do without.
pub(crate) enum Need {
    Counts,
    Deaths(Granularity),
    /// So many that died before `until`, and all that died at that instant.
    Newest {
        until: Option<i64>,
        limit: usize,
        columns: Vec<TaskField>,
    },
    /// Groups of tasks that share their value of this field.
    Values(TaskField),
    /// The matching tasks with the smallest digests.
    Sample(usize),
    Contrast(Contrast),
}

impl Need {
    /// Those that the fold reads besides the filter's.
    pub fn fields(&self) -> &[TaskField] {
        match self {
            Self::Newest { columns, .. } => columns,
            Self::Values(field) => std::slice::from_ref(field),
            Self::Counts | Self::Deaths(_) | Self::Sample(_) | Self::Contrast(_) => &[],
        }
    }
    /// Whether a fold with this need can tell one status from another.
    pub fn shows_statuses(&self) -> bool {
        match self {
            Self::Deaths(Granularity::Groups(_) | Granularity::GroupsOutside(_)) => false,
            Self::Deaths(Granularity::Each | Granularity::GroupsOfOpenTasks)
            | Self::Counts
            | Self::Values(_)
            | Self::Newest { .. }
            | Self::Sample(_)
            | Self::Contrast(_) => true,
        }
    }
}

/// A sample of the matching tasks, and samples of the others in the query's whole range.
#[derive(Clone, Copy)]
pub(crate) struct Contrast {
    /// Where a task must lie to match.
    pub range: TimeRange,
    /// The others are sampled by the hour from here, or else all together.
    pub selection: Option<TimeRange>,
    pub size: usize,
    pub size_of_an_hour: usize,
}

/// For text of our own or of the configuration. Athena might take a quoted question mark for a parameter.
fn literal(text: &str) -> String {
    if text.contains('?') {
        format!("from_utf8(X'{}')", String::from_iter(text.bytes().map(|byte| format!("{byte:02x}"))))
    } else {
        dlqx_cell::sql::quoted(text)
    }
}

fn list(numbers: impl IntoIterator<Item = i64>) -> String {
    Vec::from_iter(numbers.into_iter().map(|number| number.to_string())).join(",")
}
