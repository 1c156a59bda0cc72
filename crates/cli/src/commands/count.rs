use anyhow::Result;
use dlqx_model::{
    FieldValue, ValuesRequest,
    format::{count, plural},
    value_label,
};
use dlqx_server::values_csv;

use crate::{arguments::Count, terminal};

pub async fn run(Count { by, csv, look }: Count) -> Result<()> {
    let backend = look.open(None).await?;
    let request = ValuesRequest::new(look.query(&backend).await?, by, None);
    let answer = terminal::while_scanning(&backend, backend.values(&request)).await?;
    terminal::warn_of(&answer.gaps);
    if csv {
        return Ok(terminal::file(&values_csv(&answer.values)?)?);
    }
    if look.json {
        return Ok(terminal::json_file(&String::from_iter(answer.values.iter().map(json_line)))?);
    }
    if answer.values.is_empty() {
        return Ok(terminal::line("No dead task matches. `dlqx summary` tells where the nearest ones are.")?);
    }
    let rows = answer.values.iter().map(|value| [count(value.count), value_label(value.json.as_deref())]);
    terminal::table([">Tasks", &answer.field.to_string()], rows)?;
    let values = answer.values.iter().filter(|value| value.json.is_some()).count() as u64;
    Ok(terminal::line(format!("{} in {}", plural(values, "value"), plural(answer.total, "dead task")))?)
}

/// Written by hand, so that a number keeps its digits.
fn json_line(FieldValue { json, count, .. }: &FieldValue) -> String {
    let value = match json {
        None => r#"null,"missing":true"#.to_owned(),
        // Python's NaN is no JSON.
        Some(json) if serde_json::from_str::<serde::de::IgnoredAny>(json).is_err() => {
            serde_json::Value::from(&**json).to_string()
        }
        Some(json) => json.replace(['\n', '\r'], ""),
    };
    format!("{{\"value\":{value},\"count\":{count}}}\n")
}
