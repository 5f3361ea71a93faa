//! The typed tree, in which every name is resolved and every operation is a VM opcode. Its constructors fold constants.

use hearken_script::ir::bytecode::{Extent, Opcode, Register, SlotValue};
use hearken_script::ir::declarations::Action;
use hearken_script::ir::types::{Slot, Slots, Type};
use hearken_syntax::source::Span;

#[derive(Clone, Debug)]
pub struct TypedExpression {
    pub node: Node,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Node {
    Constant(Slots),
    Read(Place),
    /// The current value of the target of the enclosing compound assignment, such as `+=`.
    AssignmentTarget,
    /// An opcode with no operands.
    Nullary(Opcode),
    /// An opcode that is applied to each slot of the operand.
    Unary(Opcode, Box<TypedExpression>),
    /// An opcode that is applied slot by slot. A one-slot operand is broadcast to both slots of a duration.
    Binary(Opcode, Box<[TypedExpression; 2]>),
    /// A condition, the value if true and the value if false. `&&` and `||` are lowered to this.
    Conditional(Box<[TypedExpression; 3]>),
    /// A duration from its seconds and its beats.
    Duration(Box<[TypedExpression; 2]>),
    /// A slice of an array, with its length in slots.
    Reference(Place, u32),
    Call(Action, Vec<TypedExpression>),
    /// Statements to run, and then the expression that supplies the value.
    Block(Vec<TypedStatement>, Box<TypedExpression>),
}

/// An lvalue: a variable, or an element of an array.
#[derive(Clone, Debug)]
pub struct Place {
    pub root: Root,
    /// The constant part of the offset from `root`, in slots.
    pub offset: u32,
    /// The indices that are evaluated at run time.
    pub indices: Vec<Index>,
}

/// The storage of a variable.
#[derive(Clone, Copy, Debug)]
pub enum Root {
    /// Consecutive registers of the current frame.
    Local { register: Register, slot_count: u16 },
    /// A range of the object's memory.
    Field(Extent),
    /// An index into the program's shared variables.
    Shared(u16),
    /// The array that the slice in this register refers to.
    Slice(Register),
}

#[derive(Clone, Debug)]
pub struct Index {
    pub value: TypedExpression,
    /// The element count. `None` for the first dimension of a slice, whose length is a run-time value.
    pub length: Option<u32>,
    /// The size of an element, in slots.
    pub stride: u32,
}

#[derive(Clone, Debug)]
pub enum TypedStatement {
    Assign(Place, TypedExpression),
    /// Zeroes a local variable that has no initializer.
    Clear {
        register: Register,
        slot_count: u16,
    },
    Evaluate(TypedExpression),
    If(TypedExpression, Vec<TypedStatement>, Vec<TypedStatement>),
    Loop(Loop),
    Switch {
        subject: TypedExpression,
        cases: Vec<Case>,
    },
    Break,
    Continue,
    Return(Option<TypedExpression>),
    /// `next = duration;`
    Sleep(TypedExpression),
    /// Suspends the thread until the condition is true.
    Await(TypedExpression),
    /// Starts a thread on the event with this function index.
    Spawn(u16, Vec<TypedExpression>, Span),
    /// Ends the threads of the event with this function index.
    Stop(u16, Span),
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub condition: TypedExpression,
    pub body: Vec<TypedStatement>,
    /// The third clause of a `for`, which runs after the body and after `continue`.
    pub increment: Vec<TypedStatement>,
    /// False for `do … while`.
    pub tests_first: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub labels: Vec<Slot>,
    pub is_default: bool,
    pub body: Vec<TypedStatement>,
}

/// The checked body of a function, or a consecutive part of it.
#[derive(Default)]
pub struct Body {
    pub statements: Vec<TypedStatement>,
    /// The number of registers that parameters and local variables occupy.
    pub local_register_count: u16,
    pub span: Span,
}

impl Place {
    pub fn from_root(root: Root) -> Self {
        Self { root, offset: 0, indices: Vec::new() }
    }
}

impl TypedExpression {
    pub fn new(node: Node, ty: Type, span: Span) -> Self {
        Self { node, ty, span }
    }

    /// An expression that is compatible with every type, so that a reported error causes no further errors.
    pub fn error(span: Span) -> Self {
        Self::constant(0, Type::Error, span)
    }

    pub fn constant(slot: Slot, ty: Type, span: Span) -> Self {
        Self::new(Node::Constant([slot, 0]), ty, span)
    }

    pub fn integer(value: i64, span: Span) -> Self {
        Self::constant(value.into_slot(), Type::Integer, span)
    }

    pub fn float(value: f64, span: Span) -> Self {
        Self::constant(value.into_slot(), Type::Float, span)
    }

    pub fn bool(value: bool, span: Span) -> Self {
        Self::constant(value.into_slot(), Type::Bool, span)
    }

    pub fn duration(seconds: Self, beats: Self, span: Span) -> Self {
        let node = match (seconds.as_constant(), beats.as_constant()) {
            (Some([seconds, _]), Some([beats, _])) => Node::Constant([seconds, beats]),
            _ => Node::Duration(Box::new([seconds, beats])),
        };
        Self::new(node, Type::Duration, span)
    }

    /// `condition ? then : otherwise`, which is folded if `condition` is constant.
    pub fn conditional(condition: Self, then: Self, else_branch: Self, span: Span) -> Self {
        let ty = then.ty.clone();
        match condition.as_constant() {
            Some([0, _]) => Self::new(else_branch.node, ty, span),
            Some(_) => Self::new(then.node, ty, span),
            None => Self::new(Node::Conditional(Box::new([condition, then, else_branch])), ty, span),
        }
    }

    pub fn as_constant(&self) -> Option<Slots> {
        if let Node::Constant(slots) = self.node { Some(slots) } else { None }
    }

    pub fn is_constant_true(&self) -> bool {
        self.as_constant() == Some([1, 0])
    }

    /// Applies `code` to produce a value of type `ty`, and folds a constant operand.
    pub fn apply_unary(self, code: Opcode, ty: Type) -> Self {
        let span = self.span;
        let folded = self.as_constant().and_then(|operand| fold_constants(code, operand, [0; 2], &ty));
        Self::new(folded.unwrap_or_else(|| Node::Unary(code, Box::new(self))), ty, span)
    }

    /// Applies `code` to produce a value of type `ty`, and folds two constant operands.
    pub fn apply_binary(self, code: Opcode, right: Self, ty: Type) -> Self {
        let span = self.span.to(right.span);
        let broadcast = |operand: &Self| {
            operand.as_constant().map(|slots| if operand.ty.slot_count() == 1 { [slots[0]; 2] } else { slots })
        };
        let folded =
            broadcast(&self).zip(broadcast(&right)).and_then(|(left, right)| fold_constants(code, left, right, &ty));
        Self::new(folded.unwrap_or_else(|| Node::Binary(code, Box::new([self, right]))), ty, span)
    }

    /// Converts a duration to a float in seconds. Beats are converted at run time, at the current tempo.
    pub fn into_seconds(self) -> Self {
        match self.as_constant() {
            Some([seconds, beats]) if f64::from_slot(beats) == 0.0 => Self::constant(seconds, Type::Float, self.span),
            _ => self.apply_unary(Opcode::InSeconds, Type::Float),
        }
    }
}

/// Evaluates `code` as the VM would. Returns `None` for an impure opcode or an integer division by zero.
fn fold_constants(code: Opcode, left: Slots, right: Slots, ty: &Type) -> Option<Node> {
    let second_slot = if ty.slot_count() == 2 { code.evaluate(left[1], right[1])? } else { 0 };
    Some(Node::Constant([code.evaluate(left[0], right[0])?, second_slot]))
}
