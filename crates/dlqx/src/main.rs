//! The command line with every connector.

fn main() -> std::process::ExitCode {
    dlqx_cli::run(dlqx_page::PAGE)
}
