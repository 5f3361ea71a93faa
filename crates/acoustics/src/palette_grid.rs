//! An optional value for each cell of a level, stored as a one-byte index into a palette.

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct PaletteGrid<T> {
    /// For each cell in row-major order, its palette index plus one, or 0 for no value. Empty until the first `set`.
    cells: Vec<u8>,
    #[serde(rename = "count")]
    cell_count: usize,
    #[serde(rename = "values")]
    palette: Vec<T>,
}

impl<T: PartialEq> PaletteGrid<T> {
    pub fn new(cell_count: usize) -> Self {
        Self { cells: Vec::new(), cell_count, palette: Vec::new() }
    }

    /// Returns whether a deserialized grid is consistent with a level of `cell_count` cells.
    pub fn has_cell_count(&self, cell_count: usize) -> bool {
        self.cell_count == cell_count && [0, cell_count].contains(&self.cells.len())
    }

    pub fn palette(&self) -> &[T] {
        &self.palette
    }

    pub fn get(&self, cell_index: usize) -> Option<&T> {
        self.palette.get(usize::from(*self.cells.get(cell_index)?).checked_sub(1)?)
    }

    /// Assigns `value` to the cells. Returns `None` and changes nothing if `value` would be the 256th palette entry.
    pub fn set(&mut self, cell_indices: impl Iterator<Item = usize>, value: Option<T>) -> Option<()> {
        let mut code = 0;
        if let Some(value) = value {
            let palette_index = self.palette.iter().position(|entry| *entry == value).unwrap_or(self.palette.len());
            code = u8::try_from(palette_index + 1).ok()?;
            if palette_index == self.palette.len() {
                self.palette.push(value);
            }
        }
        if self.cells.is_empty() {
            self.cells = vec![0; self.cell_count];
        }
        for cell_index in cell_indices {
            self.cells[cell_index] = code;
        }
        Some(())
    }
}
