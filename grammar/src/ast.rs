//! The abstract syntax tree of scripts and patches.

use crate::source::Span;

/// The maximum nesting depth of expressions, and of statements. It bounds the stack use of recursive tree traversals.
pub const MAX_DEPTH: u16 = 200;

/// An identifier or an import path, with its span.
#[derive(Clone, Debug)]
pub struct Name {
    /// The text, without quotes.
    pub text: String,
    /// The location in the source.
    pub span: Span,
}

/// A declaration in a file or in a sound object.
#[derive(Debug)]
pub enum Item {
    /// `import "path";`
    Import(Name),
    /// A bus or a snapshot, with its settings.
    Section {
        /// The declaration before the braces.
        declaration: Variable,
        /// The settings.
        body: Vec<Statement>,
    },
    /// `soundobject Name { … }`
    Object {
        /// The span of the `soundobject` keyword.
        keyword: Span,
        /// The object's name, which the grammar allows to be omitted.
        name: Option<Name>,
        /// The declarations in the braces.
        members: Vec<Item>,
    },
    /// `patch Name { … }`
    Patch {
        /// The patch's name.
        name: Name,
        /// The declarations in the braces.
        members: Vec<PatchItem>,
    },
    /// `enum Name { … }`
    Enum {
        /// The enum's name.
        name: Name,
        /// The variants, in declaration order.
        variants: Vec<Name>,
    },
    /// A variable or a constant.
    Variable(Variable),
    /// A `function` or an `event`.
    Function(Function),
    /// `output event Name(…);`
    OutputEvent {
        /// The event's name.
        name: Name,
        /// The values that the event delivers to the game.
        parameters: Vec<Variable>,
    },
    /// An `on` handler, such as `on changed(subject) { … }`.
    Reaction {
        /// The kind of trigger, such as `changed`.
        trigger: Name,
        /// The expression in parentheses.
        subject: Expression,
        /// The block that runs on each trigger.
        body: Statement,
    },
}

/// A type, written `Name` or `Name<Argument>`.
#[derive(Debug)]
pub struct TypeName {
    /// The type's name.
    pub name: Name,
    /// The type argument in angle brackets.
    pub argument: Option<Name>,
}

/// The storage qualifier of a variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    /// No qualifier.
    Plain,
    /// `const`
    Const,
    /// `shared`: the game can read and write the variable.
    Shared,
}

/// The lower and the upper bound of `in [low, high]`.
pub type Bounds = [Expression; 2];

/// The declaration of a variable, a parameter or a port.
#[derive(Debug)]
pub struct Variable {
    /// The storage qualifier.
    pub storage: Storage,
    /// The declared type.
    pub ty: TypeName,
    /// The declared name.
    pub name: Name,
    /// The array lengths in brackets after the name. `None` represents `[]`.
    pub dimensions: Vec<Option<Expression>>,
    /// The initializer or the default value.
    pub value: Option<Expression>,
    /// The bounds after `in`.
    pub range: Option<Bounds>,
    /// The output bus after `->`.
    pub route: Option<Name>,
}

/// The definition of a `function` or an `event`.
#[derive(Debug)]
pub struct Function {
    /// Whether the keyword is `event`.
    pub is_event: bool,
    /// The return type.
    pub result: Option<TypeName>,
    /// The declared name.
    pub name: Name,
    /// The parameters, in declaration order.
    pub parameters: Vec<Variable>,
    /// The body, which is a block.
    pub body: Statement,
}

/// A declaration in a patch.
#[derive(Debug)]
pub enum PatchItem {
    /// A name and a number, such as `voices 16;`.
    Setting(Name, Expression),
    /// An `input` port.
    Input(Variable),
    /// An `output` port.
    Output(Variable),
    /// `name = value;`
    Assignment(Name, Expression),
}

/// A statement with its span.
#[derive(Debug)]
pub struct Statement {
    /// The statement's kind and children.
    pub kind: StatementKind,
    /// The location in the source.
    pub span: Span,
    /// The height of the statement tree, including this node.
    pub(crate) depth: u16,
}

/// The kind and the children of a [`Statement`].
#[derive(Debug)]
pub enum StatementKind {
    /// `{ … }`
    Block(Vec<Statement>),
    /// A local declaration.
    Variable(Box<Variable>),
    /// An assignment. `++` and `--` are parsed as `+= 1` and `-= 1`.
    Assign {
        /// The left-hand side.
        target: Expression,
        /// The operator of a compound assignment, or `None` for `=`.
        operator: Option<Operator>,
        /// The right-hand side.
        value: Expression,
    },
    /// An expression statement.
    Evaluate(Expression),
    /// `if (condition) … else …`
    If {
        /// The condition.
        condition: Expression,
        /// The statement that runs if `condition` is true.
        then: Box<Statement>,
        /// The `else` branch.
        else_branch: Option<Box<Statement>>,
    },
    /// A `for`, `while` or `do` loop.
    Loop(Box<Loop>),
    /// `switch (subject) { … }`
    Switch {
        /// The value that is compared with the case labels.
        subject: Expression,
        /// The cases, in source order.
        cases: Vec<Case>,
    },
    /// `break;`
    Break,
    /// `continue;`
    Continue,
    /// `return;` or `return value;`
    Return(Option<Expression>),
    /// `next = duration;`
    Next(Expression),
    /// `wait condition;`
    Wait(Expression),
    /// `spawn Event(arguments);`
    Spawn(Name, Vec<Argument>),
    /// `send Event(arguments);`
    Send(Name, Vec<Argument>),
    /// `stop Event;`
    Stop(Name),
    /// A placeholder for a statement whose syntax error has been reported.
    Error,
}

/// A `for`, `while` or `do` loop.
#[derive(Debug)]
pub struct Loop {
    /// The initializer of a `for` loop.
    pub start: Option<Statement>,
    /// The condition, which a `for` loop may omit.
    pub condition: Option<Expression>,
    /// The statement that a `for` loop runs after each iteration.
    pub step: Option<Statement>,
    /// The loop body.
    pub body: Statement,
    /// Whether the condition is tested before the first iteration. It is false for a `do` loop.
    pub tests_first: bool,
}

/// One case of a `switch`.
#[derive(Debug)]
pub struct Case {
    /// The span of the keyword and the labels.
    pub span: Span,
    /// The labels. The list is empty for `default`.
    pub labels: Vec<Expression>,
    /// The statements up to the next case.
    pub body: Vec<Statement>,
}

/// An expression with its span.
#[derive(Debug)]
pub struct Expression {
    /// The expression's kind and operands.
    pub kind: ExpressionKind,
    /// The location in the source.
    pub span: Span,
    /// The height of the expression tree, including this node.
    pub(crate) depth: u16,
}

/// The kind and the operands of an [`Expression`]. Names are boxed, since this size bounds the memory of a large script.
#[derive(Debug)]
pub enum ExpressionKind {
    /// An integer literal.
    Integer(i64),
    /// A floating-point literal.
    Float(f64),
    /// `true` or `false`
    Bool(bool),
    /// A string literal, without its quotes.
    Text(String),
    /// `now`
    Now,
    /// An identifier.
    Name(String),
    /// `[a, b, c]`
    List(Vec<Expression>),
    /// A value with a unit suffix, such as `250::ms`.
    WithUnit(Box<Expression>, Box<Name>),
    /// A prefix operator and its operand.
    Unary(UnaryOperator, Box<Expression>),
    /// An infix operator and its left and right operands.
    Binary(Operator, Box<Expression>, Box<Expression>),
    /// The conditional operator, `condition ? a : b`.
    Conditional(Box<[Expression; 3]>),
    /// `array[index]`
    Index(Box<Expression>, Box<Expression>),
    /// `receiver.member`
    Member(Box<Expression>, Box<Name>),
    /// `callee(arguments)`
    Call(Box<Expression>, Vec<Argument>),
    /// A placeholder for an expression whose syntax error has been reported.
    Error,
}

/// A positional or named argument of a call.
#[derive(Debug)]
pub struct Argument {
    /// The parameter name before `:`.
    pub name: Option<Name>,
    /// The argument's value.
    pub value: Expression,
}

impl Argument {
    /// Returns the span of the parameter name, or of a bare identifier that may be an incomplete parameter name.
    pub fn possible_name(&self) -> Option<Span> {
        match (&self.name, &self.value.kind) {
            (Some(name), _) => Some(name.span),
            (None, ExpressionKind::Name(_)) => Some(self.value.span),
            (None, _) => None,
        }
    }
}

/// A prefix operator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnaryOperator {
    /// `-`
    Negate,
    /// `!`
    Not,
    /// `~`
    Invert,
}

/// An infix operator.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
    /// `%`
    Remainder,
    /// `&`
    BitAnd,
    /// `|`
    BitOr,
    /// `^`
    BitXor,
    /// `<<`
    ShiftLeft,
    /// `>>`
    ShiftRight,
    /// `==`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
    /// `&&`
    And,
    /// `||`
    Or,
}

/// The result of the grammar's single entry point.
pub(crate) enum Root {
    File(Vec<Item>),
    Expression(Expression),
}
