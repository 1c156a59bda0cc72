//! The command line with only the connectors that the demo uses. `scripts/demo` builds this one.

fn main() -> std::process::ExitCode {
    dlqx_cli::run(dlqx_page::PAGE)
}
