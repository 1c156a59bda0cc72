//! The first step of every question: what there is to read in each cell, and the statuses to read it with.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Instant,
};

use chrono::Utc;
use dlqx_cell::{Cell, source::Listing, sql::Table};
use dlqx_model::{Query, Result};
use futures::future::join_all;

use super::part::Handling;
use crate::{Engine, Progress, Statuses};

/// A query whose cells have been listed.
pub(crate) struct Listed<'a, 'b> {
    pub(super) engine: &'a Engine,
    pub(super) query: &'b Query,
    pub(super) progress: &'b Progress,
    pub(super) started: Instant,
    pub(super) cells: Vec<ListedCell<'a>>,
    pub(super) stale_because: Option<String>,
}

pub(super) struct ListedCell<'a> {
    pub cell: &'a Cell,
    pub handling: Handling,
    pub contents: Contents<'a>,
    pub uncollected: Result<u64>,
}

pub(super) enum Contents<'a> {
    Objects(Result<Arc<Listing>>),
    Table(&'a Table),
}

impl Engine {
    /// Lists the query's cells, with their statuses as they are now.
    pub(crate) async fn list<'b>(&self, query: &'b Query, progress: &'b Progress) -> Result<Listed<'_, 'b>> {
        let statuses = self.statuses.since(query.scope.environment(), query.scope.range().from()).await?;
        self.list_with(&statuses, query, progress).await
    }

    /// Also looks for the errors of the listed tasks that carry none.
    pub(super) async fn list_with<'b>(
        &self,
        statuses: &Statuses,
        query: &'b Query,
        progress: &'b Progress,
    ) -> Result<Listed<'_, 'b>> {
        let as_of = query.listed_since.unwrap_or_else(Utc::now);
        let listed = self.list_objects(statuses, query, progress).await?;
        let mut parts = Vec::new();
        for ListedCell { cell, contents, .. } in &listed.cells {
            if let Contents::Objects(Ok(listing)) = contents {
                parts.push((*cell, listing.clone()));
            }
        }
        Box::pin(self.find_errors(parts, as_of)).await;
        Ok(listed)
    }

    pub(super) async fn list_objects<'b>(
        &self,
        statuses: &Statuses,
        query: &'b Query,
        progress: &'b Progress,
    ) -> Result<Listed<'_, 'b>> {
        let started = Instant::now();
        let corrections = &self.corrections(query.scope.environment()).await;
        let mut listings = Vec::new();
        for cell in self.cells.in_scope(&query.scope)? {
            listings.push(async move {
                // First: a message that is collected in between is then counted twice, and not missed.
                let uncollected = self.uncollected(cell).await;
                let contents = match &cell.source.abilities.count_in_sql {
                    Some(table) => Contents::Table(table),
                    None => Contents::Objects(self.listing(cell, query).await),
                };
                if let Contents::Objects(Ok(listing)) = &contents
                    && !listing.objects.is_empty()
                {
                    progress.add_listed(listing.objects.len());
                    self.join.read_kept(cell, Some(listing.made_at)).await;
                }
                let handling = Handling {
                    statuses: statuses.of(&cell.name),
                    corrections: corrections.clone(),
                    masks: self.masks.clone(),
                };
                ListedCell { cell, handling, contents, uncollected }
            });
        }
        let stale_because = statuses.stale_because.clone();
        Ok(Listed { engine: self, query, progress, started, cells: join_all(listings).await, stale_because })
    }

    /// A new listing, or an earlier one that the query allows.
    pub(super) async fn listing(&self, cell: &Cell, query: &Query) -> Result<Arc<Listing>> {
        let range = query.scope.range();
        let key = (cell.id(), range);
        let asked_at = Utc::now();
        let is_recent = |listing: &Arc<Listing>| query.listed_since.is_some_and(|since| listing.made_at >= since);
        self.listings.remove_if(&key, |listing| !is_recent(listing));
        // One that is under way may have begun too early.
        let list = || async { cell.source.list(range).await.map(Arc::new) };
        match self.listings.get_or_insert_async(&key, list()).await? {
            listing if listing.made_at >= query.listed_since.unwrap_or(asked_at).min(asked_at) => Ok(listing),
            _ => list().await,
        }
    }
}

impl Listed<'_, '_> {
    pub fn has_table(&self) -> bool {
        self.cells.iter().any(|listed| matches!(listed.contents, Contents::Table(_)))
    }
    /// A hash that is equal for equal questions about equal data. A table has none, as its scans are shared anyway.
    pub fn fingerprint(&self, more: impl Hash) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        (self.query.scope.range(), format!("{:?}", self.query.filter), more).hash(&mut hasher);
        for ListedCell { cell, handling, contents, uncollected } in &self.cells {
            let Contents::Objects(Ok(listing)) = contents else { return None };
            let versions = [handling.statuses.version, handling.corrections.version];
            (cell.id(), versions, uncollected.as_ref().ok(), &self.stale_because).hash(&mut hasher);
            let found = self.engine.join.found(cell);
            for object in &listing.objects {
                (&object.name, &object.version, object.size, found.revision(&object.name)).hash(&mut hasher);
            }
        }
        Some(hasher.finish())
    }
}
