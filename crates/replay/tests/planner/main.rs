//! The planner and the runner, on a source in memory and with a clock that the tests set.

mod dead_set;
mod ordering;
mod planning;
mod reviving;
mod rig;
