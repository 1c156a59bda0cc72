//! An Avro datum as JSON. A union is its value, bytes are base64, and dates and times stay the numbers that they are.

use apache_avro::{BigDecimal, Schema, reader::datum::GenericDatumReader, schema::ResolvedSchema, types::Value};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use super::Document;

/// Bytes that are no datum may claim any length.
const LARGEST_ALLOCATION: usize = 64 << 20;

pub struct AvroSchema {
    references: Vec<Schema>,
    own: Schema,
}

impl AvroSchema {
    pub fn parse(documents: &[Document]) -> Result<Self, String> {
        apache_avro::util::max_allocation_bytes(LARGEST_ALLOCATION);
        let (own, references) = documents.split_last().ok_or("it is empty")?;
        let parsed = Schema::parse_str_with_list(&own.schema, references.iter().map(|reference| &reference.schema));
        parsed.map(|(own, references)| Self { references, own }).map_err(|error| error.to_string())
    }

    /// Nothing unless the whole datum follows the schema.
    pub fn to_json(&self, mut datum: &[u8]) -> Option<String> {
        let all = || Vec::from_iter(self.references.iter().chain([&self.own]));
        let reader = GenericDatumReader::builder(&self.own).writer_schemata(all()).ok()?.build().ok()?;
        let value = reader.read_value(&mut datum).ok().filter(|_| datum.is_empty())?;
        write(&value, &self.own, &ResolvedSchema::new_with_schemata(all()).ok()?)
    }
}

/// The schema is needed for the scale of a decimal.
fn write(value: &Value, schema: &Schema, named: &ResolvedSchema) -> Option<String> {
    let member = |name: &str, value, schema| Some(format!("{}:{}", json!(name), write(value, schema, named)?));
    let joined = |items: Option<Vec<String>>| items.map(|items| items.join(","));
    Some(match (value, schema) {
        (_, Schema::Ref { name }) => write(value, named.get_names().get(name)?, named)?,
        (Value::Union(index, value), Schema::Union(union)) => {
            write(value, union.variants().get(*index as usize)?, named)?
        }
        (Value::Record(fields), Schema::Record(record)) => {
            let members =
                fields.iter().zip(&record.fields).map(|((name, value), field)| member(name, value, &field.schema));
            format!("{{{}}}", joined(members.collect())?)
        }
        (Value::Map(entries), Schema::Map(map)) => {
            let mut entries = Vec::from_iter(entries);
            entries.sort_by_key(|(key, _)| *key);
            format!("{{{}}}", joined(entries.into_iter().map(|(key, value)| member(key, value, &map.types)).collect())?)
        }
        (Value::Array(items), Schema::Array(array)) => {
            format!("[{}]", joined(items.iter().map(|item| write(item, &array.items, named)).collect())?)
        }
        (Value::Decimal(digits), Schema::Decimal(decimal)) => {
            BigDecimal::new(digits.clone().into(), decimal.scale.try_into().ok()?).to_plain_string()
        }
        (Value::BigDecimal(decimal), _) => decimal.to_plain_string(),
        (Value::Bytes(bytes) | Value::Fixed(_, bytes), _) => json!(BASE64_STANDARD.encode(bytes)).to_string(),
        (Value::Float(number), _) if number.is_finite() => serde_json::to_string(number).ok()?,
        (Value::Float(number), _) => json!(number.to_string()).to_string(),
        (Value::Double(number), _) if !number.is_finite() => json!(number.to_string()).to_string(),
        _ => serde_json::Value::try_from(value.clone()).ok()?.to_string(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_may_use_the_types_of_its_references() {
        let card = r#"{"type":"record","name":"Card","fields":[{"name":"pin","type":"bytes"}]}"#;
        let order =
            r#"{"type":"record","name":"Order","fields":[{"name":"cards","type":{"type":"map","values":"Card"}}]}"#;
        let documents = [card, order].map(|text| serde_json::from_value(json!({"schema": text})).unwrap());
        let json = AvroSchema::parse(&documents).unwrap().to_json(&[2, 2, b'a', 2, 0xff, 0]);
        assert_eq!(json.unwrap(), r#"{"cards":{"a":{"pin":"/w=="}}}"#);
    }
}
