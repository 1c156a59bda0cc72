//! Athena and Trino. Every test here needs `scripts/services up`.

mod athena;
mod conformance;
mod doctor;
mod expressions;
mod twins;

const HOUR: &str = "dt=2026-12-01/hour=10";

fn cell(environment: &str, name: &str, source: &str, more: &str) -> String {
    format!("[[cells]]\nenvironment = '{environment}'\nname = '{name}'\nsource = {{ {source} }}\n{more}\n")
}
