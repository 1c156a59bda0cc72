//! Questions about any field of the tasks: which there are, their values, and the ids that were not found.

use dlqx_model::{FieldValue, FieldValues, Query, Result, Role, TaskField, ValuesRequest, ids::MissingIds, json};

use super::{Explorer, File, FileFormat, Scanned, csv};
use crate::Actor;

impl Explorer {
    pub async fn values(&self, actor: &Actor, request: &ValuesRequest) -> Result<FieldValues> {
        let scan = self.start_scan(actor, Role::Viewer, &request.query)?;
        scan.unless_cancelled(self.engine.values(request, scan.progress())).await
    }

    pub async fn values_file(&self, actor: &Actor, request: &ValuesRequest) -> Result<Scanned<File>> {
        let FieldValues { values, gaps, .. } = self.values(actor, request).await?;
        Ok(Scanned { answer: File { format: FileFormat::Csv, text: values_csv(&values)? }, gaps })
    }

    pub async fn field_names(&self, actor: &Actor, query: &Query) -> Result<Scanned<Vec<TaskField>>> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        let (answer, gaps) = scan.unless_cancelled(self.engine.field_names(query, scan.progress())).await?;
        Ok(Scanned { answer, gaps })
    }

    pub async fn missing_ids(&self, actor: &Actor, query: &Query) -> Result<Scanned<MissingIds>> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        let (answer, gaps) = scan.unless_cancelled(self.engine.missing_ids(query, scan.progress())).await?;
        Ok(Scanned { answer, gaps })
    }
}

/// The tasks that lack the field have an empty value.
pub fn values_csv(values: &[FieldValue]) -> Result<String> {
    let row = |value: &FieldValue| {
        [json::text(value.json.as_deref().unwrap_or_default()).into_owned(), value.count.to_string()]
    };
    csv::write(Some(["value", "count"]), values.iter().map(row))
}
