//! A chain of errors as rows, with each run of library frames folded into one.

use dlqx_model::{ErrorLink, Frame};

#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    Error { error_type: String, message: String, is_cause: bool, is_root_cause: bool },
    Frame { frame: Frame, is_pattern_frame: bool },
    Fold { number: usize, frames: usize, libraries: String, is_open: bool },
}

pub fn lines(chain: &[ErrorLink], is_open: impl Fn(usize) -> bool) -> Vec<Line> {
    let has_own_frame = |link: &ErrorLink| link.frames.iter().any(|frame| frame.library.is_none());
    let deepest = chain.iter().rposition(has_own_frame);
    let mut lines = Vec::new();
    let mut folds = 0;
    for (depth, link) in chain.iter().enumerate() {
        let error_type = link.error_type.clone();
        let message = link.message.clone();
        lines.push(Line::Error {
            error_type,
            message,
            is_cause: depth > 0,
            is_root_cause: depth > 0 && depth + 1 == chain.len(),
        });
        let mut seeks_pattern_frame = Some(depth) == deepest;
        for run in link.frames.chunk_by(|a, b| a.library.is_some() == b.library.is_some()) {
            let mut libraries = Vec::new();
            for library in run.iter().filter_map(|frame| frame.library.as_deref()) {
                if !libraries.contains(&library) {
                    libraries.push(library);
                }
            }
            if !libraries.is_empty() {
                folds += 1;
                lines.push(Line::Fold {
                    number: folds,
                    frames: run.len(),
                    libraries: libraries.join(", "),
                    is_open: is_open(folds),
                });
            }
            for frame in run.iter().filter(|frame| frame.library.is_none() || is_open(folds)) {
                let is_pattern_frame = frame.library.is_none() && std::mem::take(&mut seeks_pattern_frame);
                lines.push(Line::Frame { frame: frame.clone(), is_pattern_frame });
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn library_runs_fold_and_the_deepest_own_frame_is_marked() {
        let link = |frames: &str| {
            let frame = |name: char| Frame {
                function: name.into(),
                location: String::new(),
                library: name.is_uppercase().then(|| "lib".into()),
            };
            ErrorLink { frames: frames.chars().map(frame).collect(), ..ErrorLink::default() }
        };
        let sketch = |open: usize| -> String {
            let draw = |line| match line {
                Line::Error { .. } => "|".to_owned(),
                Line::Fold { frames, .. } => frames.to_string(),
                Line::Frame { frame, is_pattern_frame } => frame.function + if is_pattern_frame { "*" } else { "" },
            };
            lines(&[link("aXYb"), link("Zcd"), link("W")], |fold| fold == open).into_iter().map(draw).collect()
        };
        assert_eq!(sketch(0), "|a2b|1c*d|1");
        assert_eq!(sketch(1), "|a2XYb|1c*d|1");
    }
}
