//! Arrays of sources: their asset names, the methods that apply to all elements, and the elements' channels.
//!
//! A routed array is declared with one channel, which is far cheaper to mix than one for each element. The elements get
//! separate channels only if the script can call a channel method on some of them.

use std::collections::HashMap;

use hearken_script::ir::bytecode::Opcode;
use hearken_script::ir::declarations::{Action, ChannelCall, HostCall, Signature, SourceCall};
use hearken_script::ir::object::ChannelSlot;
use hearken_script::ir::types::Type;
use hearken_syntax::ast::Expression;
use hearken_syntax::diagnostic::Diagnostic;
use hearken_syntax::source::Span;

use super::Checker;
use super::expressions::get_root_name;
use super::scopes::Resolution;
use crate::script::hir::{Index, Loop, Node, Place, Root, TypedExpression, TypedStatement};

pub const INDEX_PLACEHOLDER: &str = "{}";

/// How a script uses one array of sources.
#[derive(Default)]
struct ArrayUses {
    /// The number of method calls on the array or on a part of it. Any other use can create an alias of an element.
    receiver_count: u32,
    /// The first call of a channel method on a part of the array.
    partial_call: Option<Span>,
    /// The first call of `AddFilter` on several elements.
    filter_call: Option<Span>,
}

/// The calls that determine which arrays need a channel for each element.
#[derive(Default)]
pub struct SourceArrayState {
    uses_by_name: HashMap<String, ArrayUses>,
    /// The first call of a channel method on a source that is not statically known, such as a parameter.
    alias_call: Option<Span>,
}

/// Returns `pattern` for each element of the array type `shape`, in row-major order, with each `{}` replaced by an index
/// or by its enum variant.
///
/// The placeholders take the indices in order. If there are more placeholders than dimensions, the surplus ones at the
/// start repeat the first index, as in `"{}/{}_{}.wav"`.
pub fn expand_pattern(pattern: &str, shape: &Type) -> Vec<String> {
    let mut label_lists = vec![Vec::new()];
    let mut ty = shape;
    while let Type::Array(element_type, length, index_enum) = ty {
        let get_label = |index: usize| {
            index_enum.as_ref().map_or_else(|| index.to_string(), |definition| definition.variants[index].clone())
        };
        label_lists = label_lists
            .iter()
            .flat_map(|labels| (0..*length as usize).map(|index| [labels.as_slice(), &[get_label(index)]].concat()))
            .collect();
        ty = element_type;
    }
    let placeholder_count = pattern.matches(INDEX_PLACEHOLDER).count();
    let substitute = |labels: Vec<String>| {
        let surplus_count = placeholder_count.saturating_sub(labels.len());
        let mut literals = pattern.split(INDEX_PLACEHOLDER);
        let mut name = literals.next().unwrap_or_default().to_owned();
        for (index, literal) in literals.enumerate() {
            name.extend([labels[index.saturating_sub(surplus_count)].as_str(), literal]);
        }
        name
    };
    label_lists.into_iter().map(substitute).collect()
}

/// Returns the method of an array that calls `method` on each element, or `None` if the results cannot be combined.
pub fn derive_array_method(mut method: Signature) -> Option<Signature> {
    match &mut method.action {
        Action::Host(HostCall::Source(SourceCall::Read(_))) => return None,
        Action::Host(HostCall::ChannelOfSource(call @ ChannelCall::SetLevel)) => *call = ChannelCall::SetArrayLevel,
        _ if method.result == Type::Voice => method.result = Type::Void,
        _ => {}
    }
    Some(method)
}

impl Checker<'_> {
    /// Records a call of `action` on `owner`, whose type is `ty`. `action` is `None` for an intrinsic.
    pub fn record_source_call(&mut self, owner: &Expression, ty: &Type, action: Option<&Action>, span: Span) {
        if !matches!(ty.innermost(), Type::Source(_)) {
            return;
        }
        let channel_call = match action {
            Some(Action::Host(HostCall::ChannelOfSource(call))) => Some(*call),
            _ => None,
        };
        let root = get_root_name(owner).and_then(|name| Some((name, &self.symbols.find_symbol(name)?.resolution)));
        match root {
            Some((name, Resolution::Variable { root: Root::Field(_), ty: array_type, .. })) => {
                let uses = self.source_arrays.uses_by_name.entry(name.to_owned()).or_default();
                uses.receiver_count += 1;
                if channel_call.is_some() && ty.slot_count() < array_type.slot_count() {
                    uses.partial_call.get_or_insert(span);
                }
                if channel_call == Some(ChannelCall::AddFilter) && ty.slot_count() > 1 {
                    uses.filter_call.get_or_insert(span);
                }
            }
            Some((_, Resolution::Constant(..))) => {}
            _ if channel_call.is_some() => _ = self.source_arrays.alias_call.get_or_insert(span),
            _ => {}
        }
    }

    /// Gives each element its own channel, in the routed arrays that need it. The object's scope must be open.
    pub fn separate_element_channels(&mut self) {
        let mut sources = std::mem::take(&mut self.program.sources);
        for elements in sources.chunk_by_mut(|first, second| first.name == second.name) {
            let [first, others @ ..] = elements else { continue };
            let Some(channel) = first.channel.filter(|_| !others.is_empty()) else { continue };
            let uses = self.source_arrays.uses_by_name.remove(&first.name).unwrap_or_default();
            let has_alias =
                self.symbols.find_symbol(&first.name).is_some_and(|symbol| symbol.use_count > uses.receiver_count);
            let Some(span) = uses.partial_call.or(self.source_arrays.alias_call.filter(|_| has_alias)) else {
                continue;
            };
            if let Some(filter_span) = uses.filter_call {
                let message =
                    format!("a filter has one input channel, but each element of `{}` has its own", first.name);
                let error = Diagnostic::error(filter_span, message)
                    .related(span, "this call on a part of the array separates the channels")
                    .help("add a separate filter to each element, or put the filter on a bus");
                self.report(error);
            }
            if self.check_sound_count(self.program.channels.len() + others.len(), "channels", span).is_none() {
                break;
            }
            let ChannelSlot { bus, starts_playing, .. } = self.program.channels[usize::from(channel)];
            for element in others {
                element.channel = Some(self.program.channels.len() as u16);
                self.program.channels.push(ChannelSlot { name: element.name.clone(), bus, starts_playing });
            }
        }
        self.program.sources = sources;
    }

    /// Lowers `call`, whose receiver is an array of sources, to a loop over the elements.
    ///
    /// The arguments are evaluated once. The result is the disjunction of `bool` results, or the sum of integers.
    pub fn lower_array_call(&mut self, call: TypedExpression) -> TypedExpression {
        let TypedExpression { node: Node::Call(action, mut arguments), ty, span } = call else { return call };
        let array = arguments.remove(0);
        let element_type = array.ty.innermost().clone();
        let (mut place, length, count) = match (&array.node, &array.ty) {
            (Node::Read(place), Type::Array(..)) => {
                let length = array.ty.slot_count() as u32;
                (place.clone(), Some(length), TypedExpression::integer(length.into(), span))
            }
            (Node::Read(Place { root: Root::Local { register, .. }, .. }), _) => {
                let count = array.clone().apply_unary(Opcode::SliceSize, Type::Integer);
                (Place::from_root(Root::Slice(*register)), None, count)
            }
            _ => return self.report_error(array.span, "this method requires an array variable"),
        };

        let mut statements = Vec::new();
        for value in place.indices.iter_mut().map(|index| &mut index.value).chain(&mut arguments) {
            if value.as_constant().is_none() {
                (_, *value) = self.store_in_local(value.clone(), &mut statements);
            }
        }
        let (index_place, index) = self.store_in_local(TypedExpression::integer(0, span), &mut statements);
        let (result_place, result) =
            self.store_in_local(TypedExpression::constant(0, ty.clone(), span), &mut statements);

        place.indices.push(Index { value: index.clone(), length, stride: 1 });
        arguments.insert(0, TypedExpression::new(Node::Read(place), element_type, span));
        let element_call = TypedExpression::new(Node::Call(action, arguments), ty.clone(), span);
        let body = if ty == Type::Void {
            TypedStatement::Evaluate(element_call)
        } else {
            let code = if ty == Type::Bool { Opcode::Or } else { Opcode::AddInteger };
            TypedStatement::Assign(result_place, result.clone().apply_binary(code, element_call, ty.clone()))
        };
        let next_index =
            index.clone().apply_binary(Opcode::AddInteger, TypedExpression::integer(1, span), Type::Integer);
        statements.push(TypedStatement::Loop(Loop {
            condition: index.apply_binary(Opcode::LessInteger, count, Type::Bool),
            body: vec![body],
            increment: vec![TypedStatement::Assign(index_place, next_index)],
            tests_first: true,
        }));
        TypedExpression::new(Node::Block(statements, Box::new(result)), ty, span)
    }

    /// Appends the assignment of `value` to a new anonymous local variable, and returns that variable and a read of it.
    fn store_in_local(
        &mut self,
        value: TypedExpression,
        statements: &mut Vec<TypedStatement>,
    ) -> (Place, TypedExpression) {
        let place = Place::from_root(self.allocate_local(&value.ty, value.span));
        let read = TypedExpression::new(Node::Read(place.clone()), value.ty.clone(), value.span);
        statements.push(TypedStatement::Assign(place.clone(), value));
        (place, read)
    }
}
