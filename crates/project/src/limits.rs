//! Limits on the compile time and memory of one script file.

use hearken_syntax::Tree;
use hearken_syntax::ast::Item;

use crate::sandbox::{Sandbox, SandboxError};

const MAX_OBJECT_COUNT: usize = 4096;
/// Top-level code is compiled once for each object. This limit applies to its size times the object count.
const MAX_SHARED_CODE_BYTES: usize = 64 << 20;
const MAX_PROGRAM_BYTES: usize = 512 << 20;
/// The estimated source size of a declaration, excluding any initializer.
const DECLARATION_BYTES: usize = 20;

/// The limit that the objects of a file exceed.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum LimitError {
    #[error("a file may have at most {MAX_OBJECT_COUNT} sound objects; split it into several")]
    ObjectCount,
    #[error(
        "the functions that a file's objects share exceed {} MB, counted for each object; split it into several",
        MAX_SHARED_CODE_BYTES >> 20
    )]
    SharedCodeSize,
    #[error("the objects of a file may take at most {} MB together; split it into several", MAX_PROGRAM_BYTES >> 20)]
    ProgramSize,
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
}

/// The running totals of the objects that have been compiled from one file.
pub(crate) struct FileBudget {
    /// The estimated size of the top-level source code, which is compiled again for each object.
    shared_code_bytes: usize,
    object_count: usize,
    program_bytes: usize,
}

impl FileBudget {
    /// Creates the budget of a file. `trees` holds the file and its imports.
    pub fn new(trees: &[&Tree]) -> Self {
        let shared_code_bytes = trees.iter().flat_map(|tree| &tree.items).map(estimate_shared_bytes).sum();
        Self { shared_code_bytes, object_count: 0, program_bytes: 0 }
    }

    /// Counts one compiled object of `program_bytes` against the quota of `sandbox` and the limits of the file.
    pub fn add_object(&mut self, program_bytes: usize, sandbox: &mut Sandbox) -> Result<(), LimitError> {
        self.object_count += 1;
        self.program_bytes += program_bytes;
        sandbox.consume_quota(program_bytes)?;
        if self.object_count > MAX_OBJECT_COUNT {
            Err(LimitError::ObjectCount)
        } else if self.object_count * self.shared_code_bytes > MAX_SHARED_CODE_BYTES {
            Err(LimitError::SharedCodeSize)
        } else if self.program_bytes > MAX_PROGRAM_BYTES {
            Err(LimitError::ProgramSize)
        } else {
            Ok(())
        }
    }
}

/// Estimates the bytes of source code that a top-level item adds to the compilation of every object.
fn estimate_shared_bytes(item: &Item) -> usize {
    match item {
        Item::Object { .. } => 0,
        Item::Function(function) => function.body.span.range().len(),
        Item::Variable(variable) => {
            DECLARATION_BYTES + variable.value.as_ref().map_or(0, |value| value.span.range().len())
        }
        _ => DECLARATION_BYTES,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds identical objects until one is rejected, and returns the number accepted with the error.
    fn fill_budget(shared_code_bytes: usize, program_bytes: usize) -> (usize, LimitError) {
        let mut budget = FileBudget { shared_code_bytes, object_count: 0, program_bytes: 0 };
        loop {
            let accepted_count = budget.object_count;
            if let Err(error) = budget.add_object(program_bytes, &mut Sandbox::Unrestricted) {
                return (accepted_count, error);
            }
        }
    }

    #[test]
    fn each_limit_is_inclusive() {
        assert_eq!(fill_budget(0, 0), (4096, LimitError::ObjectCount));
        assert_eq!(fill_budget(1 << 20, 0), (64, LimitError::SharedCodeSize));
        assert_eq!(fill_budget(0, 1 << 20), (512, LimitError::ProgramSize));
    }
}
