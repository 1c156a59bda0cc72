//! Starts the process that a program runs in, and tells why it stopped.

use std::{io, path::PathBuf, process::Stdio, time::Duration};

use dlqx_model::format::bytes;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
    time::timeout,
};

use crate::{ARGUMENT, Answer, MOST_MEMORY_MIB, MOST_SECONDS, Outcome};

const MOST_PROGRAM_BYTES: usize = 16 << 10;
/// By the clock, for a system that does not limit the processor's time.
const DEADLINE: Duration = Duration::from_secs(3 * MOST_SECONDS);

#[derive(Debug)]
pub enum Stopped {
    NotAProgram(String),
    /// At the payload of this index. The cause follows "it".
    At(usize, String),
    CannotRun(io::Error),
}

impl From<io::Error> for Stopped {
    fn from(error: io::Error) -> Self {
        Self::CannotRun(error)
    }
}

/// One outcome for each payload. They share the limits, so a caller passes a few megabytes at a time.
pub async fn run(program: &str, payloads: &[&str]) -> Result<Vec<Outcome>, Stopped> {
    if program.len() > MOST_PROGRAM_BYTES {
        return Err(Stopped::NotAProgram(format!("It is longer than {}.", bytes(MOST_PROGRAM_BYTES as u64))));
    }
    let mut input = Vec::new();
    for text in [&program].into_iter().chain(payloads) {
        serde_json::to_writer(&mut input, text).map_err(io::Error::from)?;
        input.push(b'\n');
    }
    let mut command = Command::new(own_executable()?);
    command.arg(ARGUMENT).env_clear().kill_on_drop(true);
    command.envs(std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH" || name == "SystemRoot"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");

    let mut outcomes = Vec::with_capacity(payloads.len());
    // It stops reading when it is stopped, which the reading side reports.
    let write = async move { _ = stdin.write_all(&input).await };
    let read = async {
        let mut lines = BufReader::with_capacity(1 << 16, stdout).lines();
        while let Some(Ok(answer)) = lines.next_line().await?.map(|line| serde_json::from_str(&line)) {
            match answer {
                Answer::Done(outcome) => outcomes.push(outcome),
                Answer::NotAProgram(why) => return Err(Stopped::NotAProgram(why)),
                Answer::Swelled(size) => {
                    let [before, after] = [payloads[outcomes.len()].len(), size].map(|size| bytes(size as u64));
                    return Err(Stopped::At(outcomes.len(), format!("swelled a payload from {before} to {after}")));
                }
            }
        }
        Ok(child.wait_with_output().await?)
    };
    let ended = timeout(DEADLINE, async { tokio::join!(write, read).1 }).await.ok().transpose()?;
    match ended {
        Some(output) if output.status.success() && outcomes.len() == payloads.len() => Ok(outcomes),
        Some(output) => Err(Stopped::At(outcomes.len(), cause_of_death(&String::from_utf8_lossy(&output.stderr)))),
        None => Err(Stopped::At(outcomes.len(), cause_of_death(""))),
    }
}

/// By the last words of Rust's runtime. A process that is killed for its time has none.
fn cause_of_death(stderr: &str) -> String {
    match stderr.trim() {
        "" => format!("ran for over {MOST_SECONDS} s, and may loop without end"),
        text if text.contains("overflowed its stack") => "recursed too deeply, and may loop without end".to_owned(),
        text if text.contains("memory allocation") || text.contains("capacity overflow") => {
            format!("took over {MOST_MEMORY_MIB} MiB of memory")
        }
        text => format!("crashed: {}", dlqx_model::format::shortened(text, 200)),
    }
}

fn own_executable() -> io::Result<PathBuf> {
    // This one still works after an upgrade has replaced the file.
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}
