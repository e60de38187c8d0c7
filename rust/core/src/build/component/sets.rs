//! Disjoint sets, each with the last node made for it.

#[derive(Default)]
pub(super) struct Sets {
    members: Vec<Member>,
}

#[derive(Clone, Copy)]
struct Member {
    up: u32,
    head: u32,
}

impl Sets {
    /// Adds a set of one member, and returns it.
    #[inline(always)]
    pub fn add(&mut self, head: u32) -> u32 {
        let up = self.members.len() as u32;
        self.members.push(Member { up, head });
        up
    }

    /// The member that stands for `member`'s set.
    #[inline(always)]
    pub fn find(&mut self, member: u32) -> u32 {
        let members = &mut self.members[..];
        // Nearly every path is this short, so the loop's branch is easy to predict.
        let mut root = members[members[member as usize].up as usize].up;
        if members[root as usize].up != root {
            let mut walker = member;
            while members[walker as usize].up != walker {
                let above = members[members[walker as usize].up as usize].up;
                members[walker as usize].up = above;
                walker = above;
            }
            root = walker;
            members[member as usize].up = root;
        }
        root
    }

    /// Joins the sets of two roots, which may be one, and returns the root of the union.
    #[inline(always)]
    pub fn union(&mut self, one: u32, other: u32) -> u32 {
        let root = one.min(other);
        self.members[one.max(other) as usize].up = root;
        root
    }

    #[inline(always)]
    pub fn head(&mut self, root: u32) -> &mut u32 {
        &mut self.members[root as usize].head
    }
}
