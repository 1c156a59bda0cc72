//! Finds the objects that may hold a range, without listing the partitions that cannot.

use std::{cmp::Reverse, collections::HashSet};

use chrono::{TimeDelta, Utc};
use dlqx_cell::source::{Listing, Object, Unlisted};
use dlqx_model::{Result, Time, TimeRange};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream};

use super::{
    Archive, folder,
    storage::{Children, Folder, Link},
};

const CONCURRENT_LISTINGS: usize = 16;

impl Archive {
    pub(super) async fn list_partitions(&self, range: TimeRange) -> Result<Listing> {
        let made_at = Utc::now();
        let Children { mut objects, links, unlisted, folders: pruned } = self.walk(Folder::default(), range).await?;
        if !links.is_empty() {
            self.add_links(&mut objects, links);
        }
        Ok(Listing { is_whole: pruned.is_empty(), ..Listing::new(objects, unlisted, made_at) })
    }

    /// A file that has several names counts once, under its own if that is in the archive.
    fn add_links(&self, objects: &mut Vec<Object>, mut links: Vec<Link>) {
        let root = self.config.local_path().and_then(|root| root.canonicalize().ok()).unwrap_or_default();
        let mut seen: HashSet<_> = objects.iter().map(|object| folder::locate(&root, &object.name)).collect();
        links.sort_by(|a, b| a.object.name.cmp(&b.object.name));
        for link in links {
            if seen.insert(link.real_path) {
                objects.push(link.object);
            }
        }
    }

    /// A time in the closest partition outside the range that holds anything. No object is fetched.
    pub(super) async fn nearest_partition(&self, range: TimeRange) -> Option<Time> {
        let closest_time = |folder: &Folder| {
            let span = folder.partition.span()?;
            Some(if span.from() < range.from() { span.to() - TimeDelta::seconds(1) } else { span.from() })
        };
        let mut candidates = self.walk(Folder::default(), range).await.ok()?.folders;
        loop {
            candidates.sort_by_key(|folder| closest_time(folder).map(|time| Reverse(range.distance_to(time))));
            let closest = candidates.pop()?;
            let children = self.storage.children(&closest, false).await.unwrap_or_default();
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
            let mut found = self.storage.children(&folder, is_all_wanted).await?;
            let walk = |folder: Folder| {
                let name = folder.name.clone();
                self.walk(folder, wanted).map(|below| (name, below))
            };
            let walks: Vec<_> = std::mem::take(&mut found.folders).into_iter().map(walk).collect();
            let mut walks = stream::iter(walks).buffer_unordered(CONCURRENT_LISTINGS);
            while let Some((name, below)) = walks.next().await {
                match below {
                    Ok(below) => {
                        found.objects.extend(below.objects);
                        found.links.extend(below.links);
                        found.folders.extend(below.folders);
                        found.unlisted.extend(below.unlisted);
                    }
                    Err(error) => found.unlisted.push(Unlisted { name, cause: error.message }),
                }
            }
            Ok(found)
        }
        .boxed()
    }
}
