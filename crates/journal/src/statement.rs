//! One statement for SQLite and PostgreSQL alike. Both store a flag as 0 or 1, and JSON as text.

use dlqx_model::{Result, Time};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Any, AnyConnection, Arguments, AssertSqlSafe, Decode, FromRow, Type,
    any::{AnyArguments, AnyRow, AnyTypeInfo, AnyValueRef},
    error::BoxDynError,
};

use crate::{JournalError, failed};

/// PostgreSQL's text cannot hold NUL, so a code point that Unicode keeps for such uses stands in.
const STORED_NUL: &str = "\u{fdd0}";

/// Its values go to `$1`, `$2`… or else to each `?`. What stands in braces is for SQLite alone.
pub(crate) struct Statement {
    text: String,
    values: AnyArguments,
}

pub(crate) fn sql(text: &'static str) -> Statement {
    Statement { text: text.to_owned(), values: AnyArguments::default() }
}

impl Statement {
    pub fn bind(mut self, value: impl Value) -> Self {
        value.add_to(&mut self.values);
        self
    }

    pub fn then(mut self, text: &'static str) -> Self {
        self.text += text;
        self
    }

    /// Adds the text, with its one `?`, only when there is a value.
    pub fn then_with(self, text: &'static str, value: Option<impl Value>) -> Self {
        match value {
            Some(value) => self.then(text).bind(value),
            None => self,
        }
    }

    /// Adds `text` for each item, with commas between.
    pub fn each<T>(
        mut self,
        text: &'static str,
        items: impl IntoIterator<Item = T>,
        mut bind: impl FnMut(Self, T) -> Self,
    ) -> Self {
        for (index, item) in items.into_iter().enumerate() {
            let separator = if index > 0 { ", " } else { "" };
            self = bind(self.then(separator).then(text), item);
        }
        self
    }

    pub fn among(self, values: impl IntoIterator<Item = impl Value>) -> Self {
        self.then(" IN (").each("?", values, Self::bind).then(")")
    }

    /// Returns how many rows it changed.
    pub async fn run(self, connection: &mut AnyConnection) -> Result<u64> {
        let statement = sqlx::query_with(self.in_dialect_of(connection), self.values);
        Ok(statement.execute(connection).await.map_err(failed)?.rows_affected())
    }

    pub async fn all<T: Row>(self, connection: &mut AnyConnection) -> Result<Vec<T>> {
        sqlx::query_as_with(self.in_dialect_of(connection), self.values).fetch_all(connection).await.map_err(failed)
    }

    /// These columns of every row, in no promised order. They come as one value, since the driver's cost is by the row.
    pub async fn all_at_once<T: DeserializeOwned + Send + Unpin>(
        self,
        columns: &'static str,
        connection: &mut AnyConnection,
    ) -> Result<Vec<T>> {
        let as_json = if is_sqlite(connection) {
            format!("json_group_array(json_array({columns}))")
        } else {
            format!("CAST(coalesce(json_agg(json_build_array({columns})), '[]') AS text)")
        };
        let text = format!("SELECT {as_json} FROM ({}) AS selected", self.text);
        let (Json(rows),) = Self { text, ..self }.one(connection).await?;
        Ok(rows)
    }

    pub async fn optional<T: Row>(self, connection: &mut AnyConnection) -> Result<Option<T>> {
        Ok(self.all(connection).await?.pop())
    }

    pub async fn one<T: Row>(self, connection: &mut AnyConnection) -> Result<T> {
        self.optional(connection).await?.ok_or_else(|| JournalError::MissingRow.into())
    }

    /// Safe because only constants ever become text.
    fn in_dialect_of(&self, connection: &AnyConnection) -> AssertSqlSafe<String> {
        if is_sqlite(connection) {
            return AssertSqlSafe(self.text.replace(['{', '}'], ""));
        }
        let shared: String = self.text.split(['{', '}']).step_by(2).collect();
        let numbered = |(number, piece): (usize, &str)| match number {
            0 => piece.to_owned(),
            _ => format!("${number}{piece}"),
        };
        AssertSqlSafe(shared.split('?').enumerate().map(numbered).collect())
    }
}

fn is_sqlite(connection: &AnyConnection) -> bool {
    connection.backend_name() == "SQLite"
}

pub(crate) trait Row: for<'r> FromRow<'r, AnyRow> + Send + Unpin {}

impl<T: for<'r> FromRow<'r, AnyRow> + Send + Unpin> Row for T {}

/// Declares a struct whose fields are read from the columns of the same names.
macro_rules! row {
    ($visibility:vis struct $name:ident { $($(#[$attribute:meta])* $field_visibility:vis $field:ident: $type:ty,)* }) => {
        $visibility struct $name {
            $($(#[$attribute])* $field_visibility $field: $type,)*
        }

        impl sqlx::FromRow<'_, sqlx::any::AnyRow> for $name {
            fn from_row(row: &sqlx::any::AnyRow) -> sqlx::Result<Self> {
                Ok(Self { $($field: sqlx::Row::try_get(row, stringify!($field))?,)* })
            }
        }
    };
}
pub(crate) use row;

pub(crate) trait Value {
    type Stored: for<'q> sqlx::Encode<'q, Any> + Type<Any> + 'static;

    fn stored(&self) -> Self::Stored;

    fn add_to(&self, values: &mut AnyArguments) {
        values.add(self.stored()).expect("numbers, text and bytes always encode");
    }
}

macro_rules! values {
    ($($own:ty => $stored:ty, |$value:ident| $conversion:expr;)*) => {$(
        impl Value for $own {
            type Stored = $stored;

            fn stored(&self) -> $stored {
                let $value = self;
                $conversion
            }
        }
    )*};
}

values! {
    i64 => i64, |number| *number;
    u32 => i64, |number| i64::from(*number);
    bool => i64, |flag| i64::from(*flag);
    Time => i64, |time| time.timestamp_micros();
    str => String, |text| text.replace('\0', STORED_NUL);
    String => String, |text| text.as_str().stored();
    [u8] => Vec<u8>, |bytes| bytes.to_vec();
}

impl<T: Value + ?Sized> Value for &T {
    type Stored = T::Stored;

    fn stored(&self) -> T::Stored {
        T::stored(self)
    }
}

impl<T: Value> Value for Option<T> {
    type Stored = Option<T::Stored>;

    fn stored(&self) -> Self::Stored {
        self.as_ref().map(T::stored)
    }
}

pub(crate) struct Json<T>(pub T);

impl<T: Serialize> Value for Json<T> {
    type Stored = String;

    fn stored(&self) -> String {
        serde_json::to_string(&self.0).expect("what the journal stores has text keys")
    }
}

impl<T> Type<Any> for Json<T> {
    fn type_info() -> AnyTypeInfo {
        <String as Type<Any>>::type_info()
    }
}

impl<'r, T: DeserializeOwned> Decode<'r, Any> for Json<T> {
    fn decode(value: AnyValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(Self(serde_json::from_str(<&str as Decode<Any>>::decode(value)?)?))
    }
}

/// For text that is compared with a record's own.
pub(crate) fn as_written(stored: String) -> String {
    if stored.contains(STORED_NUL) { stored.replace(STORED_NUL, "\0") } else { stored }
}
