//! Finds the objects that may hold a range, without listing the partitions that cannot.

use std::{collections::HashSet, path::PathBuf};

use chrono::{TimeDelta, Utc};
use dlqx_model::{Result, Time, TimeRange};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream};

use super::{Archive, Object, Store, folder, partition::Partition};

const CONCURRENT_LISTINGS: usize = 16;

pub(crate) struct Listing {
    pub objects: Vec<Object>,
    /// The name of each entry that could not be listed, and why.
    pub problems: Vec<(String, String)>,
    pub made_at: Time,
    pruned: Vec<Folder>,
}

#[derive(Clone, Default)]
pub(super) struct Folder {
    /// Relative to the archive.
    pub name: String,
    pub partition: Partition,
    /// On this machine, the real paths of the folders that led here, and its own.
    pub way_here: Vec<PathBuf>,
}

#[derive(Default)]
pub(super) struct Children {
    pub objects: Vec<Object>,
    /// Objects that were reached through a symbolic link, with their real paths.
    pub links: Vec<(Object, PathBuf)>,
    pub folders: Vec<Folder>,
    pub problems: Vec<(String, String)>,
}

impl Folder {
    pub fn enter(&self, child: &str) -> Self {
        let name = if self.name.is_empty() { child.to_owned() } else { format!("{}/{child}", self.name) };
        Self { name, partition: self.partition.enter(child), way_here: Vec::new() }
    }
}

impl Archive {
    pub(crate) async fn list(&self, range: TimeRange) -> Result<Listing> {
        self.list_exactly(range.widened(self.margin)).await
    }

    /// The last day's objects, or else the last that there are.
    pub(crate) async fn list_newest(&self) -> Result<Listing> {
        let since = |time: Time| TimeRange::new(time - TimeDelta::days(1), TimeRange::EVER.to());
        let recent = self.list(since(Utc::now())?).await?;
        match self.nearest_partition(&recent, since(Utc::now())?).await.filter(|_| recent.objects.is_empty()) {
            Some(time) => self.list(since(time)?).await,
            None if recent.objects.is_empty() => self.list(TimeRange::EVER).await,
            None => Ok(recent),
        }
    }

    /// Without the neighbouring hours.
    pub(crate) async fn list_exactly(&self, range: TimeRange) -> Result<Listing> {
        let made_at = Utc::now();
        let Children { mut objects, mut links, folders, problems } = match self.store().await? {
            Store::Stream(blocks) => blocks.list(range.from()).await?,
            _ => self.walk(Folder::default(), range).await?,
        };
        // A file that has several names counts once, under its own if that is in the archive.
        if let Store::Folder(root) = self.store().await?
            && !links.is_empty()
        {
            let root = root.canonicalize().unwrap_or_default();
            let mut seen: HashSet<_> = objects.iter().map(|object| folder::locate(&root, &object.name)).collect();
            links.sort_by(|a, b| a.0.name.cmp(&b.0.name));
            objects.extend(links.into_iter().filter_map(|(object, real)| seen.insert(real).then_some(object)));
        }
        // Late partitions first, which lets a page of the newest tasks pass over the rest quickly.
        objects.sort_by(|a, b| b.name.cmp(&a.name));
        Ok(Listing { objects, problems, made_at, pruned: folders })
    }

    /// A time in the closest pruned partition that holds anything. No object is fetched.
    pub(crate) async fn nearest_partition(&self, listing: &Listing, range: TimeRange) -> Option<Time> {
        let closest_time = |folder: &Folder| {
            let span = folder.partition.span()?;
            Some(if span.from() < range.from() { span.to() - TimeDelta::seconds(1) } else { span.from() })
        };
        let mut candidates = listing.pruned.clone();
        loop {
            candidates
                .sort_by_key(|folder| closest_time(folder).map(|time| std::cmp::Reverse(range.distance_to(time))));
            let closest = candidates.pop()?;
            let children = self.children(&closest, false).await.unwrap_or_default();
            if !children.objects.is_empty() || !children.links.is_empty() {
                return closest_time(&closest);
            }
            candidates.extend(children.folders);
        }
    }

    /// Everything under the folder that may be wanted. The folders of the result are those that were pruned.
    fn walk(&self, folder: Folder, wanted: TimeRange) -> BoxFuture<'_, Result<Children>> {
        async move {
            let span = folder.partition.span();
            if span.is_some_and(|span| !span.overlaps(&wanted)) {
                return Ok(Children { folders: vec![folder], ..Children::default() });
            }
            let is_all_wanted = span.is_some_and(|span| folder.partition.is_hour() || wanted.covers(&span));
            let mut found = self.children(&folder, is_all_wanted).await?;
            let walk = |folder: Folder| {
                let name = folder.name.clone();
                self.walk(folder, wanted).map(|below| (name, below))
            };
            let walks: Vec<_> = std::mem::take(&mut found.folders).into_iter().map(walk).collect();
            let mut walks = stream::iter(walks).buffer_unordered(CONCURRENT_LISTINGS);
            while let Some((name, below)) = walks.next().await {
                let below = below
                    .unwrap_or_else(|error| Children { problems: vec![(name, error.message)], ..Children::default() });
                found.objects.extend(below.objects);
                found.links.extend(below.links);
                found.folders.extend(below.folders);
                found.problems.extend(below.problems);
            }
            Ok(found)
        }
        .boxed()
    }
}
