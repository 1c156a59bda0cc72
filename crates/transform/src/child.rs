//! The process that a program runs in.

use std::io::{self, BufRead, Write};

use crate::{ARGUMENT, Answer, Outcome, program::Program};

/// A result may be this many times as long as its payload, and `SPARE_BYTES` more.
const MOST_GROWTH: usize = 10;
const SPARE_BYTES: usize = 16 << 10;

/// Does not return in a process that `run` has started.
pub fn serve_if_asked() {
    if std::env::args_os().nth(1).is_some_and(|first| first == ARGUMENT) {
        let served = limit_resources().and_then(|()| serve());
        std::process::exit(i32::from(served.inspect_err(|error| eprintln!("{error}")).is_err()));
    }
}

fn serve() -> io::Result<()> {
    let mut lines = io::stdin().lock().lines().map(|line| io::Result::Ok(serde_json::from_str::<String>(&line?)?));
    // A line at a time, so that the answers so far tell which payload it was stopped at.
    let mut output = io::stdout().lock();
    let mut answer = |answer: Answer| output.write_all((serde_json::to_string(&answer)? + "\n").as_bytes());
    let program = match Program::compile(&lines.next().transpose()?.unwrap_or_default()) {
        Ok(program) => program,
        Err(why) => return answer(Answer::NotAProgram(why)),
    };
    for payload in lines {
        let payload = payload?;
        match program.apply(&payload) {
            Outcome::Changed(result) if result.len() > payload.len() * MOST_GROWTH + SPARE_BYTES => {
                return answer(Answer::Swelled(result.len()));
            }
            outcome => answer(Answer::Done(outcome))?,
        }
    }
    Ok(())
}

#[cfg(unix)]
fn limit_resources() -> io::Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let mut limits = vec![(Resource::Cpu, crate::MOST_SECONDS), (Resource::Core, 0)];
    // macOS does not count mapped memory against this limit.
    limits.extend(cfg!(target_os = "linux").then_some((Resource::Data, crate::MOST_MEMORY_MIB << 20)));
    for (resource, most) in limits {
        let most = Some(most.min(getrlimit(resource).maximum.unwrap_or(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    Ok(())
}

/// The parent's deadline is then the only limit.
#[cfg(not(unix))]
fn limit_resources() -> io::Result<()> {
    Ok(())
}
