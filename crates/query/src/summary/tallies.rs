//! Sums rows up by signature, so that a pattern is looked up once for many of them.

use crate::{
    Group,
    scan::{counting_part::Row, segment::Segment},
};

/// Tasks of one signature.
#[derive(Clone, Copy)]
pub struct Tally<'a> {
    /// Of those that died at once, the one with the greatest digest.
    pub latest: &'a Row,
    pub first_death: i64,
    pub rows: u32,
    /// What its one row stands for, where a SQL engine has done the summing.
    pub group: Option<&'a Group>,
}

pub struct Tallies<'a> {
    segment: &'a Segment,
    /// By kind. The kinds themselves are too large to look into for each row.
    signatures: Vec<u32>,
    by_signature: Vec<Option<Tally<'a>>>,
    /// The signatures that have a tally.
    met: Vec<usize>,
}

impl<'a> Tallies<'a> {
    pub fn new(segment: &'a Segment) -> Self {
        Self {
            segment,
            signatures: segment.kinds.iter().map(|kind| kind.signature).collect(),
            by_signature: vec![None; segment.signatures.len()],
            met: Vec::new(),
        }
    }

    #[inline]
    pub fn signature(&self, row: &Row) -> usize {
        self.signatures[row.kind as usize] as usize
    }

    /// The rows come oldest first.
    pub fn of(&mut self, rows: &[&'a Row]) -> Vec<Tally<'a>> {
        let alone = |row: &'a Row, group: Option<&'a Group>| Tally {
            latest: row,
            first_death: group.map_or(row.dead_at, |group| group.first),
            rows: 1,
            group,
        };
        if !self.segment.representatives.is_empty() {
            return rows.iter().rev().map(|row| alone(row, self.segment.group(row))).collect();
        }
        for &row in rows.iter().rev() {
            let signature = self.signature(row);
            let Some(tally) = &mut self.by_signature[signature] else {
                self.by_signature[signature] = Some(alone(row, None));
                self.met.push(signature);
                continue;
            };
            tally.rows += 1;
            tally.first_death = row.dead_at;
            if row.dead_at == tally.latest.dead_at && row.digest > tally.latest.digest {
                tally.latest = row;
            }
        }
        self.met.drain(..).filter_map(|signature| self.by_signature[signature].take()).collect()
    }
}
