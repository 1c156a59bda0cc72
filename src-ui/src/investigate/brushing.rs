//! Selecting a time on the histogram.

use dlqx_model::{Bucket, Narrowing, Spike, TimeRange};
use leptos::prelude::*;

use crate::{
    app::{App, Pane},
    state::{chart::Brush, commands::Command},
};

#[derive(Clone, Copy)]
pub struct Brushing {
    pub app: App,
    pub buckets: Memo<Vec<Bucket>>,
    pub has_focus: RwSignal<bool>,
    /// Set once the brush has been moved or dragged.
    pub moved: RwSignal<Option<Brush>>,
}

impl Brushing {
    /// The brush that is not applied yet. By keyboard it starts on the selection, or else on the spike.
    fn draft(self) -> Option<Brush> {
        let buckets = self.buckets.read();
        let selected = || Brush::over(self.app.question.read().selected_time()?, &buckets);
        self.moved.get().or_else(|| self.has_focus.get().then(|| selected().or_else(|| Brush::on_spike(&buckets)))?)
    }

    pub fn selection(self) -> Option<(TimeRange, u64)> {
        self.draft()?.selection(&self.buckets.read())
    }

    fn finish(self, apply: impl FnOnce(TimeRange)) {
        if let Some((range, _)) = untrack(|| self.selection()) {
            apply(range);
        }
        self.moved.set(None);
        Pane::Main.focus();
    }

    pub fn handle_commands(self) {
        let app = self.app;
        let change = move |command, change: fn(Brush, isize, usize) -> Brush, by| {
            app.on(Pane::Chart, command, move || {
                self.moved.set(self.draft().map(|brush| change(brush, by, self.buckets.read().len())))
            });
        };
        let far = isize::MAX;
        let pairs = [
            (Command::Right, Command::Left, 1),
            (Command::Next, Command::Previous, 1),
            (Command::PageDown, Command::PageUp, 10),
            (Command::Last, Command::First, far),
        ];
        for (on, back, by) in pairs {
            change(on, Brush::moved, by);
            change(back, Brush::moved, -by);
        }
        change(Command::ExtendOn, Brush::resized, 1);
        change(Command::ExtendBack, Brush::resized, -1);
        app.on(Pane::Page, Command::Brush, || Pane::Chart.focus());
        app.on(Pane::Page, Command::Spike, move || {
            let spikes = Vec::from_iter(
                app.answer().iter().flat_map(|answer| answer.summary.spikes.iter().filter_map(Spike::range)),
            );
            let current = spikes.iter().position(|spike| Some(*spike) == app.question.read().selected_time());
            match spikes.get(current.map_or(0, |current| (current + 1) % spikes.len())) {
                Some(spike) => {
                    Pane::Main.focus();
                    app.narrow(Narrowing::Died(*spike));
                }
                None => app.notice.set(Some("Nothing in this range is far above its usual height".to_owned())),
            }
        });
        app.on(Pane::Chart, Command::Widen, move || self.finish(drop));
        app.on(Pane::Chart, Command::Exclude, || ());
        app.on(Pane::Chart, Command::Open, move || self.finish(|range| app.narrow(Narrowing::Died(range))));
        app.on(Pane::Chart, Command::Zoom, move || self.finish(|range| app.zoom(range)));
    }
}
