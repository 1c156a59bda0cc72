//! Sorts lines so that an expression holds for all of a group or for none, and its example can speak for it.
//!
//! SQL judges the largest parts of an expression that it can see whole, and tasks are grouped by the results. Where it
//! cannot tell, the result is NULL, and the line comes back to be judged by us.

use dlqx_cell::sql::Parameters;
use dlqx_model::{
    Facet, Filter, OwnField, TaskField,
    expression::{Condition, Literal, Test},
};
use dlqx_records::MASK;

use super::{
    comparing, list,
    operand::{Operand, is_judged_by_us},
    tasks::DecidedBy,
};

/// Each doubles the rows of a join. Past this, we judge every line.
const MOST_PARTS: usize = 8;
const UNSURE: i64 = -1;

pub struct Expressions<'a> {
    /// Of the filter.
    compared: Vec<TaskField>,
    /// Those that SQL judges.
    parts: Vec<Condition>,
    operands: Vec<(TaskField, Operand)>,
    grouped_by: Option<&'a TaskField>,
    is_masked: bool,
}

impl<'a> Expressions<'a> {
    pub fn new(filter: &Filter, grouped_by: Option<&'a TaskField>, is_masked: bool) -> Self {
        let compared = filter.compared_fields();
        let mut operands: Vec<(TaskField, Operand)> = Vec::new();
        for field in compared.iter().chain(grouped_by) {
            if operands.iter().all(|(known, _)| known != field) {
                let operand = Operand::of(field, format!("field_{}", operands.len()));
                operands.extend(operand.map(|operand| (field.clone(), operand)));
            }
        }
        let mut parts = Vec::new();
        // Each step by itself, since the tasks that are left after it are counted.
        for condition in filter.conditions() {
            add_parts(&Condition::All(vec![condition]), &mut parts);
        }
        Self { compared, parts, operands, grouped_by, is_masked }
    }

    pub fn reads(&self, is_meant: impl Fn(&TaskField) -> bool) -> bool {
        self.operands.iter().any(|(field, _)| is_meant(field))
    }

    /// Each after a comma.
    pub fn columns(&self) -> String {
        self.operands.iter().map(|(_, operand)| format!(", {} AS {}", operand.definition, operand.column)).collect()
    }

    /// Every value that the column `outcome` can have.
    pub fn outcomes(&self) -> String {
        if self.parts.is_empty() { "0".to_owned() } else { list(UNSURE..1 << self.parts.len().min(MOST_PARTS)) }
    }

    /// A line's own, with a bit for each part.
    pub fn outcome(&self, parameters: &mut Parameters) -> String {
        match self.parts.len() {
            0 => "0".to_owned(),
            1..=MOST_PARTS => {
                let bit = |(place, part)| format!("{} * CAST({} AS integer)", 1 << place, self.holds(part, parameters));
                format!("coalesce({}, {UNSURE})", Vec::from_iter(self.parts.iter().enumerate().map(bit)).join(" + "))
            }
            _ => UNSURE.to_string(),
        }
    }

    /// Whether we must see the line.
    pub fn needs_line(&self, is_suspect: &str) -> String {
        let mut causes = vec![format!("outcome = {UNSURE}")];
        causes.extend(self.grouping().map(|operand| format!("({})", operand.is_unsure)));
        // A suspect is judged as its example with these values changed, and the example may have passed by another.
        let own_values = [OwnField::Id, OwnField::DeadAt, OwnField::Facet(Facet::Workspace)].map(TaskField::Own);
        causes.extend(self.compared.iter().any(|field| own_values.contains(field)).then(|| format!("({is_suspect})")));
        causes.join(" OR ")
    }

    /// What the facet key must cover too, so that it alone tells which lines to fetch.
    pub fn key_parts(&self, error_key: &str, is_suspect: &str) -> Vec<String> {
        let compares = |is_meant: &dyn Fn(Facet) -> bool| {
            self.compared
                .iter()
                .any(|field| matches!(field, TaskField::Own(OwnField::Facet(facet)) if is_meant(*facet)))
        };
        let parts = [
            (!self.parts.is_empty()).then_some("outcome"),
            compares(&|facet| DecidedBy::of(facet) == DecidedBy::ErrorKey).then_some(error_key),
            compares(&|facet| facet == Facet::Status).then_some(is_suspect),
            self.grouping().map(|operand| &*operand.column),
        ];
        parts.into_iter().flatten().map(|part| format!("coalesce(CAST(({part}) AS varchar), '')")).collect()
    }

    fn grouping(&self) -> Option<&Operand> {
        self.operand(self.grouped_by?)
    }

    fn operand(&self, field: &TaskField) -> Option<&Operand> {
        self.operands.iter().find(|(known, _)| known == field).map(|(_, operand)| operand)
    }

    fn holds(&self, condition: &Condition, parameters: &mut Parameters) -> String {
        let mut each = |parts: &[Condition], joiner| {
            format!("({})", Vec::from_iter(parts.iter().map(|part| self.holds(part, parameters))).join(joiner))
        };
        match condition {
            Condition::All(parts) => each(parts, " AND "),
            Condition::Any(parts) => each(parts, " OR "),
            Condition::Not(part) => format!("(NOT {})", self.holds(part, parameters)),
            Condition::Test(field, test) if self.is_masked && seeks_mask(field, test) => {
                "CAST(NULL AS boolean)".to_owned()
            }
            Condition::Test(field, test) => {
                let operand = self.operand(field).expect("a part has only fields that SQL sees");
                let holds = comparing::test(operand, test, parameters);
                // SQL sees what is masked. A mask can only make a test fail, so we judge those that pass.
                if self.is_masked { format!("nullif({holds}, true)") } else { holds }
            }
        }
    }
}

fn add_parts(condition: &Condition, parts: &mut Vec<Condition>) {
    let is_seen = |condition: &&Condition| {
        !condition
            .fields()
            .any(|field| matches!(field, TaskField::Own(OwnField::Facet(facet)) if is_judged_by_us(*facet)))
    };
    let (inner, join): (&[Condition], fn(_) -> _) = match condition {
        Condition::All(inner) => (inner, Condition::All),
        Condition::Any(inner) => (inner, Condition::Any),
        Condition::Not(inner) => (std::slice::from_ref(inner), Condition::All),
        Condition::Test(..) => return,
    };
    let (seen, mixed): (Vec<_>, Vec<_>) = inner.iter().partition(is_seen);
    parts.extend((!seen.is_empty()).then(|| join(seen.into_iter().cloned().collect())));
    for condition in mixed {
        add_parts(condition, parts);
    }
}

fn seeks_mask(field: &TaskField, test: &Test) -> bool {
    let has_mask = |text: &String| text.chars().any(|character| MASK.contains(character));
    field.keys().iter().any(has_mask)
        || test.literals().iter().any(|literal| matches!(literal, Literal::Text(text) if has_mask(text)))
}
