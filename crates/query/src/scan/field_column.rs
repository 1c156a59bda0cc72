//! One field of a segment's JSON texts, taken out once. An investigation asks about the same few fields again and again.

use std::{
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
};

use dlqx_model::TaskField;

use super::{counting_part::Row, field_value::FieldValue, json_path::value_at, part::Part, segment::Segment};

/// The columns that a segment keeps take at most its texts' size divided by this.
pub(super) const TEXTS_PER_COLUMN_BYTE: usize = 6;

struct FieldColumn {
    field: TaskField,
    json: String,
    /// One for each row. It is empty where the field is missing.
    spans: Vec<Range<u32>>,
}

impl FieldColumn {
    fn extract(segment: &Segment, field: &TaskField) -> Self {
        // In the order of the texts in memory, which is several times as fast as that of the rows.
        let mut places = vec![0; segment.rows.len()];
        for (place, details) in segment.details.iter().enumerate() {
            places[details.ordinal as usize] = place;
        }
        let mut values = vec![""; places.len()];
        for place in places {
            let holder = segment.json_holding(&segment.rows[place], field);
            values[place] = value_at(holder, field.keys()).unwrap_or_default();
        }
        // Kept in the order of the rows, in which they are read.
        let mut json = String::new();
        let mut spans = Vec::with_capacity(values.len());
        for value in values {
            let start = json.len() as u32;
            json += value;
            spans.push(start..json.len() as u32);
        }
        json.shrink_to_fit();
        Self { field: field.clone(), json, spans }
    }

    fn bytes(&self) -> usize {
        self.json.len() + size_of_val(&self.spans[..])
    }
}

/// The one that was used last comes last.
#[derive(Default)]
pub(crate) struct RecentColumns(Mutex<Vec<Arc<FieldColumn>>>);

impl RecentColumns {
    fn lock(&self) -> MutexGuard<'_, Vec<Arc<FieldColumn>>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

impl Segment {
    fn column(&self, field: &TaskField) -> Arc<FieldColumn> {
        let kept = self.recent_columns.lock().iter().find(|column| column.field == *field).cloned();
        let column = kept.unwrap_or_else(|| Arc::new(FieldColumn::extract(self, field)));
        let room = self.arena.len() / TEXTS_PER_COLUMN_BYTE;
        if column.bytes() <= room {
            let mut recent = self.recent_columns.lock();
            recent.retain(|other| other.field != *field);
            recent.push(column.clone());
            while recent.iter().map(|column| column.bytes()).sum::<usize>() > room {
                recent.remove(0);
            }
        }
        column
    }
}

/// Reads the same fields of many rows of one part.
pub(crate) struct FieldReader<'a> {
    pub part: &'a Part,
    columns: Vec<(&'a TaskField, Arc<FieldColumn>)>,
}

impl<'a> FieldReader<'a> {
    pub fn new(part: &'a Part) -> Self {
        Self { part, columns: Vec::new() }
    }

    #[inline]
    pub fn value(&mut self, row: &Row, field: &'a TaskField) -> FieldValue<'_> {
        if let TaskField::Own(_) = field {
            return self.part.field(row, field);
        }
        let segment = &*self.part.segment;
        // By address, since comparing the keys would cost as much as the rest.
        let place = self.columns.iter().position(|(known, _)| std::ptr::eq(*known, field)).unwrap_or_else(|| {
            self.columns.push((field, segment.column(field)));
            self.columns.len() - 1
        });
        let column = &self.columns[place].1;
        let span = &column.spans[segment.index(row)];
        match &column.json[span.start as usize..span.end as usize] {
            "" => FieldValue::Missing,
            json => FieldValue::Json(json.into()),
        }
    }
}
