//! When tasks die: a steady background, and three incidents on top of it.

use chrono::{DateTime, TimeDelta, Utc};
use rand::{RngExt, rngs::SmallRng, seq::IndexedRandom};

use crate::{faults::*, task::Task};

const DAYS: i64 = 5;

/// Each fault with its deaths a day.
static BACKGROUND: [(&Fault, u32); 7] = [
    (&MAIL_RATE_LIMIT, 5200),
    (&PAGE_DELETED, 3600),
    (&DEADLOCK, 2100),
    (&WEBHOOK_RESET, 1700),
    (&POOL_EXHAUSTED, 1100),
    (&MISSING_CURRENCY, 500),
    (&WORKER_LOST, 300),
];

struct Incident {
    fault: &'static Fault,
    tasks: u32,
    began_minutes_ago: i64,
    minutes: i64,
    /// What most of its tasks have in common.
    mark: fn(&mut Task),
}

impl Incident {
    const fn new(fault: &'static Fault, tasks: u32, began_minutes_ago: i64, minutes: i64, mark: fn(&mut Task)) -> Self {
        Self { fault, tasks, began_minutes_ago, minutes, mark }
    }
}

static INCIDENTS: [Incident; 6] = [
    // A bulk import swamped the search cluster of one cell, which has since recovered.
    Incident::new(&SEARCH_TIMEOUT, 7200, 80, 45, |task| (task.cell, task.source) = (1, "bulk_import")),
    Incident::new(&POOL_EXHAUSTED, 1100, 75, 35, |task| task.cell = 1),
    // A client release sends a block that two handlers cannot read. It is not fixed.
    Incident::new(&UNSUPPORTED_BLOCK, 2900, 70, 70, |task| task.client = "4.3.1"),
    Incident::new(&UNDEFINED_ROWS, 540, 65, 65, |task| task.client = "4.3.1"),
    // Days ago: a database failover, and one workspace's newsletter.
    Incident::new(&POOL_EXHAUSTED, 9500, 31 * 60, 50, |task| task.cell = 2),
    Incident::new(&MAIL_RATE_LIMIT, 6300, 77 * 60, 180, |task| task.workspace = 1093),
];

pub fn past_days(now: DateTime<Utc>, random: &mut SmallRng) -> Vec<Task> {
    let mut tasks = Vec::new();
    for &(fault, per_day) in &BACKGROUND {
        for _ in 0..i64::from(per_day) * DAYS {
            let age = TimeDelta::milliseconds(random.random_range(0..DAYS * 86_400_000));
            tasks.push(Task::new(fault, now - age, random));
        }
    }
    for incident in &INCIDENTS {
        let began = now - TimeDelta::minutes(incident.began_minutes_ago);
        let is_over = incident.minutes < incident.began_minutes_ago;
        for _ in 0..incident.tasks {
            // The mean of two draws rises and falls, as an incident that ends does.
            let draws: [f64; 2] = random.random();
            let share = if is_over { (draws[0] + draws[1]) / 2.0 } else { draws[0] };
            let after = TimeDelta::milliseconds((share * incident.minutes as f64 * 60_000.0) as i64);
            let mut task = Task::new(incident.fault, began + after, random);
            if random.random_bool(0.93) {
                (incident.mark)(&mut task);
            }
            tasks.push(task);
        }
    }
    tasks
}

/// The deaths of one more second, at the rates of the background and of the incidents that still go on.
pub fn this_second(now: DateTime<Utc>, random: &mut SmallRng) -> Vec<Task> {
    let mut tasks = Vec::new();
    let per_day: u32 = BACKGROUND.iter().map(|(_, per_day)| per_day).sum();
    if random.random_ratio(per_day, 86_400)
        && let Ok((fault, _)) = BACKGROUND.choose_weighted(random, |(_, per_day)| *per_day)
    {
        tasks.push(Task::new(fault, now, random));
    }
    for incident in INCIDENTS.iter().filter(|incident| incident.minutes == incident.began_minutes_ago) {
        if random.random_ratio(incident.tasks, incident.minutes as u32 * 60) {
            let mut task = Task::new(incident.fault, now, random);
            (incident.mark)(&mut task);
            tasks.push(task);
        }
    }
    tasks
}
