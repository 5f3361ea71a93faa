//! Singly linked lists whose nodes share one vector. A node is an item and the index of the next node.

/// The index that terminates a list, and the head of an empty list.
pub(crate) const NIL: u32 = u32::MAX;

/// Yields the items of the list that starts at `head`, newest first.
#[inline(always)]
pub(crate) fn iter_items<T: Copy>(nodes: &[(T, u32)], head: u32) -> impl Iterator<Item = T> {
    std::iter::successors(nodes.get(head as usize), |(_, next)| nodes.get(*next as usize)).map(|(item, _)| *item)
}

/// Prepends `item` to the list that starts at `head`, and updates `head`.
#[inline(always)]
pub(crate) fn push_front<T>(nodes: &mut Vec<(T, u32)>, head: &mut u32, item: T) {
    let next = std::mem::replace(head, nodes.len() as u32);
    nodes.push((item, next));
}
