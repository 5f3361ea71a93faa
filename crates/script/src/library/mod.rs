//! The Rust extension API: type-checked functions and object types that scripts call, and units that patches use.

mod context;
mod marshal;
#[cfg(feature = "plugins")]
mod plugin;
mod script;
mod setup_error;
#[doc(hidden)]
pub mod unit;

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;

#[doc(hidden)]
pub use context::CallerState;
pub use context::{Context, Floats, Handle, Instance, Text};
pub use marshal::{Argument, Outcome};
use marshal::{IntoFunction, IntoMethod};
#[cfg(feature = "plugins")]
pub use plugin::{PluginError, PluginUnitError};
pub use script::Script;
#[cfg(feature = "runtime")]
pub use script::WeakScript;
pub use setup_error::{InitializerError, SetupError};
pub use unit::{Inputs, Note, Outputs, Process, Unit, UnitSetup};

use crate::ir::declarations::{Action, Parameter, Signature};
use crate::ir::object::Table;
pub use crate::ir::plan::Lifetime;
pub use crate::ir::spectrum::Spectrum;
use crate::ir::types::{Slot, Slots, Type};
use crate::ir::unit::UnitDeclaration;
pub use crate::ir::unit::{Lasts, PortType, UnitPort};

/// A native function as the VM calls it. It takes the argument slots, and returns the result slots or a fault message.
#[doc(alias = "NativeFunction")]
pub type Kernel = Arc<dyn Fn(&mut Context<'_>, &[Slot]) -> Result<Slots, &'static str> + Send + Sync>;

/// The result of a native function. An error is a fault message, which is static because the audio thread must not
/// allocate.
pub(crate) type NativeResult<T = ()> = Result<T, &'static str>;

type Constructor = fn(&Setup<'_>) -> Result<Instance, SetupError>;

/// A Rust type that scripts can declare variables of.
///
/// Its methods run on the audio thread, so they must not allocate, lock, block or panic. [`ScriptObject::create`]
/// runs on the game thread, and should reserve all the memory that the methods need.
pub trait ScriptObject: Send + Sized + 'static {
    /// The name of the type in scripts.
    const NAME: &'static str;
    /// The description of the type, for the reference manual and for editors.
    const DOC: &'static str;
    /// Whether a declaration may have a table initializer: a literal, as in `Type name = [[1, 2], [3, 4]];`, or a CSV
    /// file.
    const TAKES_TABLE: bool = false;
    /// Whether a declaration may have a string initializer, as in `Type name = "words";`.
    const TAKES_TEXT: bool = false;
    /// The type argument that may follow the name in angle brackets.
    const TYPE_ARGUMENT: Option<&'static str> = None;

    /// Creates an instance. The compiler calls this function too, and reports an error at the declaration.
    fn create(setup: &Setup<'_>) -> Result<Self, SetupError>;

    /// Declares the methods of the type.
    fn declare(methods: &mut Methods<'_, Self>);
}

/// The constructor arguments of a [`ScriptObject`].
pub struct Setup<'a> {
    /// The table initializer of the declaration, if it has one.
    pub table: Option<&'a Arc<Table>>,
    /// The string initializer of the declaration, if it has one.
    pub text: Option<&'a str>,
    /// The number of variables of this type in the sound object that have a table initializer.
    #[doc(alias = "table_count")]
    pub tables: usize,
}

/// The run-time description of a registered [`ScriptObject`].
#[derive(Clone)]
#[doc(hidden)]
pub struct ObjectType {
    /// The value of [`ScriptObject::NAME`].
    pub name: &'static str,
    /// The value of [`ScriptObject::DOC`].
    pub doc: &'static str,
    /// The value of [`ScriptObject::TAKES_TABLE`].
    pub takes_table: bool,
    /// The value of [`ScriptObject::TAKES_TEXT`].
    pub takes_text: bool,
    /// The value of [`ScriptObject::TYPE_ARGUMENT`].
    pub type_argument: Option<&'static str>,
    /// The declared methods.
    pub methods: Vec<Signature>,
    /// Calls [`ScriptObject::create`].
    pub create: Constructor,
}

/// The registry of functions and types that scripts may use, and of custom units that patches may use.
#[derive(Clone)]
pub struct Library {
    /// The free functions, in registration order.
    #[doc(hidden)]
    pub functions: Vec<Signature>,
    /// The methods of `Percept`.
    #[doc(hidden)]
    pub percept_methods: Vec<Signature>,
    /// The object types, in registration order.
    #[doc(hidden)]
    pub types: Vec<ObjectType>,
    /// The custom units.
    #[doc(hidden)]
    pub units: Vec<(&'static UnitDeclaration, unit::Factory)>,
    /// The implementation of each function and method, by library key, such as `Scale.Pitch(integer)`. Banks store
    /// these keys.
    kernels: HashMap<String, Kernel>,
}

impl Library {
    /// Creates a library with no functions, types or units.
    #[doc(hidden)]
    pub fn empty() -> Self {
        Self {
            functions: Vec::new(),
            percept_methods: Vec::new(),
            types: Vec::new(),
            units: Vec::new(),
            kernels: HashMap::new(),
        }
    }

    /// Registers a function, whose script types are derived from its Rust types. `body` runs on the audio thread.
    ///
    /// Functions with different parameter types may share a name. A function with the same name and parameter types as
    /// an earlier one replaces it.
    #[doc(alias = "register_function")]
    pub fn function<Types, const N: usize>(
        &mut self,
        name: &str,
        parameters: [&str; N],
        doc: &str,
        body: impl IntoFunction<Types, N>,
    ) -> &mut Self {
        let signature = self.add_kernel("", name, parameters, doc, body.into_parts());
        replace_or_push(&mut self.functions, signature);
        self
    }

    /// Registers a method of `Percept`. The first parameter of `body` is the receiver.
    pub(crate) fn percept_method<Types, const N: usize>(
        &mut self,
        name: &str,
        parameters: [&str; N],
        doc: &str,
        body: impl IntoFunction<Types, N>,
    ) -> &mut Self {
        let mut signature = self.add_kernel("Percept.", name, parameters, doc, body.into_parts());
        signature.parameters.remove(0);
        self.percept_methods.push(signature);
        self
    }

    /// Registers the type `T` with its methods, replacing any earlier type with the same name.
    #[doc(alias = "register_type")]
    pub fn object<T: ScriptObject>(&mut self) -> &mut Self {
        let mut methods = Methods { library: self, signatures: Vec::new(), owner: PhantomData };
        T::declare(&mut methods);
        let methods = methods.signatures;
        self.types.retain(|registered| registered.name != T::NAME);
        self.types.push(ObjectType {
            name: T::NAME,
            doc: T::DOC,
            takes_table: T::TAKES_TABLE,
            takes_text: T::TAKES_TEXT,
            type_argument: T::TYPE_ARGUMENT,
            methods,
            create: |setup| T::create(setup).map(Instance::new),
        });
        self
    }

    /// Registers the unit `T` and the types of its ports, replacing any earlier unit with the same name.
    #[doc(alias = "register_unit")]
    pub fn unit<T: Unit>(&mut self) -> &mut Self {
        self.add_unit(unit::declaration::<T>(), unit::factory::<T>());
        self
    }

    /// Returns the name of the first function or type that `program` uses and that is not registered.
    #[cfg(feature = "runtime")]
    #[doc(hidden)]
    pub fn find_missing_native<'a>(&self, program: &'a crate::ir::object::ObjectProgram) -> Option<&'a str> {
        let missing_function = program.natives.iter().find(|key| !self.kernels.contains_key(*key));
        let mut type_names = program.objects.iter().map(|object| &object.type_name);
        missing_function.or_else(|| type_names.find(|name| self.object_type(name).is_none())).map(String::as_str)
    }

    /// Returns the registered type named `name`.
    #[doc(hidden)]
    pub fn object_type(&self, name: &str) -> Option<&ObjectType> {
        self.types.iter().find(|registered| registered.name == name)
    }

    fn add_unit(&mut self, declaration: &'static UnitDeclaration, factory: unit::Factory) {
        self.units.retain(|(registered, _)| registered.name != declaration.name);
        self.units.push((declaration, factory));
    }

    fn add_kernel<const N: usize>(
        &mut self,
        key_prefix: &str,
        name: &str,
        parameter_names: [&str; N],
        doc: &str,
        (types, result, kernel): ([Type; N], Type, Kernel),
    ) -> Signature {
        let key = format!("{key_prefix}{name}({})", types.each_ref().map(Type::to_string).join(", "));
        self.kernels.insert(key.clone(), kernel);
        let parameters = parameter_names.into_iter().zip(types).map(|(name, ty)| Parameter::new(name, ty)).collect();
        Signature { name: name.to_owned(), doc: doc.to_owned(), parameters, result, action: Action::Native(key) }
    }
}

/// Appends `new`, and removes any signature with the same library key.
fn replace_or_push(signatures: &mut Vec<Signature>, new: Signature) {
    signatures.retain(|old| !matches!((&old.action, &new.action), (Action::Native(a), Action::Native(b)) if a == b));
    signatures.push(new);
}

/// Collects the methods of a [`ScriptObject`].
pub struct Methods<'a, T> {
    library: &'a mut Library,
    signatures: Vec<Signature>,
    owner: PhantomData<T>,
}

impl<T: ScriptObject> Methods<'_, T> {
    /// Adds a method, whose script types are derived from its Rust types.
    pub fn add<Types, const N: usize>(
        &mut self,
        name: &str,
        parameters: [&str; N],
        doc: &str,
        body: impl IntoMethod<T, Types, N>,
    ) -> &mut Self {
        let signature = self.library.add_kernel(&format!("{}.", T::NAME), name, parameters, doc, body.into_parts());
        replace_or_push(&mut self.signatures, signature);
        self
    }
}

#[cfg(test)]
impl Library {
    /// Calls the function or the method with the library key `key`, as the VM does.
    pub(crate) fn call(&self, key: &str, context: &mut Context<'_>, arguments: &[Slot]) -> NativeResult<Slots> {
        self.kernels[key](context, arguments)
    }
}

#[cfg(test)]
mod tests {
    use hearken_core::time::Duration;

    use super::*;
    use crate::test_support::TestCaller;

    struct Counter(i64);

    impl ScriptObject for Counter {
        const NAME: &'static str = "Counter";
        const DOC: &'static str = "";

        fn create(setup: &Setup<'_>) -> Result<Self, SetupError> {
            Ok(Self(setup.text.ok_or("expected a count")?.parse()?))
        }

        fn declare(methods: &mut Methods<'_, Self>) {
            methods.add("Add", ["other"], "", |this: &mut Self, context: &mut Context<'_>, other: Handle<Self>| {
                this.0 += context.get(&other)?.0;
                Ok(this.0)
            });
        }
    }

    #[test]
    fn arguments_are_read_from_consecutive_slots() {
        let mut library = Library::empty();
        library.function("Scale", ["time", "factor"], "", |time: Duration, factor: f64| Duration {
            seconds: time.seconds * factor,
            beats: time.beats * factor,
        });
        assert_eq!(library.functions[0].to_string(), "duration Scale(duration time, float factor)");
        let arguments = [1.0, 2.0, 3.0].map(f64::to_bits);
        let result = library.call("Scale(duration, float)", &mut TestCaller::new(0).context(), &arguments);
        assert_eq!(result, Ok([3.0, 6.0].map(f64::to_bits)));
    }

    #[test]
    fn function_with_equal_parameter_types_replaces_the_earlier_one() {
        let mut library = Library::empty();
        library.function("F", ["x"], "", |_: i64| 1_i64);
        library.function("F", ["x"], "", |_: f64| 2_i64);
        library.function("F", ["y"], "", |_: i64| 3_i64);
        assert_eq!(library.functions.len(), 2);
        assert_eq!(library.call("F(integer)", &mut TestCaller::new(0).context(), &[0]), Ok([3, 0]));
    }

    #[test]
    fn receiver_as_an_argument_faults_and_keeps_the_object() {
        let mut library = Library::empty();
        let create = library.object::<Counter>().object_type("Counter").unwrap().create;
        let mut caller = TestCaller::new(0);
        caller
            .objects
            .extend(["2", "5"].map(|text| create(&Setup { table: None, text: Some(text), tables: 0 }).unwrap()));
        let mut add = |arguments: [Slot; 2]| library.call("Counter.Add(Counter)", &mut caller.context(), &arguments);
        assert_eq!(add([0, 0]), Err("an object cannot be an argument of its own method"));
        assert_eq!(add([0, 1]), Ok([7, 0]));
    }
}
