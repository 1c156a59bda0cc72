//! A Protobuf message as JSON, under the field names of its `.proto`.

use base64::{Engine, prelude::BASE64_STANDARD};
use prost_reflect::{
    DynamicMessage, FileDescriptor, MessageDescriptor, SerializeOptions,
    prost::{Message, encoding::decode_varint},
    prost_types::FileDescriptorProto,
};
use protox::{
    Compiler,
    file::{ChainFileResolver, File, FileResolver, GoogleFileResolver},
};

use super::Document;

/// What the schema itself is called among its references.
const OWN_NAME: &str = "dlqx-schema.proto";
/// Confluent's registry has these built in, so no schema lists them among its references.
const BUILT_IN: [(&str, &str); 4] = [
    (
        "confluent/meta.proto",
        r#"syntax = "proto3"; package confluent; import "google/protobuf/descriptor.proto";
           message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
           extend google.protobuf.FileOptions { Meta file_meta = 1088; }
           extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
           extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
           extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
           extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
    (
        "confluent/type/decimal.proto",
        r#"syntax = "proto3"; package confluent.type;
           message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }"#,
    ),
    (
        "google/type/date.proto",
        r#"syntax = "proto3"; package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"#,
    ),
    (
        "google/type/money.proto",
        r#"syntax = "proto3"; package google.type;
           message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }"#,
    ),
];

pub struct ProtobufSchema(FileDescriptor);

/// The schema is the last, and has no name.
struct Sources(Vec<Document>);

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let wanted = if name == OWN_NAME { "" } else { name };
        let fetched = self.0.iter().map(|document| (&*document.name, &*document.schema));
        let (_, source) = fetched
            .chain(BUILT_IN)
            .find(|(own, _)| *own == wanted)
            .ok_or_else(|| protox::Error::file_not_found(name))?;
        // Some registries hand a schema back as it was registered, which may be as a descriptor in base64.
        let descriptor =
            BASE64_STANDARD.decode(source).ok().and_then(|bytes| FileDescriptorProto::decode(&bytes[..]).ok());
        match descriptor {
            Some(descriptor) => Ok(FileDescriptorProto { name: Some(name.to_owned()), ..descriptor }.into()),
            None => File::from_source(name, source),
        }
    }
}

impl ProtobufSchema {
    pub fn parse(documents: Vec<Document>) -> Result<Self, String> {
        let mut files = ChainFileResolver::new();
        files.add(GoogleFileResolver::new());
        files.add(Sources(documents));
        let mut compiler = Compiler::with_file_resolver(files);
        compiler.open_file(OWN_NAME).map_err(|error| error.to_string())?;
        compiler.descriptor_pool().get_file_by_name(OWN_NAME).map(Self).ok_or("it is empty".to_owned())
    }

    pub fn to_json(&self, indexes: Option<&[u8]>, mut datum: &[u8]) -> Option<String> {
        let descriptor = match indexes {
            Some([]) => self.0.messages().next()?,
            Some(mut indexes) => self.message_at(&mut indexes)?,
            None => self.message_at(&mut datum)?,
        };
        let options = SerializeOptions::new()
            .use_proto_field_name(true)
            .stringify_64_bit_integers(false)
            .skip_default_fields(false);
        let mut json = Vec::new();
        let message = DynamicMessage::decode(descriptor, datum).ok()?;
        message.serialize_with_options(&mut serde_json::Serializer::new(&mut json), &options).ok()?;
        String::from_utf8(json).ok()
    }

    /// Reads a count, and then so many indexes from the outermost message in. None at all means the first message.
    fn message_at(&self, bytes: &mut &[u8]) -> Option<MessageDescriptor> {
        // Zigzag, and never negative.
        let mut number = || usize::try_from(decode_varint(bytes).ok()? / 2).ok();
        let count = number()?;
        let mut message = self.0.messages().nth(if count == 0 { 0 } else { number()? })?;
        for _ in 1..count {
            let inner = message.child_messages().filter(|inner| !inner.is_map_entry()).nth(number()?)?;
            message = inner;
        }
        Some(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_as_text_may_import_what_confluents_registry_has_built_in() {
        let text = r#"syntax = "proto3"; import "confluent/meta.proto"; import "google/protobuf/timestamp.proto";
            message Order { int32 id = 1 [(confluent.field_meta) = { doc: "own" }]; google.protobuf.Timestamp at = 2; }"#;
        let document = serde_json::from_value(serde_json::json!({"schema": text})).unwrap();
        let schema = ProtobufSchema::parse(vec![document]).unwrap();
        assert_eq!(schema.to_json(None, &[0, 8, 7, 18, 0]).unwrap(), r#"{"id":7,"at":"1970-01-01T00:00:00Z"}"#);
        assert_eq!(schema.to_json(None, &[2, 2, 8, 7]), None);
    }
}
