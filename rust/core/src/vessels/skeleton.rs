//! Cutting a one-pixel-wide skeleton into paths between its ends and forks.

use crate::raster::for_each_where;

/// A row and a column.
pub(super) type Point = [i32; 2];

/// The steps to a pixel's neighbours. Read backwards, they are the steps back.
const STEPS: [Point; 8] = [
    [-1, -1],
    [-1, 0],
    [-1, 1],
    [0, -1],
    [0, 1],
    [1, -1],
    [1, 0],
    [1, 1],
];

pub(super) struct Skeleton {
    /// In raster order, which fixes the order of the paths.
    points: Vec<Point>,
    /// With a margin of one pixel, as are the `links`.
    members: Vec<bool>,
    /// For each point, a bit for each of the [`STEPS`] that leads on along the skeleton.
    links: Vec<u8>,
    stride: usize,
}

impl Skeleton {
    pub fn new(pixels: &[bool], [height, width]: [usize; 2]) -> Self {
        let stride = width + 2;
        let mut skeleton = Self {
            points: Vec::new(),
            members: vec![false; (height + 2) * stride],
            links: vec![0; (height + 2) * stride],
            stride,
        };
        for (y, row) in pixels.chunks(width).enumerate() {
            skeleton.members[(y + 1) * stride + 1..][..width].copy_from_slice(row);
        }
        for_each_where(
            pixels,
            width,
            |set| set,
            |y, x, _| skeleton.points.push([y as i32, x as i32]),
        );
        skeleton.link();
        skeleton
    }

    pub fn remove(&mut self, points: &[Point]) {
        for &point in points {
            self.members[index(point, self.stride)] = false;
        }
        self.points
            .retain(|&point| self.members[index(point, self.stride)]);
        self.link();
    }

    /// A diagonal neighbour counts only if no side neighbour leads to it, so a stair is no fork.
    fn link(&mut self) {
        for &[y, x] in &self.points {
            let has = |dy: i32, dx: i32| self.members[index([y + dy, x + dx], self.stride)];
            let leads =
                |&[dy, dx]: &Point| has(dy, dx) & ((dy * dx == 0) | !(has(dy, 0) | has(0, dx)));
            self.links[index([y, x], self.stride)] = STEPS
                .iter()
                .rfold(0, |bits, step| bits << 1 | u8::from(leads(step)));
        }
    }

    fn degree(&self, point: Point) -> u32 {
        self.links[index(point, self.stride)].count_ones()
    }

    pub fn is_fork(&self, point: Point) -> bool {
        self.degree(point) > 2
    }

    /// Every path, with both its ends. A closed one comes as two halves, so that each has a chord.
    pub fn paths(&self) -> Vec<Vec<Point>> {
        let is_stop = |point: &&Point| self.degree(**point) != 2;
        let mut unwalked = self.links.clone();
        let (mut paths, mut path) = (Vec::new(), Vec::new());
        // After the stops, only rings without any are left.
        for &start in self.points.iter().filter(is_stop).chain(&self.points) {
            while unwalked[index(start, self.stride)] != 0 {
                let mut at = start;
                path.clear();
                path.push(at);
                while let ways @ 1.. = unwalked[index(at, self.stride)] {
                    let way = ways.trailing_zeros() as usize;
                    unwalked[index(at, self.stride)] ^= 1 << way;
                    at = [at[0] + STEPS[way][0], at[1] + STEPS[way][1]];
                    unwalked[index(at, self.stride)] ^= 1 << (7 - way);
                    path.push(at);
                    if is_stop(&&at) {
                        break;
                    }
                }
                if at == start {
                    let middle = path.len() / 2;
                    paths.push(path[..=middle].to_vec());
                    path.drain(..middle);
                }
                paths.push(path.clone());
            }
        }
        paths
    }
}

fn index([y, x]: Point, stride: usize) -> usize {
    (y + 1) as usize * stride + (x + 1) as usize
}
