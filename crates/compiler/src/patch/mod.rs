//! Compiles a patch to a plan.
//!
//! The patch's expressions are lowered to steps, with nested patches inlined and constants folded. The passes that
//! follow are scheduling, dead-step elimination, latency compensation, lifetime inference and buffer allocation.

mod calls;
mod dependencies;
mod expressions;
mod latency;
mod lifetime;
mod optimize;
mod ports;
mod schedule;
mod scope;
mod signal;
mod steps;

use std::collections::HashMap;

use hearken_script::ir::plan::{NoteRegister, Operand, Plan};
use hearken_script::ir::unit::PortKind;
use hearken_syntax::Tree;
use hearken_syntax::ast::{Item, Name, PatchItem};
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::{FileId, Span};

use self::scope::Scope;
use crate::AssetResolver;

/// Maximum number of steps in a plan, and of statements in one patch.
const MAX_STEP_COUNT: usize = 4096;

/// The plan under construction, which a patch shares with its nested patches.
struct PlanBuilder<'a> {
    plan: Plan,
    resolver: &'a mut dyn AssetResolver,
    diagnostics: Vec<Diagnostic>,
    /// The files of the patches that are being inlined, outermost first.
    inline_stack: Vec<FileId>,
    /// A buffer for each reference to a wire from within that wire's own definition, with the span of the reference.
    placeholders: Vec<(Operand, Span)>,
    /// The operand that each placeholder buffer resolved to.
    aliases: HashMap<u16, Operand>,
    /// The current recursion depth of expression lowering.
    expression_depth: usize,
    /// The number of expressions and nested patch members lowered so far, which bounds compile time.
    lowered_node_count: usize,
}

/// Compiles the patch in `tree`, which was parsed from `file`. Returns `None` if the patch has errors.
pub fn compile(
    file: FileId,
    tree: &Tree,
    resolver: &mut dyn AssetResolver,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Plan> {
    let (name, members) = find_patch(file, tree, diagnostics)?;
    let mut builder = PlanBuilder {
        plan: Plan { name: name.text.clone(), register_count: NoteRegister::COUNT, ..Plan::default() },
        resolver,
        diagnostics: Vec::new(),
        inline_stack: vec![file],
        placeholders: Vec::new(),
        aliases: HashMap::new(),
        expression_depth: 0,
        lowered_node_count: 0,
    };
    Scope::new(&mut builder, tree, members).lower_top_level_patch(name);
    if let Err(error) = builder.schedule_steps() {
        builder.diagnostics.push(error);
    }
    if tree.is_partial || builder.has_errors() {
        // An error can cause spurious warnings, so warnings are dropped.
        diagnostics.extend(builder.diagnostics.into_iter().filter(|diagnostic| diagnostic.is_error));
        return None;
    }
    diagnostics.extend(builder.diagnostics);

    let mut plan = builder.plan;
    optimize::remove_dead_steps(&mut plan);
    latency::compensate_latency(&mut plan);
    plan.lifetime = lifetime::infer_lifetime(&plan);
    optimize::hoist_setup_steps(&mut plan);
    optimize::allocate_buffers(&mut plan);
    Some(plan)
}

/// Returns the name and the members of the one patch in a `.gpo` file. A partial tree gets no further diagnostic,
/// since its syntax error has been reported.
fn find_patch<'tree>(
    file: FileId,
    tree: &'tree Tree,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<(&'tree Name, &'tree [PatchItem])> {
    let items: Vec<&Item> = tree.items.iter().filter(|item| !matches!(item, Item::Enum { .. })).collect();
    if let [Item::Patch { name, members }] = items[..] {
        if members.len() > MAX_STEP_COUNT {
            let message =
                format!("a patch may have at most {MAX_STEP_COUNT} statements, including ports, got {}", members.len());
            diagnostics.push(Diagnostic::error(name.span, message));
            return None;
        }
        return Some((name, members));
    }
    if !tree.is_partial {
        let message = "a .gpo file must contain exactly one `patch`, and optionally enums";
        diagnostics.push(Diagnostic::error(Span::new(file, 0, 0), message));
    }
    None
}

impl PlanBuilder<'_> {
    /// Records `diagnostic`, and returns `None` for the caller to propagate.
    fn report<T>(&mut self, diagnostic: Diagnostic) -> Option<T> {
        self.diagnostics.push(diagnostic);
        None
    }

    fn report_error<T>(&mut self, span: Span, message: impl Into<String>) -> Option<T> {
        self.report(Diagnostic::error(span, message))
    }

    fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|diagnostic| diagnostic.is_error)
    }

    /// Allocates a buffer, a data slot or a register for a signal of type `kind`.
    fn allocate_operand(&mut self, kind: PortKind) -> Operand {
        // A patch that saturates a counter also exceeds `MAX_STEP_COUNT`, and is rejected for that.
        let next_index = |count: &mut u16| std::mem::replace(count, count.saturating_add(1));
        match kind {
            PortKind::Audio => Operand::Buffer(next_index(&mut self.plan.buffer_count)),
            PortKind::Data(ty) => {
                self.plan.data.push(ty);
                Operand::Data(self.plan.data.len() as u16 - 1)
            }
            _ => Operand::Register(next_index(&mut self.plan.register_count)),
        }
    }
}
