//! Merging and splitting patterns, and correcting their class.

use std::collections::HashSet;

use dlqx_model::{
    Correction, Error, Facet, Filter, MessageShape, Narrowing, Pattern, Query, Result, Role, TriageAction,
    TriageRequest,
};
use dlqx_query::{Corrections, PatternId, TABLE_ROWS, fits, shared_template};

use super::{Explorer, scans::Running};
use crate::Actor;

impl Explorer {
    /// A correction holds in every cell of the environment.
    pub(super) fn check_may_correct(&self, actor: &Actor, environment: &str) -> Result<()> {
        let cells = self.engine.cells.iter().filter(|cell| &*cell.environment == environment);
        let cells = Vec::from_iter(cells.map(|cell| cell.name.to_string()));
        self.policy.require(actor, Role::Operator, environment, &cells)
    }

    /// The pattern that the entry is about, and what it does to that. `rows` are those of the request's pattern.
    pub(super) async fn correct(
        &self,
        actor: &Actor,
        request: &TriageRequest,
        rows: &[Pattern],
        corrections: &Corrections,
        scan: &Running<'_>,
    ) -> Result<(String, Option<Correction>)> {
        let given = &request.pattern;
        if request.action == TriageAction::Unsplit {
            let is_split = PatternId::parse(given).is_some_and(|id| corrections.has_split_of(id));
            let whole = if is_split { Some(given.clone()) } else { rows[0].split_from.clone() };
            return Ok((whole.ok_or_else(|| Error::conflict(format!("{given} was not split.")))?, None));
        }
        let row = only_one(given, rows)?;
        let correction = match request.action {
            TriageAction::Merge => self.merge(actor, request, row, corrections, scan).await?,
            TriageAction::Split => self.split(request, row, corrections, scan).await?,
            TriageAction::Classify => {
                Correction::Class { class: request.class.ok_or_else(|| Error::invalid("Name the right `class`."))? }
            }
            _ if !row.merged => return Err(Error::conflict(format!("{given} was not merged."))),
            // Only the named one is taken out, if it was merged into the row's.
            _ => return Ok((if PatternId::is_p1(given) { row.id.clone() } else { given.clone() }, None)),
        };
        Ok((row.id.clone(), Some(correction)))
    }

    async fn merge(
        &self,
        actor: &Actor,
        request: &TriageRequest,
        target: &Pattern,
        corrections: &Corrections,
        scan: &Running<'_>,
    ) -> Result<Correction> {
        if !(1..=TABLE_ROWS).contains(&request.patterns.len()) {
            return Err(Error::invalid(format!("Name 1 to {TABLE_ROWS} `patterns` to merge into it.")));
        }
        let query = Query { filter: request.query.filter.over_all_patterns(), ..request.query.clone() };
        let table = self.count(actor, &query, HashSet::new(), scan).await?.patterns;
        let mut sources: Vec<Pattern> = Vec::new();
        for id in &request.patterns {
            let source = match table.iter().find(|row| row.id == *id) {
                Some(row) => row.clone(),
                None => {
                    let alone = self.count(actor, &only_pattern(&request.query, id), HashSet::new(), scan).await?;
                    only_one(id, &alone.patterns)?.clone()
                }
            };
            if source.id != target.id && sources.iter().all(|known| known.id != source.id) {
                sources.push(source);
            }
        }
        if sources.is_empty() {
            return Err(Error::conflict("They are already one pattern."));
        }
        let merged = || [target].into_iter().chain(&sources);
        merged().try_for_each(|row| check_is_whole(corrections, row))?;
        let outlines: Option<Vec<_>> = merged().map(|row| row.outline.as_ref()).collect();
        let template = outlines.and_then(|outlines| shared_template(outlines.into_iter()));
        let is_taken = |row: &&Pattern| {
            row.outline.as_ref().zip(template.as_ref()).is_some_and(|(outline, template)| fits(outline, template))
                && !PatternId::parse(&row.id).is_some_and(|id| corrections.concerns(id))
                && merged().all(|named| named.id != row.id)
        };
        let fitting = table.iter().filter(is_taken).map(|row| row.id.clone()).collect();
        let patterns = sources.into_iter().map(|row| row.id).collect();
        Ok(Correction::Merge { patterns, fitting, class: target.class, template })
    }

    /// Only by an expression of our own making, since every later scan and SQL statement must run it.
    async fn split(
        &self,
        request: &TriageRequest,
        row: &Pattern,
        corrections: &Corrections,
        scan: &Running<'_>,
    ) -> Result<Correction> {
        let mut query = request.query.clone();
        query.filter.0.push(Narrowing::is(Facet::Pattern, &row.id));
        let messages = self.engine.wording(&query, scan.progress()).await?.messages;
        let expression = request.split_by.clone().unwrap_or_default();
        let offers_it = |message: &MessageShape| {
            message.variables.iter().any(|variable| variable.split_by.as_ref() == Some(&expression))
        };
        let unknown =
            || Error::invalid("`split_by` must be that of one of the pattern's variable parts, as they are now.");
        let in_stack = messages.iter().position(offers_it).ok_or_else(unknown)? > 0;
        check_is_whole(corrections, row)?;
        Ok(Correction::Split { expression, in_stack })
    }
}

/// The id under which a decision or a note reaches the tasks that the given one selects, and no others.
pub(super) fn id_to_decide_on(request: &TriageRequest, rows: &[Pattern], corrections: &Corrections) -> Result<String> {
    let id = PatternId::parse(&request.pattern).map(|id| corrections.target_of(id).to_string()).unwrap_or_default();
    let is_reached =
        |row: &Pattern| row.id == id || row.former_ids.iter().any(|former| former.id == id && !former.is_merged_away);
    if request.action == TriageAction::Note || rows.iter().any(is_reached) {
        return Ok(id);
    }
    Err(Error::conflict(format!("{id} is only a part of the merged pattern {}. Name that.", rows[0].id)))
}

/// Its id also stands for the parts, which a further correction would tear from it.
fn check_is_whole(corrections: &Corrections, row: &Pattern) -> Result<()> {
    if PatternId::parse(&row.id).is_some_and(|id| corrections.has_split_of(id)) {
        return Err(Error::conflict(format!("{} is what a split has left over. Join the parts again first.", row.id)));
    }
    Ok(())
}

/// The query's range and cells, with this pattern as its only filter.
pub(super) fn only_pattern(query: &Query, id: &str) -> Query {
    Query { filter: Filter(vec![Narrowing::is(Facet::Pattern, id)]), ..query.clone() }
}

pub(super) fn not_found(id: &str) -> Error {
    Error::not_found(format!("No task of the range has the pattern {id:?}."))
}

/// An id from before an upgrade or a split may stand for several.
fn only_one<'a>(id: &str, rows: &'a [Pattern]) -> Result<&'a Pattern> {
    match rows {
        [] => Err(not_found(id)),
        [row] => Ok(row),
        _ => rows.iter().find(|row| row.id == id).ok_or_else(|| {
            Error::conflict(format!("{id} is now {} patterns, such as {}. Name one of them.", rows.len(), rows[0].id))
        }),
    }
}
