//! AMQP's typed headers and its properties, to and from the stored form.

use std::collections::BTreeMap;

use dlqx_model::{Broker, BrokerMessage, Header, Time};
use dlqx_records::{Letter, TimeBasis};
use lapin::{
    BasicProperties,
    message::Delivery,
    types::{AMQPValue, DecimalValue, FieldTable, ShortString},
};

pub fn letter(delivery: Delivery, found_in: &str) -> Letter {
    let headers = delivery.properties.headers().as_ref().map(table).unwrap_or_default();
    let mut message = BrokerMessage::new(Broker::Rabbitmq, Some(&delivery.data), headers);
    message.properties = stored_properties(&delivery.properties);
    // The broker's timestamp interceptor adds it, and it keeps the first arrival's.
    let arrival = message.text("timestamp_in_ms").and_then(|time| Time::from_timestamp_millis(time.parse().ok()?));
    let mut letter = Letter::new(message, Some(delivery.data), found_in);
    letter.other_time = arrival.map(|time| (time, TimeBasis::ReachedBroker));
    letter.is_redelivered = delivery.redelivered;
    letter
}

fn table(table: &FieldTable) -> Vec<Header> {
    table.into_iter().map(|(name, value)| header(name.as_str(), value)).collect()
}

fn header(name: &str, value: &AMQPValue) -> Header {
    use AMQPValue::*;
    let text = |kind, value: &dyn ToString| Header { value: Some(value.to_string()), ..Header::new(name, kind, None) };
    let nested = |kind, items| Header { items: Some(items), ..Header::new(name, kind, None) };
    match value {
        Boolean(value) => text("bool", value),
        ShortShortInt(value) => text("i8", value),
        ShortShortUInt(value) => text("u8", value),
        ShortInt(value) => text("i16", value),
        ShortUInt(value) => text("u16", value),
        LongInt(value) => text("i32", value),
        LongUInt(value) => text("u32", value),
        LongLongInt(value) => text("i64", value),
        Float(value) => text("f32", value),
        Double(value) => text("f64", value),
        DecimalValue(decimal) => text("decimal", &format!("{}e-{}", decimal.value, decimal.scale)),
        Timestamp(value) => text("timestamp", value),
        ShortString(value) => text("string", value),
        LongString(value) => Header::new(name, "string", Some(value.as_bytes())),
        ByteArray(value) => Header::new(name, "byte_array", Some(value.as_slice())),
        FieldArray(items) => nested("array", items.into_iter().map(|item| header("", item)).collect()),
        FieldTable(items) => nested("table", table(items)),
        Void => Header::new(name, "void", None),
    }
}

/// `None` if a name is too long, or a value does not fit its type.
pub fn field_table<'a>(headers: impl IntoIterator<Item = &'a Header>) -> Option<FieldTable> {
    let entry = |header: &Header| Some((ShortString::try_new(&*header.name).ok()?, value(header)?));
    headers.into_iter().map(entry).collect::<Option<BTreeMap<_, _>>>().map(Into::into)
}

/// A header from another broker becomes a string.
fn value(header: &Header) -> Option<AMQPValue> {
    use AMQPValue as V;
    let text = header.value.as_deref().unwrap_or_default();
    Some(match &*header.kind {
        "bool" => V::Boolean(text.parse().ok()?),
        "i8" => V::ShortShortInt(text.parse().ok()?),
        "u8" => V::ShortShortUInt(text.parse().ok()?),
        "i16" => V::ShortInt(text.parse().ok()?),
        "u16" => V::ShortUInt(text.parse().ok()?),
        "i32" => V::LongInt(text.parse().ok()?),
        "u32" => V::LongUInt(text.parse().ok()?),
        "i64" => V::LongLongInt(text.parse().ok()?),
        "f32" => V::Float(text.parse().ok()?),
        "f64" => V::Double(text.parse().ok()?),
        "timestamp" => V::Timestamp(text.parse().ok()?),
        "decimal" => {
            let (digits, scale) = text.split_once("e-")?;
            V::DecimalValue(DecimalValue { scale: scale.parse().ok()?, value: digits.parse().ok()? })
        }
        "byte_array" => V::ByteArray(header.bytes()?.into_owned().into()),
        "array" => V::FieldArray(header.items().iter().map(value).collect::<Option<Vec<_>>>()?.into()),
        "table" => V::FieldTable(field_table(header.items())?),
        _ => header.bytes().map_or(V::Void, |bytes| V::LongString(bytes.into_owned().into())),
    })
}

macro_rules! properties {
    (texts { $($text:literal: $get_text:ident $set_text:ident,)* } numbers { $($number:literal: $get_number:ident $set_number:ident,)* }) => {
        fn stored_properties(properties: &BasicProperties) -> BTreeMap<String, String> {
            let all = [
                $(($text, properties.$get_text().as_ref().map(ToString::to_string)),)*
                $(($number, properties.$get_number().as_ref().map(ToString::to_string)),)*
            ];
            all.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
        }

        /// `None` if one is unknown, or does not fit its type.
        pub fn basic_properties(stored: &BTreeMap<String, String>) -> Option<BasicProperties> {
            stored.iter().try_fold(BasicProperties::default(), |properties, (name, value)| match name.as_str() {
                $($text => Some(properties.$set_text(ShortString::try_new(value).ok()?)),)*
                $($number => Some(properties.$set_number(value.parse().ok()?)),)*
                _ => None,
            })
        }
    };
}

properties! {
    texts {
        "content_type": content_type with_content_type,
        "content_encoding": content_encoding with_content_encoding,
        "correlation_id": correlation_id with_correlation_id,
        "reply_to": reply_to with_reply_to,
        "expiration": expiration with_expiration,
        "message_id": message_id with_message_id,
        "type": kind with_type,
        "user_id": user_id with_user_id,
        "app_id": app_id with_app_id,
        "cluster_id": cluster_id with_cluster_id,
    }
    numbers {
        "delivery_mode": delivery_mode with_delivery_mode,
        "priority": priority with_priority,
        "timestamp": timestamp with_timestamp,
    }
}
