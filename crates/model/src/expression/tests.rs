use super::*;

fn field(text: &str) -> TaskField {
    text.parse().unwrap()
}

/// The part that is pointed at, and what is said of it.
fn mistake(text: &str) -> (&str, String) {
    let mistake = parse(text).unwrap_err();
    (&text[mistake.span], mistake.message)
}

#[test]
fn and_binds_tighter_than_or_and_not_tighter_than_both() {
    let loose = parse("has(actor) or not has(event) and attempts >= 2").unwrap();
    assert_eq!(loose, parse("(has(actor)) OR ((NOT has(event)) And (attempts>=2))").unwrap());
    assert_ne!(loose, parse("(has(actor) or not has(event)) and attempts >= 2").unwrap());
}

#[test]
fn other_languages_spellings_mean_the_same() {
    let usual = parse(r#"not payload.a = "x\\y""#).unwrap();
    for other in [r"payload.a != 'x\y'", r"payload['a'] <> 'x\y'", "payload.a\u{a0}not in ('x\\y')"] {
        assert_eq!(parse(other).unwrap(), usual, "{other}");
    }
}

#[test]
fn a_field_with_any_keys_survives_its_name() {
    let keys = ["a.b", "0", "007", "", "x-y", "é \"q\""].map(String::from).to_vec();
    let name = TaskField::Payload(keys.clone()).to_string();
    assert_eq!(name, r#"payload["a.b"][0].007[""].x-y["é \"q\""]"#);
    assert_eq!(field(&name).keys(), keys);
    assert_eq!(field("payload.items.0"), field("payload.items[0]"));
}

#[test]
fn a_mistake_is_pointed_at_and_explained() {
    let cases = [
        ("workspace = 'a'", "workspace", "Did you mean `workspace_id`?"),
        ("paylod.amount > 1", "paylod.amount", "Did you mean `payload.amount`?"),
        ("amount > 1", "amount", "`payload.amount`"),
        ("payload.c = CHF and has(id)", "CHF", r#"in quotes: "CHF""#),
        ("payload.c = “CHF”", "“CHF”", "curly"),
        ("payload.c = \"CHF", "\"CHF", "closing quote"),
        ("payload.a > 1 && has(id)", "&&", "`and`"),
        ("payload.a > 1,000", ",", "`and`"),
        ("(payload.a > 1", "", "`)`"),
        ("class = 'temporary'", "'temporary'", r#""transient""#),
        ("actor = null", "null", "not has(actor)"),
        ("attempts > '2'", "'2'", "number"),
        ("dead_at > 'yesterday'", "'yesterday'", "2026-12-01T10:00:00Z"),
        ("payload.a > null", "> null", "order"),
        ("", "", "Expected a field"),
    ];
    for (text, part, advice) in cases {
        let (pointed_at, message) = mistake(text);
        assert!(pointed_at == part && message.contains(advice), "{text}: {pointed_at}: {message}");
    }
}

#[test]
fn length_nesting_and_comparisons_have_limits() {
    let nested = |depth| format!("{}has(id){}", "(".repeat(depth), ")".repeat(depth));
    assert!(parse(&nested(20)).is_ok());
    assert!(mistake(&nested(21)).1.contains("20 deep"));
    assert!(mistake(&"not ".repeat(900)).1.contains("20 deep"));
    assert!(parse(&["has(id)"; 40].join(" or ")).is_ok());
    assert!(mistake(&["has(id)"; 41].join(" or ")).1.contains("40 comparisons"));
    assert!(mistake(&format!("id = '{}'", "é".repeat(4000))).1.contains("4,000 characters"));
}

#[test]
fn words_from_an_error_are_not_taken_for_an_expression() {
    let words = ["timeout", "not found", "has expired", "code=42", "List<String>", "timeout in worker", "event", "(x)"];
    for text in words.into_iter().chain([r#""currency":"CHF""#, "key contains invalid", "payload too large"]) {
        assert!(!is_meant_as_expression(text), "{text}");
    }
    let begun = ["payload.", "payload.am", "attempts>", "amout > 5", "amout>5", "not (has(", "class in (", "a in ('x'"];
    for text in begun {
        assert!(is_meant_as_expression(text), "{text}");
    }
}

#[test]
fn a_field_or_its_value_is_offered_where_one_belongs() {
    let offered = |text: &'static str| Completion::after(text).map(|found| (found.wanted, &text[found.start..]));
    let currency = || Wanted::ValueOf(field("payload.currency"));
    assert_eq!(offered("pay"), Some((Wanted::Field, "pay")));
    assert_eq!(offered("attempts > 1 and has(payload.items[0]."), Some((Wanted::Field, "payload.items[0].")));
    assert_eq!(offered("payload.currency = "), Some((currency(), "")));
    assert_eq!(offered(r#"payload.currency in ("CHF", "E U"#), Some((currency(), "\"E U")));
    assert_eq!(offered(r#"payload.currency = "CHF""#), None);
    assert_eq!(offered("attempts > 1 an"), None);
}
