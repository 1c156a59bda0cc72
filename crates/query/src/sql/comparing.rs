//! One test of an expression in SQL. It is NULL wherever SQL might not agree with `scan::comparing`.

use dlqx_cell::sql::Parameters;
use dlqx_model::expression::{Literal, Test};

use super::{
    literal,
    operand::{Form, Operand},
};

const NUMBER: &str = r"\A-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]{1,4})?\z";
/// What the type holds exactly.
const PLAIN_NUMBER: &str = r"\A-?[0-9]{1,20}(?:\.[0-9]{1,18})?\z";
const DECIMAL: &str = "decimal(38, 18)";
const UNSURE: &str = "CAST(NULL AS boolean)";

pub fn test(operand: &Operand, test: &Test, parameters: &mut Parameters) -> String {
    let value = Value::of(operand);
    let holds = match test {
        Test::Has if operand.form == Form::Text => format!("{} <> ''", operand.column),
        Test::Has => "true".to_owned(),
        Test::In(literals) => value.compare("IN", literals, parameters),
        Test::Compare(comparison, literal) => {
            value.compare(comparison.symbol(), std::slice::from_ref(literal), parameters)
        }
        Test::Contains(literal) => value.contains(literal, parameters),
    };
    let Operand { column, is_unsure, .. } = operand;
    // Half a surrogate pair is no character, and each side mends it in its own way.
    let has_surrogate = format!(r"regexp_like({column}, '\\u[dD][89a-fA-F]')");
    let is_unsure =
        if operand.form == Form::Json { format!("({is_unsure}) OR {has_surrogate}") } else { is_unsure.clone() };
    format!("CASE WHEN {is_unsure} THEN NULL WHEN {column} IS NULL THEN false ELSE {holds} END")
}

/// The SQL for the sides of a value that is not NULL.
struct Value<'a> {
    column: &'a str,
    is_json: bool,
    is_text: String,
    /// A string's content, or any other value's own text.
    text: String,
}

impl<'a> Value<'a> {
    fn of(Operand { column, form, .. }: &'a Operand) -> Self {
        if *form != Form::Json {
            return Self { column, is_json: false, is_text: "true".to_owned(), text: column.clone() };
        }
        let is_text = format!("starts_with({column}, '\"')");
        Self {
            column,
            is_json: true,
            text: format!("if({is_text}, json_extract_scalar({column}, '$'), {column})"),
            is_text,
        }
    }

    fn compare(&self, operator: &str, literals: &[Literal], parameters: &mut Parameters) -> String {
        let Self { column, is_text, text, .. } = self;
        let mut tests = Vec::new();
        let [mut texts, mut numbers, mut times] = [const { Vec::new() }; 3];
        for literal in literals {
            match literal {
                Literal::Null => tests.push(format!("{column} = 'null'")),
                Literal::Bool(wanted) => tests.push(format!("{column} = '{wanted}'")),
                Literal::Text(wanted) => texts.push(wanted.clone()),
                Literal::Number(wanted) => numbers.push(wanted.clone()),
                Literal::Time(wanted) => times.push(wanted.timestamp_micros().to_string()),
            }
        }
        let mut bound = |values: &[String], kind: &str| {
            Vec::from_iter(values.iter().map(|value| format!("CAST({} AS {kind})", parameters.add(value)))).join(", ")
        };
        if !texts.is_empty() {
            tests.push(format!("({is_text} AND {text} {operator} ({}))", bound(&texts, "varchar")));
        }
        if !times.is_empty() {
            tests.push(format!("{column} {operator} ({})", bound(&times, "bigint")));
        }
        if !numbers.is_empty() {
            let exact = if numbers.iter().all(|number| is_plain(number)) {
                let is_plain = format!("regexp_like({text}, {})", literal(PLAIN_NUMBER));
                format!("if({is_plain}, try_cast({text} AS {DECIMAL}) {operator} ({}))", bound(&numbers, DECIMAL))
            } else {
                UNSURE.to_owned()
            };
            tests.push(format!("if(regexp_like({text}, {}), {exact}, false)", literal(NUMBER)));
        }
        format!("({})", tests.join(" OR "))
    }

    fn contains(&self, wanted: &Literal, parameters: &mut Parameters) -> String {
        let Self { column, is_json, is_text, text } = self;
        let in_text = match wanted {
            // SQL takes Turkish ı and İ for an i, and a regular expression does not.
            Literal::Text(wanted) if wanted.contains(['ı', 'İ']) => UNSURE.to_owned(),
            Literal::Text(wanted) | Literal::Number(wanted) => format!(
                "if(NOT regexp_like({text}, '[ıİ]'), ({is_text} OR regexp_like({text}, {})) \
                 AND strpos(lower(upper({text})), lower(upper({}))) > 0)",
                literal(NUMBER),
                parameters.add(wanted)
            ),
            Literal::Null | Literal::Bool(_) | Literal::Time(_) => "false".to_owned(),
        };
        if *is_json { format!("if(NOT starts_with({column}, '['), {in_text})") } else { in_text }
    }
}

fn is_plain(number: &str) -> bool {
    let (whole, fraction) =
        number.trim_start_matches('-').split_once('.').unwrap_or((number.trim_start_matches('-'), ""));
    !number.contains(['e', 'E']) && whole.len() <= 20 && fraction.len() <= 18
}
