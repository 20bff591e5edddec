//! Listings that come a page at a time.

/// The size of a page when the request gives none.
const DEFAULT_SIZE: usize = 50;

/// One page of a listing.
pub struct Page<T> {
    /// What is on it.
    pub items: Vec<T>,
    /// The token that asks for the next page. It is empty on the last.
    pub next: String,
}

impl<T> Page<T> {
    /// The first `size` of `items`. If there were more, the next page starts at `token(last item)`.
    pub(super) fn cut(mut items: Vec<T>, size: usize, token: impl Fn(&T) -> String) -> Self {
        let next = if items.len() > size { token(&items[size - 1]) } else { String::new() };
        items.truncate(size);
        Self { items, next }
    }
}

/// The size of page to give when `asked` for one.
pub(super) fn page_size(asked: u32, max: usize) -> usize {
    max.min(if asked == 0 { DEFAULT_SIZE } else { asked as usize })
}
