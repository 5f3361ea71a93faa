//! A vector with initialized spare capacity, for a conditional push with no branch: write the item past the end, then
//! add 0 or 1 to the count.

/// The elements are `items[..count]`, and the rest of `items` is spare capacity.
#[derive(Default)]
pub(crate) struct BranchlessVec<T> {
    pub items: Vec<T>,
    pub count: usize,
}

impl<T: Copy + Default> BranchlessVec<T> {
    /// Grows `items` to hold at least `additional` elements after `count`, and returns that spare slice.
    #[inline(always)]
    pub fn reserve_spare(&mut self, additional: usize) -> &mut [T] {
        if self.items.len() < self.count + additional {
            self.items.resize(2 * (self.count + additional) + 64, T::default());
        }
        &mut self.items[self.count..]
    }

    #[inline(always)]
    pub fn push_if(&mut self, condition: bool, item: T) {
        self.reserve_spare(1)[0] = item;
        self.count += usize::from(condition);
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[T] {
        &self.items[..self.count]
    }
}
