//! Cutting a one-pixel-wide skeleton into paths between its ends and forks.

use rustc_hash::FxHashSet;

/// A row and a column.
pub(super) type Point = [i32; 2];

pub(super) struct Skeleton {
    /// In raster order, which fixes the order of the paths.
    points: Vec<Point>,
    members: FxHashSet<Point>,
}

impl Skeleton {
    pub fn new(pixels: &[bool], width: usize) -> Self {
        let set = pixels.iter().enumerate().filter(|(_, set)| **set);
        let points: Vec<Point> = set
            .map(|(at, _)| [(at / width) as i32, (at % width) as i32])
            .collect();
        let members = points.iter().copied().collect();
        Self { points, members }
    }

    pub fn remove(&mut self, points: impl Iterator<Item = Point>) {
        for point in points {
            self.members.remove(&point);
        }
        self.points.retain(|point| self.members.contains(point));
    }

    /// A diagonal neighbour counts only if no side neighbour leads to it, so a stair is no fork.
    fn neighbours(&self, [y, x]: Point) -> impl Iterator<Item = Point> {
        let has = move |dy, dx| self.members.contains(&[y + dy, x + dx]);
        [
            (-1, -1),
            (-1, 0),
            (-1, 1),
            (0, -1),
            (0, 1),
            (1, -1),
            (1, 0),
            (1, 1),
        ]
        .into_iter()
        .filter(move |&(dy, dx)| has(dy, dx) && (dy * dx == 0 || !(has(dy, 0) || has(0, dx))))
        .map(move |(dy, dx)| [y + dy, x + dx])
    }

    pub fn is_fork(&self, point: Point) -> bool {
        self.neighbours(point).count() > 2
    }

    /// Every path, with both its ends. A closed one comes as two halves, so that each has a chord.
    pub fn paths(&self) -> Vec<Vec<Point>> {
        let is_stop = |point: Point| self.neighbours(point).count() != 2;
        let (stops, others): (Vec<Point>, Vec<Point>) =
            self.points.iter().partition(|&&point| is_stop(point));
        let mut walked = FxHashSet::default();
        let mut paths = Vec::new();
        // After the stops, only rings without any are left.
        for start in stops.into_iter().chain(others) {
            for next in self.neighbours(start) {
                let (mut from, mut to) = (start, next);
                let mut path = vec![start];
                while walked.insert((from.min(to), from.max(to))) {
                    path.push(to);
                    match self.neighbours(to).find(|&onward| onward != from) {
                        Some(onward) if !is_stop(to) => (from, to) = (to, onward),
                        _ => break,
                    }
                }
                if path.len() == 1 {
                    continue;
                }
                if path.last() == Some(&start) {
                    let middle = path.len() / 2;
                    paths.push(path[..=middle].to_vec());
                    path.drain(..middle);
                }
                paths.push(path);
            }
        }
        paths
    }
}
