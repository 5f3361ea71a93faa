//! The virtual machine: runs bytecode in cooperative threads, scheduled on logical clocks.
//!
//! Only [`Machine::new`], [`Instance::new`] and [`Variable::new`] allocate. All else is safe on the audio thread.

mod clock_calls;
mod dependencies;
mod dispatch;
mod fault;
mod fuel;
mod grid_wait;
mod host;
mod inspection;
mod instance;
mod interpreter;
mod machine;
mod opcodes;
mod operations;
mod reload;
mod resume;
mod stack;
mod stack_pool;
mod tempo;
#[cfg(test)]
mod test_support;
mod threads;
mod timeline;
mod timer_wheel;
mod traps;
mod variable;
mod wake_up;

pub use fault::Fault;
pub use host::{Beat, Call, Host, ObjectSlot};
pub use instance::Instance;
pub use machine::{Limits, Machine};
pub use variable::Variable;
