//! Finds the objects that may hold a range, without listing the partitions that cannot.

use chrono::{TimeDelta, Utc};
use dlqx_model::{Result, Time, TimeRange};
use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream};
use object_store::{ObjectStoreExt, path::Path};

use super::{Archive, Object, Root, is_hidden, partition::Partition};

const CONCURRENT_LISTINGS: usize = 16;

pub(crate) struct Listing {
    pub objects: Vec<Object>,
    pub made_at: Time,
    pruned: Vec<Folder>,
}

#[derive(Clone)]
struct Folder {
    path: Path,
    partition: Partition,
}

#[derive(Default)]
struct Found {
    objects: Vec<Object>,
    pruned: Vec<Folder>,
}

impl Archive {
    pub(crate) async fn list(&self, range: TimeRange) -> Result<Listing> {
        let made_at = Utc::now();
        let root = self.root().await?;
        let top = Folder { path: root.path.clone(), partition: Partition::default() };
        let mut found = root.walk(top, range.widened(self.margin)).await.map_err(|error| self.explain(&error))?;
        if found.objects.is_empty() && found.pruned.is_empty() {
            self.check_exists()?;
            // Only a single file lists as nothing and still exists.
            found.objects.extend(root.store.head(&root.path).await.ok().and_then(|meta| root.object(&meta)));
        }
        // Late partitions first, which lets a page of the newest tasks pass over the rest quickly.
        found.objects.sort_by(|a, b| b.name.cmp(&a.name));
        Ok(Listing { objects: found.objects, made_at, pruned: found.pruned })
    }

    /// A time in the closest pruned partition that holds anything. No object is fetched.
    pub(crate) async fn nearest_partition(&self, listing: &Listing, range: TimeRange) -> Option<Time> {
        let root = self.root().await.ok()?;
        let closest_time = |folder: &Folder| {
            let span = folder.partition.span()?;
            Some(if span.from() < range.from() { span.to() - TimeDelta::seconds(1) } else { span.from() })
        };
        let mut candidates = listing.pruned.clone();
        loop {
            candidates
                .sort_by_key(|folder| closest_time(folder).map(|time| std::cmp::Reverse(range.distance_to(time))));
            let closest = candidates.pop()?;
            let (objects, folders) = root.children(&closest).await.ok()?;
            if !objects.is_empty() {
                return closest_time(&closest);
            }
            candidates.extend(folders);
        }
    }
}

impl Root {
    fn walk(&self, folder: Folder, wanted: TimeRange) -> BoxFuture<'_, object_store::Result<Found>> {
        async move {
            match folder.partition.span() {
                Some(span) if !span.overlaps(&wanted) => Ok(Found { objects: Vec::new(), pruned: vec![folder] }),
                Some(span) if folder.partition.is_hour() || wanted.covers(&span) => {
                    let all: Vec<_> = self.store.list(Some(&folder.path)).try_collect().await?;
                    Ok(Found { objects: all.iter().filter_map(|meta| self.object(meta)).collect(), pruned: Vec::new() })
                }
                _ => {
                    let (objects, folders) = self.children(&folder).await?;
                    let mut found = Found { objects, pruned: Vec::new() };
                    let walks: Vec<_> = folders.into_iter().map(|folder| self.walk(folder, wanted)).collect();
                    let mut walks = stream::iter(walks).buffer_unordered(CONCURRENT_LISTINGS);
                    while let Some(below) = walks.try_next().await? {
                        found.objects.extend(below.objects);
                        found.pruned.extend(below.pruned);
                    }
                    Ok(found)
                }
            }
        }
        .boxed()
    }

    async fn children(&self, folder: &Folder) -> object_store::Result<(Vec<Object>, Vec<Folder>)> {
        let listed = self.store.list_with_delimiter(Some(&folder.path)).await?;
        let folders = listed.common_prefixes.into_iter().filter_map(|path| {
            let partition = folder.partition.enter(path.filename().filter(|name| !is_hidden(name))?);
            Some(Folder { path, partition })
        });
        Ok((listed.objects.iter().filter_map(|meta| self.object(meta)).collect(), folders.collect()))
    }
}
